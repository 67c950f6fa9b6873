/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A copy of the records in a set of stats files, in this build's layout whichever wrote them. */
#pragma once

#include "stats/format.h"
#include "trace/record_set.h"

struct stats_record {
	const struct record_source *source;
	struct stats_slot slot;
};

struct stats_snapshot {
	struct schema *schema; /* this build's, which describes every record here */
	struct stats_record *records;
	size_t count;
	size_t capacity;
};

/* The set must outlive the snapshot, and damage is reported through it. False without memory. */
bool stats_snapshot_take(struct stats_snapshot *snapshot, struct record_set *set);
void stats_snapshot_free(struct stats_snapshot *snapshot);

#define stats_for_each(record, snapshot, wanted_kind)                                    \
	for (const struct stats_record *(record) = (snapshot)->records;                  \
	     (record) && (record) < (snapshot)->records + (snapshot)->count; (record)++) \
		if ((record)->slot.trailer.kind == (wanted_kind))

static inline bool stats_record_is_live(const struct stats_record *record)
{
	return record->source->alive && record->slot.trailer.life == STATS_IN_USE;
}

/* "live", "destroyed", "ended" (with its process) or "totals". */
const char *stats_record_life(const struct stats_record *record);

/* The name of @number in one of the schema's enumerations, or "?". */
const char *stats_value_name(const struct stats_snapshot *snapshot, const char *enumeration,
			     uint64_t number);
