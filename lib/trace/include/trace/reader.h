/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads trace files, live or not, as one stream in order of time and in bounded memory. */
#pragma once

#include "trace/record_set.h"

struct trace_value {
	uint64_t number;
	const uint8_t *contents; /* of a text, bytes or packet field, whose size is `number` */
};

struct trace_event {
	const struct record_source *source;
	const struct schema_type *type;
	uint64_t time; /* nanoseconds since 1970 */
	uint32_t thread;
	struct trace_value values[SCHEMA_MAX_FIELDS]; /* one for each of the type's fields */
};

/* The type of the event that the reader puts where others were overwritten or discarded. */
extern const struct schema_type trace_events_lost;

struct trace_selection {
	bool (*wants_source)(const struct record_source *source, const void *context); /* or NULL */
	const void *context;
	bool flight_recorder_only;
};

/* The set must outlive the reader. Damage is reported through it. NULL if memory has run out. */
struct trace_reader *trace_reader_open(struct record_set *set,
				       const struct trace_selection *selection);

/* Once the stream has ended: takes in the files, threads and events that have appeared since. */
void trace_reader_refresh(struct trace_reader *reader);

/* Valid until the next call. NULL at the end of what had been written at the last refresh. */
const struct trace_event *trace_reader_next(struct trace_reader *reader);

void trace_reader_close(struct trace_reader *reader);

/* The value of the field called @name, or NULL. */
const struct trace_value *trace_event_value(const struct trace_event *event, const char *name);

/* One line. */
void trace_event_print(FILE *out, const struct trace_event *event);
