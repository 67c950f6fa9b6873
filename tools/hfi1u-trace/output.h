/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ways to write out a stream of events. Each exits, with a message, if it cannot write. */
#pragma once

#include "trace/reader.h"

#include <jansson.h>

struct output {
	const char *name;
	void (*begin)(const char *path, const struct record_set *set);
	void (*event)(const struct trace_event *event);
	void (*end)(void);
};

extern const struct output ctf_output, pcap_output, perfetto_output;

/* The event's fields by name, with packet headers decoded. */
json_t *json_of_fields(const struct trace_event *event);

/* One object on one line of standard output. */
void json_print_event(const struct trace_event *event);

/* For writing; "-" is standard output. */
FILE *output_open(const char *path);
void output_close(FILE *file, const char *path);
_Noreturn void output_failed(const char *path);
