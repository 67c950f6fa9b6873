/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "report.h"

#include "common/command.h"
#include "hfi1u/clock.h"

bool report_includes(const struct report *report, const struct stats_record *record)
{
	const struct selection *selection = report->selection;

	if (selection->process && !record_source_matches(record->source, selection->process))
		return false;
	return !selection->by_qp ||
	       (record->slot.trailer.kind == STATS_QP && record->slot.qp.qpn == selection->qpn);
}

static void add_counters(uint64_t *sums, const struct stats_slot *slot)
{
	const struct schema_type *type = &stats_types[slot->trailer.kind];

	for (size_t i = 0; i < type->field_count; i++)
		if (field_is_counter(&type->fields[i]))
			sums[i] += field_load(&type->fields[i], slot->bytes);
}

static void add_to_port(struct report *report, const struct stats_slot *slot)
{
	enum stats_kind kind = slot->trailer.kind;
	uint32_t node = kind == STATS_QP     ? slot->qp.node
			: kind == STATS_LANE ? slot->lane.node
					     : slot->engine.node;

	if (node >= FABRIC_MAX_NODES)
		return;
	struct port *port = &report->ports[node];

	port->seen = true;
	if (kind == STATS_QP) {
		port->lid = slot->qp.lid ?: port->lid;
		add_counters(port->qps, slot);
	} else if (kind == STATS_LANE) {
		port->lid = slot->lane.lid ?: port->lid;
		add_counters(port->lanes, slot);
	} else if (slot->engine.engine < PORT_ENGINES) {
		port->engine_seen[slot->engine.engine] = true;
		add_counters(port->engines[slot->engine.engine], slot);
	}
}

struct report *report_take(const struct selection *selection)
{
	struct report *report = calloc(1, sizeof(*report));

	if (!report)
		abort();
	report->selection = selection;
	report->set = (struct record_set){ .format = STATS_FORMAT, .warn = command_warn };
	for (char **path = selection->paths; *path; path++)
		record_set_add_path(&report->set, *path);
	report->taken = clock_now();
	if (!stats_snapshot_take(&report->snapshot, &report->set))
		abort();
	for (size_t i = 0; i < report->snapshot.count; i++)
		if (report_includes(report, &report->snapshot.records[i]))
			add_to_port(report, &report->snapshot.records[i].slot);
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	stats_snapshot_free(&report->snapshot);
	record_set_close(&report->set);
	free(report);
}
