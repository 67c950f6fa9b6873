/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which processes and events the user asked for. */
#pragma once

#include "trace/reader.h"

struct filter {
	char *events;        /* comma-separated globs, or NULL for all */
	const char *process; /* a PID or a glob for the name, or NULL */
	bool by_qp;
	uint32_t qpn;
	uint64_t since, until;
};

/* Appends to a comma-separated list, which the caller frees. */
void filter_add_globs(char **globs, const char *more);

/* A usage error unless each of @globs names an event of this build or of @set. */
void filter_check_globs(const char *globs, const struct record_set *set);

/* "30s", "5m", "2h" or "1d" ago; the latest "HH:MM:SS[.fraction]"; or "@SECONDS[.fraction]". */
uint64_t filter_parse_time(const char *option, const char *text);

bool filter_wants_source(const struct record_source *source, const void *filter);
bool filter_wants_event(const struct filter *filter, const struct trace_event *event);
