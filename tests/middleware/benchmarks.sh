#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# perftest, qperf and fio, run for their traffic and not for their figures. The arguments name a
# function below.
# shellcheck source=tests/middleware/common.sh
source "$(dirname "$0")/common.sh"

run_perftest() {
	local program=(hfi1u-run "$@" -F) meeting=tcp:18515

	[[ " $* " != *' -R '* ]] || meeting=cm
	pair "$meeting" "${program[@]}" -- "${program[@]}" "$address"
}

# perftest MESSAGES TRANSPORT PROGRAM [OPTION]...
perftest() {
	run_perftest "${@:3}" -c "$2" -n 200
	expect_traffic "$1" "$2"
}

# many_qps TRANSPORT PROGRAM
many_qps() {
	run_perftest "$2" -c "$1" -q 1000 -s 1024 -n 200 >output
	expect_traffic 200000
}

large_writes_take_one_path() {
	local size before moved

	for size in $((256 << 10)) $((4 << 20)) $((64 << 20)); do
		before=$(total tid_bytes_received)
		run_perftest ib_write_bw -s "$size" -n 20 -t 4
		moved=$(($(total tid_bytes_received) - before))
		# The first few may leave before the two ends have agreed on TID RDMA.
		((moved >= 16 * size)) || fail "only $moved bytes of 20 x $size went by TID RDMA"
	done
	expect_counter retransmits -eq 0
}

# qperf TRANSPORT TEST...: it reports a failed test and goes on, so count the results.
qperf() {
	until_done tcp:19765 hfi1u-run qperf -- hfi1u-run qperf "$address" -t 1 "${@:2}" >output
	cat output
	(($(grep -cE '^ +(bw|recv_bw|latency|msg_rate) += +[0-9.]*[1-9]' output) == $(grep -c ':$' output))) ||
		fail "a test gave no result"
	expect_traffic 100 "$1"
}

# fio write|read|send: it allows no RNR retry, so the server posts a receive for every block.
fio() {
	local program=(hfi1u-run fio --thread --name=rdma --ioengine=rdma --port=8998 --bs=64k --size=16m)

	pair cm "${program[@]}" --rw=read --iodepth=256 -- \
		"${program[@]}" --rw=write --iodepth=8 --hostname="$address" --verb="$1"
	expect_traffic 256 RC
}

"$@"
