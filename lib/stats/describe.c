/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Expands the lists of counters and causes into the schema. */
#include "stats/format.h"
#include "trace/verbs_names.h"

#define FIELD(bits, name, format, names, role, description) \
	{ #name, format, names, role, description, offsetof(RECORD, name), (bits) / 8 },
#define COUNTER(bits, name, text) FIELD(bits, name, FORMAT_UNSIGNED, "", "counter", text)
#define RECOVERY(bits, name, text) FIELD(bits, name, FORMAT_UNSIGNED, "", "recovery", text)
#define GAUGE(bits, name, text) FIELD(bits, name, FORMAT_UNSIGNED, "", "gauge", text)
#define NUMBER(bits, name, text) FIELD(bits, name, FORMAT_UNSIGNED, "", "setting", text)
#define HEX(bits, name, text) FIELD(bits, name, FORMAT_HEX, "", "setting", text)
#define TIME(bits, name, text) FIELD(bits, name, FORMAT_TIME, "", "setting", text)
#define NAMED(bits, name, names, text) FIELD(bits, name, FORMAT_NAMED, #names, "setting", text)

static const struct schema_field qp_fields[] = {
#define RECORD struct qp_stats
#include "stats/qp.def"
#undef RECORD
};

static const struct schema_field lane_fields[] = {
#define RECORD struct lane_stats
#include "stats/lane.def"
#undef RECORD
};

static const struct schema_field engine_fields[] = {
#define RECORD struct engine_stats
#include "stats/engine.def"
#undef RECORD
};

const struct schema_type stats_types[STATS_KINDS] = {
	[STATS_QP] = { "qp", "", "A queue pair", qp_fields, ARRAY_SIZE(qp_fields) },
	[STATS_LANE] = { "lane", "", "A send and a receive context", lane_fields,
			 ARRAY_SIZE(lane_fields) },
	[STATS_ENGINE] = { "engine", "", "An SDMA engine", engine_fields,
			   ARRAY_SIZE(engine_fields) },
};

static const struct schema_value causes[] = {
	{ "qp_cause", CAUSE_NONE, "NONE", "", "" },
#define CAUSE(name, description, advice) { "qp_cause", CAUSE_##name, #name, description, advice },
#include "stats/causes.def"
};

static const char *const drop_names[] = {
	"none",
#define DROP(constant, name, description) #name,
#include "stats/drops.def"
};

const char *stats_cause_name(enum qp_cause cause)
{
	return causes[cause].name;
}

const char *stats_drop_name(enum drop_reason reason)
{
	return drop_names[reason];
}

void stats_describe(FILE *out)
{
	static const char *const states[] = { QP_STATE_NAMES };
	static const char *const types[] = { QP_TYPE_NAMES };
	static const char *const statuses[] = { WC_STATUS_NAMES };
	static const char *const outcomes[] = {
		[OPFN_OUTCOME_NONE] = "none",
		[OPFN_OUTCOME_REQUESTED] = "requested",
		[OPFN_OUTCOME_COMPLETED] = "completed",
	};

	for (int kind = 0; kind < STATS_KINDS; kind++)
		schema_write_type(out, &stats_types[kind]);
	schema_write_names(out, "qp_state", states, ARRAY_SIZE(states));
	schema_write_names(out, "qp_type", types, ARRAY_SIZE(types));
	schema_write_names(out, "wc_status", statuses, ARRAY_SIZE(statuses));
	schema_write_names(out, "opfn_outcome", outcomes, ARRAY_SIZE(outcomes));
	schema_write_names(out, "drop_reason", drop_names, ARRAY_SIZE(drop_names));
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		schema_write_value(out, &causes[i]);
}
