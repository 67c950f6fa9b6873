/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Prints the nanoseconds that one pass of a loop takes, when all it does is emit a four-field
 * event. Built with WITH_LTTNG, the event is an LTTng-UST tracepoint with the same fields.
 */
#include "hfi1u/clock.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_event.h"
#define emit(...) lttng_ust_tracepoint(cost, send_complete, __VA_ARGS__)
#else
#include "trace/trace.h"
#define emit(...) trace(send_complete, __VA_ARGS__)
#endif

#define EVENTS 2000000

static uint64_t time_events(void)
{
	uint64_t start = clock_now();

	for (uint32_t i = 0; i < EVENTS; i++)
		emit(0x102, i, 0, i);
	return clock_now() - start;
}

int main(void)
{
#ifndef WITH_LTTNG
	struct failure failure;

	if (trace_open(getenv("HFI1U_DIR") ?: ".", &failure))
		errx(EXIT_FAILURE, "%s", failure.text);
#endif
	/* The first pass gives the ring its pages. */
	time_events();
	printf("%.2f\n", (double)time_events() / EVENTS);
	return EXIT_SUCCESS;
}
