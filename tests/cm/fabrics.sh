#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# rdma_cm across namespaces, nodes and directories. The arguments name a function below.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

rping=(rping -V -C 5)

# expect_rejection COMMAND...: an rping client finds nobody listening.
expect_rejection() {
	local output

	! output=$("$@" 2>&1) || fail "connected: $*"
	[[ $output == *'RDMA_CM_EVENT_REJECTED, error 8'* ]] || fail "not rejected: $output"
}

namespaces_connect_by_their_own_addresses() {
	local first=("$SUPPORT/in-own-network" 10.0.0.1 hfi1u-run "${rping[@]}")
	local second=("$SUPPORT/in-own-network" 10.0.0.2 hfi1u-run "${rping[@]}")

	"$SUPPORT/in-own-network" 10.0.0.1 true
	hfi1u-run true
	serve cm "${first[@]}" -s -a 0.0.0.0
	expect_rejection "${second[@]}" -c -a 127.0.0.1
	expect_rejection "${second[@]}" -c -a 10.0.0.2
	# The same port is free in another namespace.
	pair cm hfi1u-run "${rping[@]}" -s -a 0.0.0.0 -- hfi1u-run "${rping[@]}" -c -a 127.0.0.1
	server=$(jobs -pr)
	"${second[@]}" -c -a 10.0.0.1
	wait "$server"
	expect_counter messages_received -eq 60
}

directories_never_meet() {
	local other=(env HFI1U_DIR="$SCRATCH/other")

	serve cm hfi1u-run "${rping[@]}" -s -a 127.0.0.1
	expect_rejection "${other[@]}" hfi1u-run "${rping[@]}" -c -a 127.0.0.1
	"${other[@]}" hfi1u-ctl stop
	hfi1u-run "${rping[@]}" -c -a 127.0.0.1
	wait "$server"
	expect_counter messages_received -eq 30
}

the_host_map_joins_nodes() {
	printf '198.18.0.1 node0\n198.18.0.2 node1\n' >"$HFI1U_DIR/hosts"
	pair cm hfi1u-run --node 1 "${rping[@]}" -s -a 198.18.0.2 -- \
		hfi1u-run "${rping[@]}" -c -a 198.18.0.2
	hfi1u-stats --json | jq -e '.qps | map([.lid, .peer_lid, .messages_sent > 0]) | sort ==
		[[1, 2, true], [2, 1, true]]'
}

a_lost_request_is_sent_again() {
	serve cm hfi1u-run "${rping[@]}" -s -a 127.0.0.1
	hfi1u-trace enable cm_send
	hfi1u-ctl fault drop=100%,qp=1,nth=1
	hfi1u-run "${rping[@]}" -c -a 127.0.0.1
	wait "$server"
	(($(hfi1u-trace dump --event cm_send | grep -c 'kind REQ ') > 1)) || fail "nothing was lost"
}

a_bad_host_map_is_explained() {
	printf '198.18.0.1 node0\n198.18.0.2 nose1\n' >"$HFI1U_DIR/hosts"
	expect_refusal 'hosts:2: the second word' hfi1u-run rdma_client -s 198.18.0.2
}

a_listener_is_told_of_the_daemons_end() {
	serve cm hfi1u-run rdma_server 2>"$SCRATCH/errors"
	hfi1u-ctl stop
	! wait "$server" || fail "the server went on as if nothing had happened"
	[[ $(grep -c '^hfi1u: the daemon .* has gone; ' "$SCRATCH/errors") == 1 ]] ||
		fail "not explained once: $(<"$SCRATCH/errors")"
}

# cycles COUNT
cycles() {
	hfi1ud &
	await $! hfi1u-ctl status >/dev/null 2>&1
	hfi1u-run "$BUILD_ROOT/tests/cm/cm-cycles" "$1" $!
	hfi1u-stats --json | jq -e --argjson count "$1" \
		'.ports[0].messages_received == $count and all(.qps[]; .life == "destroyed" or .life == "totals")'
}

"$@"
