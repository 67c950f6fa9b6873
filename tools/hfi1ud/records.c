/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "records.h"

#include "common/command.h"
#include "loop.h"
#include "stats/stats.h"
#include "trace/retention.h"
#include "trace/trace.h"

/* Lets one pass over the directory serve a burst of exits. */
#define TIDY_DELAY (100 * MILLISECOND)

static const char *records_directory;
static struct timer tidy_timer;

static void tidy(struct timer *timer UNUSED)
{
	records_tidy(records_directory, &RETENTION_DEFAULT);
}

void records_open(const char *directory)
{
	struct failure failure;

	records_directory = directory;
	timer_init(&tidy_timer, tidy);
	tidy(NULL);
	if (trace_open(directory, &failure) || stats_open(directory, &failure))
		command_warn("%s", failure.text);
}

/* An explanation needs to know whether a peer ended before a failure, or because of it. */
void records_client_went(uint32_t pid)
{
	if (pid)
		records_note_end(records_directory, pid);
	if (!timer_is_running(&tidy_timer))
		timer_start(&tidy_timer, clock_now() + TIDY_DELAY);
}

void records_close(void)
{
	tidy(NULL);
}
