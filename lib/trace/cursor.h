/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The reading end of one ring. It works on a private copy of one chunk at a time. */
#pragma once

#include "trace/format.h"
#include "trace/record_set.h"

struct cursor {
	struct record_set *set;
	const struct record_source *source;
	uint64_t file_offset;
	struct trace_ring ring; /* its header, as last read */

	uint64_t position;    /* of the next record, counted as the ring's head is */
	uint64_t copied_end;  /* how far `chunk` is good for, counted likewise */
	uint64_t chunks_left; /* before stopping, so that a busy writer cannot keep us for ever */
	uint8_t *chunk;
	uint64_t records;   /* returned or known lost */
	uint64_t discarded; /* already counted as lost */
	bool broken;

	/* The current item: a count of lost events if `lost` is not zero, or else `record`. */
	uint64_t lost;
	const struct trace_record *record;
	uint64_t ticks;
	uint32_t thread;
};

/* False, with the problem reported, if there is no sound ring at @file_offset. */
bool cursor_open(struct cursor *cursor, struct record_set *set, const struct record_source *source,
		 uint64_t file_offset);

/* Lets the cursor go on as far as the writer has come by now. */
void cursor_refresh(struct cursor *cursor);

/* Moves to the next item. False if there is none for now. */
bool cursor_advance(struct cursor *cursor);

void cursor_close(struct cursor *cursor);

uint64_t cursor_ring_size(const struct cursor *cursor);
struct trace_anchor cursor_anchor(const struct cursor *cursor);
