#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The programs of ibverbs-utils and rdmacm-utils. The arguments name a function below.
# shellcheck source=tests/middleware/common.sh
source "$(dirname "$0")/common.sh"

devices() {
	hfi1u-run ibv_devices | grep 'hfi1u_0.*0011750101'
	hfi1u-run ibv_devinfo | grep 'PORT_ACTIVE'
}

asyncwatch() {
	hfi1u-run ibv_asyncwatch >events &
	await $! grep -q 'async event FD' events
	hfi1u-ctl fault link=down
	await $! grep -q IBV_EVENT_PORT_ERR events
	hfi1u-ctl fault link=up
	await $! grep -q IBV_EVENT_PORT_ACTIVE events
}

# pingpong rc|uc|ud|srq [OPTION]...: the programs report wrong data, but still end with 0.
pingpong() {
	local program=(hfi1u-run "ibv_$1_pingpong" -c -n 200 "${@:2}") transport=${1/srq/rc}

	pair tcp:18515 "${program[@]}" -- "${program[@]}" "$address" >output
	! grep 'invalid data' output || fail "the data was wrong"
	expect_traffic 400 "${transport^^}"
}

rdma_server() {
	pair cm hfi1u-run rdma_server -- hfi1u-run rdma_client -s "$address"
	expect_traffic 2 RC
}

rdma_xserver() {
	pair cm hfi1u-run rdma_xserver -c r -- hfi1u-run rdma_xclient -c r -s "$address"
	expect_traffic 1 RC
}

# rping ADDRESS [OPTION]...
rping() {
	local program=(hfi1u-run rping -V -C 50 -S 65535 -a "$@")

	pair cm "${program[@]}" -s -- "${program[@]}" -c
	expect_traffic 300 RC
}

ucmatose() {
	local program=(hfi1u-run ucmatose -c 20 -C 10 "$@")

	pair cm "${program[@]}" -- "${program[@]}" -s "$address"
	expect_traffic 400 RC
}

ucmatose_by_gid() {
	local program=(hfi1u-run ucmatose -f gid -P ib -C 10) gid

	gid=$(hfi1u-run cat /sys/class/infiniband/hfi1u_0/ports/1/gids/0)
	pair cm "${program[@]}" -b "$gid" -- "${program[@]}" -s "$gid"
	expect_traffic 20 RC
}

udaddy() {
	pair cm hfi1u-run udaddy -c 4 -C 10 -- hfi1u-run udaddy -c 4 -C 10 -s "$address"
	expect_traffic 80 UD
}

# The sender waits three seconds after joining.
mckey() {
	local program=(hfi1u-run mckey -m 239.1.2.3 -b "$address" -C 10) first second

	"${program[@]}" >first &
	first=$!
	"${program[@]}" >second &
	second=$!
	await "$first" has_joined "$first"
	await "$second" has_joined "$second"
	"${program[@]}" -s
	wait "$first"
	wait "$second"
	expect_traffic 20 UD
}

has_joined() {
	[[ $(hfi1u-trace dump --event cm_event 2>/dev/null | grep " client_pid $1 ") == *MULTICAST_JOIN* ]]
}

# It sends no data, and reports failed connections only in words.
cmtime() {
	until_done cm hfi1u-run cmtime -- hfi1u-run cmtime -s "$address" -c 200 2>&1 | tee output
	! grep -i 'error\|fail' output || fail "a connection failed"
	hfi1u-stats --json | jq -e '[.qps[] | select(.peer_qpn > 0)] | length == 400'
}

# rsocket rstream|riostream [OPTION]...
rsocket() {
	local program=(hfi1u-run "$@" -T v -I 5 -C 20 -S 100000)

	pair cm "${program[@]}" -- "${program[@]}" -s "$address" 2>&1 | tee output
	! grep 'verification failed' output || fail "the data was wrong"
	expect_traffic 200 RC
}

rcopy() {
	head -c 20000003 /dev/urandom >original
	until_done cm hfi1u-run rcopy -p 7427 -- hfi1u-run rcopy original "$address:$PWD/copy"
	cmp original copy
	(($(total eager_bytes) + $(total tid_bytes_received) >= 20000003)) || fail "too few bytes"
}

listens_on_udp() {
	[[ $(ss -Huln "sport = :$1") ]]
}

# The first datagrams go by UDP, until each end has found the other's QP.
udpong() {
	hfi1u-run udpong -b "$address" &
	await $! listens_on_udp 7174
	hfi1u-run udpong -s "$address" -T e -C 2000 -S 1000
	expect_traffic 200 UD
}

"$@"
