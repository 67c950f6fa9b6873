/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "cursor.h"

#include <stdlib.h>

#define MAX_CHUNK_SIZE MIB
#define MAX_CHUNK_COUNT BIT(24)
#define COPY_TRIES 16

static bool give_up(struct cursor *cursor, const char *why)
{
	record_set_problem(cursor->set, cursor->source->path, why);
	cursor->broken = true;
	return false;
}

static bool cut_short(struct cursor *cursor)
{
	return give_up(cursor, "the file is cut short; the rest of a ring is missing");
}

/* Only what changes: the geometry was checked once, and must stay as it was then. */
static bool reread_header(struct cursor *cursor)
{
	struct trace_ring now;

	if (record_source_read(cursor->source, cursor->file_offset, &now, sizeof(now)) !=
	    sizeof(now))
		return cut_short(cursor);
	now.chunk_size = cursor->ring.chunk_size;
	now.chunk_count = cursor->ring.chunk_count;
	cursor->ring = now;
	return true;
}

bool cursor_open(struct cursor *cursor, struct record_set *set, const struct record_source *source,
		 uint64_t file_offset)
{
	struct trace_ring *ring = &cursor->ring;

	*cursor = (struct cursor){ .set = set, .source = source, .file_offset = file_offset };
	if (record_source_read(source, file_offset, ring, sizeof(*ring)) != sizeof(*ring))
		return cut_short(cursor);
	if (!ring->chunk_size || ring->chunk_size % RECORD_PAGE ||
	    ring->chunk_size > MAX_CHUNK_SIZE || ring->chunk_count < 2 ||
	    ring->chunk_count > MAX_CHUNK_COUNT)
		return give_up(cursor,
			       "a ring's header is damaged; it and later rings are left out");
	return true;
}

uint64_t cursor_ring_size(const struct cursor *cursor)
{
	return RECORD_PAGE + cursor->ring.chunk_count * cursor->ring.chunk_size;
}

struct trace_anchor cursor_anchor(const struct cursor *cursor)
{
	return cursor->ring.anchors[cursor->ring.anchor_count % 2];
}

/* The writer moves head past the start of a chunk before it touches the chunk. */
static uint64_t oldest_whole_chunk(const struct trace_ring *ring)
{
	uint64_t claimed = div_round_up(ring->head, ring->chunk_size);

	return claimed > ring->chunk_count ? claimed - ring->chunk_count : 0;
}

void cursor_refresh(struct cursor *cursor)
{
	const struct trace_ring *ring = &cursor->ring;

	if (cursor->broken || !reread_header(cursor) || ring->head <= cursor->position)
		return;
	cursor->chunks_left = (ring->head - 1) / ring->chunk_size + 1 -
			      MAX(oldest_whole_chunk(ring), cursor->position / ring->chunk_size);
}

/* Copies the chunk that `position` is in, or a later one if the writer has taken that. */
static bool copy_chunk(struct cursor *cursor)
{
	const struct trace_ring *ring = &cursor->ring;

	for (int tries = 0; tries < COPY_TRIES; tries++) {
		/* The oldest chunk is the next to go: after losing one race, keep well clear. */
		uint64_t margin = tries ? ring->chunk_count / 2 : 0;
		uint64_t oldest = oldest_whole_chunk(ring);

		if (cursor->position / ring->chunk_size < oldest)
			cursor->position = (oldest + margin) * ring->chunk_size;
		if (cursor->position >= ring->head)
			return false;

		uint64_t chunk = cursor->position / ring->chunk_size;
		uint64_t start = chunk * ring->chunk_size;
		size_t size = align_down(MIN(ring->head - start, ring->chunk_size), 8);
		uint64_t offset = RECORD_PAGE + chunk % ring->chunk_count * ring->chunk_size;
		size_t copied = record_source_read(cursor->source, cursor->file_offset + offset,
						   cursor->chunk, size);

		if (copied < size)
			cut_short(cursor);
		else if (!reread_header(cursor))
			return false;
		if (chunk >= oldest_whole_chunk(ring)) {
			cursor->copied_end = start + copied;
			return cursor->copied_end > cursor->position;
		}
	}
	return false;
}

static bool load_chunk(struct cursor *cursor)
{
	if (cursor->broken || !cursor->chunks_left)
		return false;
	cursor->chunks_left--;
	cursor->chunk = cursor->chunk ?: malloc(cursor->ring.chunk_size);
	if (!cursor->chunk)
		return give_up(cursor, "out of memory");
	if (!copy_chunk(cursor))
		return false;
	if (cursor->position % cursor->ring.chunk_size == 0) {
		uint64_t before = ((const struct trace_chunk *)cursor->chunk)->records_before;

		if (before > cursor->records)
			cursor->lost += before - cursor->records;
		cursor->records = before;
		cursor->position += sizeof(struct trace_chunk);
	}
	return true;
}

/* The record at `position`; or NULL, having moved on to the next chunk. */
static const struct trace_record *take_record(struct cursor *cursor)
{
	uint64_t offset = cursor->position % cursor->ring.chunk_size;
	const struct trace_record *record = (const void *)(cursor->chunk + offset);
	size_t size = *(const uint16_t *)record;

	if (size >= sizeof(*record) && size % 8 == 0 &&
	    size <= cursor->copied_end - cursor->position) {
		cursor->position += size;
		cursor->records++;
		return record;
	}
	if (size && !cursor->broken)
		record_set_problem(cursor->set, cursor->source->path,
				   "a record is damaged; the rest of its chunk is left out");
	cursor->copied_end = cursor->position += cursor->ring.chunk_size - offset;
	return NULL;
}

bool cursor_advance(struct cursor *cursor)
{
	bool record_waits = cursor->lost && cursor->record;

	cursor->lost = 0;
	if (record_waits)
		return true;
	cursor->record = NULL;
	while (!cursor->record) {
		if (cursor->position < cursor->copied_end)
			cursor->record = take_record(cursor);
		else if (!load_chunk(cursor))
			break;
	}
	if (cursor->record) {
		cursor->ticks = cursor->record->ticks;
		cursor->thread = cursor->record->thread;
		return true;
	}

	cursor_close(cursor);
	cursor->chunks_left = 0;
	cursor->lost += cursor->ring.discarded - cursor->discarded;
	cursor->discarded = cursor->ring.discarded;
	return cursor->lost;
}

void cursor_close(struct cursor *cursor)
{
	free(cursor->chunk);
	cursor->chunk = NULL;
}
