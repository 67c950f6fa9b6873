/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The report as one JSON object on one line. */
#include "trace/json.h"
#include "report.h"

static json_t *json_of_record(const struct report *report, const struct stats_record *record)
{
	const struct stats_slot *slot = &record->slot;
	const struct schema_type *type = &stats_types[slot->trailer.kind];
	json_t *object =
		json_pack("{ss sI ss sI sI}", "process", record->source->process, "pid",
			  (json_int_t)record->source->header.pid, "life", stats_record_life(record),
			  "created", (json_int_t)slot->trailer.created, "destroyed",
			  (json_int_t)slot->trailer.destroyed);

	for (const struct schema_field *field = type->fields;
	     field < type->fields + type->field_count; field++)
		json_object_set_new(object, field->name,
				    json_of_number(report->snapshot.schema, field,
						   field_load(field, slot->bytes)));
	return object;
}

static void print_element(json_t *element, bool *first)
{
	if (!*first)
		putchar(',');
	*first = false;
	json_dumpf(element, stdout, JSON_COMPACT);
	json_decref(element);
}

/* One at a time, as there may be a hundred thousand. */
static void print_records(const struct report *report, enum stats_kind kind)
{
	bool first = true;

	printf("\"%ss\":[", stats_types[kind].name);
	stats_for_each(record, &report->snapshot, kind)
		if (report_includes(report, record))
			print_element(json_of_record(report, record), &first);
	fputs("],", stdout);
}

static void add_sums(json_t *port, enum stats_kind kind, const uint64_t *sums)
{
	for (size_t i = 0; i < stats_types[kind].field_count; i++) {
		const struct schema_field *field = &stats_types[kind].fields[i];

		if (field_is_counter(field))
			json_object_set_new(
				field_is_recovery(field) ? json_object_get(port, "recovery") : port,
				field->name, json_integer((json_int_t)sums[i]));
	}
}

void print_json(const struct report *report)
{
	bool first = true;

	printf("{\"time_ns\":%" PRIu64 ",", record_time_now());
	for (int kind = 0; kind < STATS_KINDS; kind++)
		print_records(report, kind);
	fputs("\"ports\":[", stdout);
	for (int node = 0; node < FABRIC_MAX_NODES; node++) {
		const struct port *port = &report->ports[node];

		if (!port->seen)
			continue;
		json_t *object =
			json_pack("{si si s{}}", "node", node, "lid", port->lid, "recovery");

		add_sums(object, STATS_QP, port->qps);
		add_sums(object, STATS_LANE, port->lanes);
		print_element(object, &first);
	}
	puts("]}");
}
