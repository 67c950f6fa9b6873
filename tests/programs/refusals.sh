#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# What cannot work is explained in one line. The arguments name a function below.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

missing_directory() {
	expect_refusal 'no/such.*create its parent' \
		env HFI1U_DIR="$SCRATCH/no/such" hfi1u-run ibv_devinfo
	expect_refusal 'no/such.*create its parent' \
		hfi1u-run env HFI1U_DIR="$SCRATCH/no/such" ibv_devinfo
}

# Without HFI1U_DAEMON a program cannot start another.
dead_daemon() {
	local environment

	environment=$(hfi1u-run --env)
	hfi1u-ctl stop
	expect_refusal 'daemon.*hfi1u-run' \
		bash -c "$environment; unset HFI1U_DAEMON; LD_PRELOAD=\"${SANITIZER_RUNTIME-} \$LD_PRELOAD\" exec ibv_devinfo"
	hfi1u-run ibv_devinfo
}

unknown_layout() {
	expect_refusal 'layout.*use rdma-core 36 to' \
		hfi1u-run "$BUILD_ROOT/tests/programs/strange-library" "$BUILD_ROOT/providers/hfi1u/libhfi1u.so"
}

"$@"
