#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# In steady polling, no message costs a system call, an allocation or a register read.
# shellcheck source=tests/support/programs.sh
source "$SUPPORT/programs.sh"

rounds=20000

# Prints system calls of the polling thread, those of all threads, allocations and register reads.
measure() {
	local allocations reads

	reads=$(counter register_reads lanes)
	allocations=$(hfi1u-run strace -f -qq -o "$SCRATCH/calls" \
		"$BUILD_ROOT/tests/programs/steady" "$1")
	awk '!/ resumed>/ { main = main ? main : $1; polling += $1 == main; all++ }
		END { printf "%d %d ", polling, all }' "$SCRATCH/calls"
	echo "$allocations $(($(counter register_reads lanes) - reads))"
}

idle=$(measure 0)
busy=$(measure "$rounds")
read -r idle_polling idle_all _ idle_reads <<<"$idle"
read -r polling all allocations reads <<<"$busy"
echo "no messages: $idle; $((3 * rounds)) messages: $busy"

# The progress thread's tick, and the hand-overs that follow a preemption, grow with time instead.
((polling - idle_polling < rounds / 50)) || fail "the polling thread's system calls grew"
((all - idle_all < rounds / 2)) || fail "the other threads' system calls grew"
((allocations == 0)) || fail "messages caused allocations"
((idle_reads > 0)) || fail "register reads are not being counted"
((reads - idle_reads < rounds / 50)) || fail "register reads grew"
