#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Usage: data.sh SPEC COUNTER,... [CHECK-DATA-OPTION]...
# Two processes check every byte under SPEC. Each of the port's COUNTERs must have moved.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

check_data=("$BUILD_ROOT/tests/programs/check-data" --timeout "${TIMEOUT:-13}")
port=$(free_port)

pair "tcp:$port" hfi1u-run "${check_data[@]}" --listen "$port" -- \
	hfi1u-run --fault "$1" "${check_data[@]}" --connect "$port" "${@:3}"

hfi1u-stats --json | jq '.ports[0] | . + .recovery' >"$SCRATCH/port"
for name in ${2//,/ }; do
	jq -e ".$name > 0" "$SCRATCH/port" >/dev/null || fail "$name has not moved"
done
# They end with the program that brought them.
expect_equal "$(hfi1u-trace dump --json -e faults_changed | jq -rs 'last.fields.spec')" none
