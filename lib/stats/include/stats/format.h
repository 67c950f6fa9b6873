/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The layout of a stats file: a header, a schema, and slots. docs/formats.md is the specification.
 */
#pragma once

#include "stats/stats.h"
#include "trace/record_file.h"
#include "trace/schema.h"

#include <stdatomic.h>

#define STATS_FORMAT ((struct record_format){ "hfi1uSTA", ".stats", 1 })
#define STATS_SLOT 512

struct stats_header {
	struct record_header common;
	uint64_t slot_size;
	_Atomic uint64_t slot_count;
	/* Odd while counts move from one slot to another, when a sum over the slots would be wrong.
	 */
	_Atomic uint64_t moves;
};

enum stats_kind {
	STATS_QP,
	STATS_LANE,
	STATS_ENGINE,
	STATS_KINDS
};

enum stats_life {
	STATS_UNUSED,
	STATS_IN_USE,
	STATS_DESTROYED,
	STATS_TOTALS, /* the sum of destroyed QPs that no longer have a slot */
};

/* The end of each slot, so that the record's hot counters start a cache line. */
struct stats_trailer {
	uint64_t created;
	uint64_t destroyed;
	uint32_t kind; /* a type of the schema */
	_Atomic uint32_t life;
};

struct stats_slot {
	union {
		struct qp_stats qp;
		struct lane_stats lane;
		struct engine_stats engine;
		uint8_t bytes[STATS_SLOT - sizeof(struct stats_trailer)];
	};
	struct stats_trailer trailer;
};

_Static_assert(sizeof(struct stats_slot) == STATS_SLOT, "a record has outgrown its slot");
_Static_assert(offsetof(struct qp_stats, acks_sent) == CACHE_LINE, "hot counters fill one line");

/* The records of this build. */
extern const struct schema_type stats_types[STATS_KINDS];
void stats_describe(FILE *out);

const char *stats_cause_name(enum qp_cause cause);
const char *stats_drop_name(enum drop_reason reason);
