# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# shellcheck shell=bash
# For scripts that run real programs under with-fabric. Any command that fails ends the script, and
# whatever it started in the background ends with it.
set -euo pipefail
shopt -s inherit_errexit

end_background_jobs() {
	local job

	for job in $(jobs -p); do
		if kill -KILL "$job"; then wait "$job" || true; fi
	done 2>/dev/null
}
trap end_background_jobs EXIT

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

# expect_equal ACTUAL EXPECTED
expect_equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"
}

skip() {
	echo "skipped: $*" >&2
	exit 77
}

# A TCP port that nothing uses, below those that the kernel picks for connect().
free_port() {
	local port

	while port=$((10000 + SRANDOM % 20000)) && [[ $(ss -Htan "sport = :$port") ]]; do :; done
	echo "$port"
}

# await PID COMMAND...: repeats COMMAND until it succeeds. Fails if process PID ends first.
await() {
	until "${@:2}"; do
		kill -0 "$1" 2>/dev/null || "${@:2}" || fail "process $1 ended before: ${*:2}"
		sleep 0.01
	done
}

listens_on_tcp() {
	[[ $(ss -Htln "sport = :$1") ]]
}

# listens_on_cm PID: whether that process has called rdma_listen().
listens_on_cm() {
	[[ $(hfi1u-trace dump --event cm_listen 2>/dev/null) == *" client_pid $1 "* ]]
}

# serve tcp:PORT|cm COMMAND...: starts COMMAND, sets `server` to its pid, and returns once it listens.
serve() {
	"${@:2}" &
	server=$!
	if [[ $1 == cm ]]; then
		await "$server" listens_on_cm "$server"
	else
		await "$server" listens_on_tcp "${1#tcp:}"
	fi
}

# serve_client tcp:PORT|cm SERVER-COMMAND... -- CLIENT-COMMAND...: the client must end with 0.
serve_client() {
	local split=2

	while [[ ${!split} != -- ]]; do ((++split)); done
	serve "${@:1:split-1}"
	"${@:split+1}" || fail "the client ended with $?: ${*:split+1}"
}

# pair tcp:PORT|cm SERVER-COMMAND... -- CLIENT-COMMAND...: both must end with 0.
pair() {
	serve_client "$@"
	wait "$server" || fail "the server ended with $?: ${*:2}"
}

# counter NAME [qps|lanes|engines]: the sum over every process of the fabric, live or ended.
counter() {
	hfi1u-stats --json | jq -e --arg name "$1" --arg kind "${2:-qps}" \
		'[.[$kind][] | .[$name] // error("no counter \($name)")] | add // 0'
}

# expect_counter NAME -eq|-gt|... NUMBER [qps|lanes|engines]
expect_counter() {
	local value

	value=$(counter "$1" "${4:-qps}")
	test "$value" "$2" "$3" || fail "$1 is $value, expected $2 $3"
}

# expect_refusal PATTERN COMMAND...: COMMAND fails, and hfi1u explains in one line, "cause; remedy".
expect_refusal() {
	local output ours

	if output=$("${@:2}" 2>&1); then
		fail "succeeded: ${*:2}"
	fi
	ours=$(grep '^hfi1u' <<<"$output") || fail "no explanation in: $output"
	[[ $ours != *$'\n'* && $ours == *'; '* && $ours =~ $1 ]] ||
		fail "expected one line that matches '$1', not: $output"
}
