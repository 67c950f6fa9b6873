/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The layout of a trace file; docs/formats.md is the specification.
 *
 * A ring has one writer, and readers that it never waits for. `head` counts bytes and never wraps.
 * The writer fills a record and then moves head past it, so all before head is whole. It moves head
 * a byte into a chunk before it overwrites that chunk's last lap, so a reader that copies a chunk
 * and then finds head less than a lap further on has a good copy.
 */
#pragma once

#include "trace/record_file.h"
#include "trace/schema.h"

#include <stdatomic.h>

#define TRACE_FORMAT ((struct record_format){ "hfi1uTRC", ".trace", 1 })
#define TRACE_SWITCHES_OFFSET RECORD_PAGE
#define TRACE_CHUNK (16 * KIB)

/* The time stamp counter and CLOCK_MONOTONIC, read together. */
struct trace_anchor {
	uint64_t ticks;
	uint64_t nanoseconds;
};

struct trace_header {
	struct record_header common;
	char boot_id[40]; /* files of one boot share a time stamp counter */
	struct trace_anchor opened;
	_Atomic uint64_t ring_count;
	_Atomic uint64_t lost; /* events of threads for which no ring could be made */
};

enum ring_kind {
	RING_OPTIONAL,
	RING_FLIGHT_RECORDER, /* apart, so that a flood of optional events cannot overwrite it */
	RING_KINDS
};

/* A page of its own, followed by the chunks, and those by the next ring. */
struct trace_ring {
	_Atomic uint64_t head;
	_Atomic uint64_t discarded; /* events that found no room */
	uint64_t chunk_count;
	uint32_t chunk_size;
	uint32_t kind;
	/* Renewed in turn, the count last, so that one is always whole. */
	_Atomic uint64_t anchor_count;
	struct trace_anchor anchors[2];
};

struct trace_chunk {
	uint64_t records_before; /* in this ring: how readers count what was overwritten */
};

/* The event's fixed fields follow, then the contents of its text and byte fields, in order. */
struct trace_record {
	uint16_t size; /* with this header; a multiple of 8. Zero ends the chunk. */
	uint16_t event;
	uint32_t thread;
	uint64_t ticks;
};

_Static_assert(sizeof(struct trace_header) == 200 && sizeof(struct trace_ring) == 72 &&
		       sizeof(struct trace_record) == 16,
	       "the format is fixed");

/* The events of this build. */
extern const struct schema_type trace_events[];
void trace_describe(FILE *out);

#define TRACE_GLOB_SEPARATORS ", \t\r\n"

/* Whether any of @globs matches @name, or with @in_full spells it out. Case does not matter. */
bool trace_globs_match(const char *globs, const char *name, bool in_full);

/* The same, by the event's own rule: one that records users' data must be spelt out. */
bool trace_globs_enable(const char *globs, const struct schema_type *event);

/* Whether the tracer's variables make sense, and each glob of HFI1U_TRACE enables some event. */
int trace_check_settings(struct failure *failure);
