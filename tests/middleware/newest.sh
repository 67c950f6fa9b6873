#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Usage: newest.sh [VERSION]
# This build, which was compiled against Debian's rdma-core, under conda-forge's newest or VERSION.
# shellcheck source=tests/middleware/common.sh
source "$(dirname "$0")/common.sh"

command -v micromamba >/dev/null || skip "micromamba is not installed"
micromamba create --yes --quiet --root-prefix "${XDG_CACHE_HOME:-$HOME/.cache}/hfi1u/conda" \
	--prefix "$SCRATCH/rdma-core" --override-channels --channel conda-forge "rdma-core${1:+=$1}" ||
	skip "conda-forge's rdma-core cannot be fetched"
PATH=$SCRATCH/rdma-core/bin:$PATH
export LD_LIBRARY_PATH=$SCRATCH/rdma-core/lib
ls "$LD_LIBRARY_PATH"/libibverbs.so.1.*
[[ $(ldd "$BUILD_ROOT/tests/cm/cm-library") == *"$LD_LIBRARY_PATH/libibverbs"* ]] ||
	fail "the system's libibverbs is still in use"

check() {
	"$SUPPORT/with-fabric" "$SUPPORT/in-own-network" "$address" "$@" || fail "$*"
}

check hfi1u-run "$BUILD_ROOT/tests/cm/cm-library"
for case in devices 'pingpong rc -e' 'pingpong rc -N -t' 'pingpong uc' 'pingpong ud -g 0' \
	'pingpong srq' rdma_server "rping $address" 'ucmatose -m' udaddy 'rsocket rstream'; do
	# shellcheck disable=SC2086 # a function and its arguments
	check "$(dirname "$0")/utilities.sh" $case
done
