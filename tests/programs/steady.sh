#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# In steady polling, no message costs a system call, an allocation or a register read.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

rounds=20000

# measure ROUNDS [alone]: prints system calls, allocations and register reads.
measure() {
	local allocations reads

	reads=$(counter register_reads lanes)
	allocations=$(hfi1u-run strace -f -qq -o "$SCRATCH/calls" \
		"$BUILD_ROOT/tests/programs/steady" "$@")
	# The program marks both ends of its rounds.
	awk '/getppid\(/ { marks++; next } marks == 1 && !/ resumed>/ { calls++ }
		END { printf "%d ", marks == 2 ? calls : 1e9 }' "$SCRATCH/calls"
	echo "$allocations $(($(counter register_reads lanes) - reads))"
}

idle=$(measure 0 alone)
alone=$(measure "$rounds" alone)
accompanied=$(measure "$rounds")
echo "no messages: $idle; $((3 * rounds)) messages: $alone; with the progress thread: $accompanied"
[[ $idle == '0 0 '[1-9]* ]] || fail "register reads are not being counted"
[[ $alone == "$idle" ]] || fail "messages cost the polling thread something"

# The progress thread's tick, and the hand-overs that follow a preemption, grow with time instead.
read -r calls allocations reads <<<"$accompanied"
((allocations == 0)) || fail "the progress thread allocated"
((calls < rounds / 2 && reads < rounds / 2)) || fail "the progress thread worked for each message"
