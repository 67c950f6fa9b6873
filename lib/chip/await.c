/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "chip/await.h"

#include "hfi1u/clock.h"

#include <sched.h>

bool await_register(struct bus_channel *channel, uint32_t offset, uint64_t mask, uint64_t wanted,
		    uint64_t timeout)
{
	uint64_t deadline = clock_now() + timeout;

	for (;;) {
		/* The last read follows the deadline, so losing the CPU is not a time-out. */
		bool late = clock_now() >= deadline;

		if ((bus_read(channel, offset) & mask) == wanted)
			return true;
		if (late)
			return false;
		bus_poll(channel);
		sched_yield();
	}
}
