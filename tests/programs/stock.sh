#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Debian's verbs and rdma_cm programs, unmodified. The arguments name a function below.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

port=$(free_port)

device_is_described() {
	local line

	hfi1u-run ibv_devinfo -v | tr -s ' \t' ' ' | tee "$SCRATCH/device"
	for line in 'hca_id: hfi1u_0' 'vendor_id: 0x1175' 'state: PORT_ACTIVE' 'port_lid: 1$' \
		'active_mtu: 4096' 'link_layer: InfiniBand' 'GID\[ 0\]: fe80:'; do
		grep -q "$line" "$SCRATCH/device" || fail "ibv_devinfo does not say '$line'"
	done
}

rdma_server_and_client() {
	pair cm hfi1u-run rdma_server -s 127.0.0.1 -p "$port" -- \
		hfi1u-run rdma_client -s 127.0.0.1 -p "$port"
	expect_counter messages_received -eq 2
}

rping_validates() {
	local rping=(hfi1u-run rping -a 127.0.0.1 -p "$port" -V -C 20 -S 1000)

	pair cm "${rping[@]}" -s -- "${rping[@]}" -c
	# Each round is a read, a write and four sends.
	expect_counter messages_received -eq 120
}

# The program reports wrong data, but still ends with 0.
pingpong() {
	local pingpong=(hfi1u-run ibv_rc_pingpong -p "$port" -c -n 200 -s 20000 "$@")

	pair "tcp:$port" "${pingpong[@]}" -- "${pingpong[@]}" 127.0.0.1 >"$SCRATCH/output"
	if grep 'invalid data' "$SCRATCH/output"; then
		fail "the data was wrong"
	fi
	expect_counter messages_received -eq 400
}

# perftest PROGRAM [OPTION]...
perftest() {
	local iterations=5 meeting=tcp:$port
	local perftest=(hfi1u-run "$@" -F -p "$port" -n "$iterations")

	[[ " $* " != *' -R '* ]] || meeting=cm
	pair "$meeting" "${perftest[@]}" -- "${perftest[@]}" 127.0.0.1 >"$SCRATCH/output"
	cat "$SCRATCH/output"
	if [[ " $* " == *' -a '* ]]; then
		grep -q '^ *8388608 ' "$SCRATCH/output" || fail "no result for the largest size"
		((iterations *= 23))
	fi
	expect_counter messages_received -ge "$iterations"
}

"$@"
