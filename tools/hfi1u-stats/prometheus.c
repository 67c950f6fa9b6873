/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The report in Prometheus's text format. Only live QPs have series of their own, as their numbers
 * are used again; ports and engines sum live and ended processes alike.
 */
#include "report.h"

#include <inttypes.h>

#define NAME_MAX_SIZE 96

static void begin_metric(char name[NAME_MAX_SIZE], const char *subject,
			 const struct schema_field *field)
{
	bool counter = field_is_counter(field);

	snprintf(name, NAME_MAX_SIZE, "hfi1u_%s_%s%s",
		 field_is_recovery(field) ? "recovery" : subject, field->name,
		 counter ? "_total" : "");
	printf("# HELP %s %s\n# TYPE %s %s\n", name, field->description, name,
	       counter ? "counter" : "gauge");
}

static void print_qp_labels(const char *name, const struct stats_record *record)
{
	printf("%s{node=\"%u\",qpn=\"0x%x\",pid=\"%u\",process=\"", name, record->slot.qp.node,
	       record->slot.qp.qpn, record->source->header.pid);
	for (const char *next = record->source->process; *next; next++) {
		if (*next == '"' || *next == '\\')
			putchar('\\');
		putchar(*next);
	}
	putchar('"');
}

static bool has_series(const struct report *report, const struct stats_record *record)
{
	return stats_record_is_live(record) && report_includes(report, record);
}

static void print_qp_info(const struct report *report)
{
	const struct stats_snapshot *snapshot = &report->snapshot;

	puts("# HELP hfi1u_qp_info A QP's transport, state and peer\n# TYPE hfi1u_qp_info gauge");
	stats_for_each(record, snapshot, STATS_QP) {
		const struct qp_stats *qp = &record->slot.qp;

		if (!has_series(report, record))
			continue;
		print_qp_labels("hfi1u_qp_info", record);
		printf(",transport=\"%s\",state=\"%s\",peer_lid=\"%u\",peer_qpn=\"0x%x\"} 1\n",
		       stats_value_name(snapshot, "qp_type", qp->type),
		       stats_value_name(snapshot, "qp_state", qp->state), qp->peer_lid,
		       qp->peer_qpn);
	}
}

static void print_qp_metric(const struct report *report, const struct schema_field *field)
{
	char name[NAME_MAX_SIZE];

	begin_metric(name, "qp", field);
	stats_for_each(record, &report->snapshot, STATS_QP) {
		if (!has_series(report, record))
			continue;
		print_qp_labels(name, record);
		printf("} %" PRIu64 "\n", field_load(field, record->slot.bytes));
	}
}

static void print_summed_metric(const struct report *report, enum stats_kind kind, size_t index)
{
	char name[NAME_MAX_SIZE];

	begin_metric(name, kind == STATS_ENGINE ? "engine" : "port",
		     &stats_types[kind].fields[index]);
	for (int node = 0; node < FABRIC_MAX_NODES; node++) {
		const struct port *port = &report->ports[node];

		if (port->seen && kind != STATS_ENGINE)
			printf("%s{node=\"%d\"} %" PRIu64 "\n", name, node,
			       (kind == STATS_QP ? port->qps : port->lanes)[index]);
		for (int engine = 0; kind == STATS_ENGINE && engine < PORT_ENGINES; engine++)
			if (port->engine_seen[engine])
				printf("%s{node=\"%d\",engine=\"%d\"} %" PRIu64 "\n", name, node,
				       engine, port->engines[engine][index]);
	}
}

void print_prometheus(const struct report *report)
{
	print_qp_info(report);
	for (int kind = 0; kind < STATS_KINDS; kind++) {
		for (size_t i = 0; i < stats_types[kind].field_count; i++) {
			const struct schema_field *field = &stats_types[kind].fields[i];
			bool counter = field_is_counter(field);

			if (kind == STATS_QP && (counter || strcmp(field->role, "gauge") == 0))
				print_qp_metric(report, field);
			if (counter)
				print_summed_metric(report, kind, i);
		}
	}
}
