/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Events as a timeline in the Trace Event Format, which ui.perfetto.dev opens. Every event is an
 * instant on its thread; those in the table below also open or close a span.
 */
#include "output.h"

#include <inttypes.h>
#include <string.h>

/* A span is known by its kind, its QP and the field `key`. */
static const struct span_rule {
	const char *kind;
	const char *opener;
	const char *closer;
	const char *key;
} span_rules[] = {
	{ "send request", "post_send", "send_complete", "idx" },
	{ "receive request", "post_recv", "recv_complete", "wr_id" },
	{ "TID WRITE segment out", "hfi1_tid_flow_rcv_write_resp", "hfi1_tid_flow_rcv_tid_ack",
	  "ib_spsn" },
	{ "TID segment in", "hfi1_tid_flow_alloc", "tid_flow_arrived", "ib_spsn" },
};

static const char *timeline_path;
static FILE *timeline;
static const char *separator = "";
static uint64_t origin; /* times are doubles, in microseconds: too coarse to count from 1970 */

static void write_entry(json_t *entry)
{
	fputs(separator, timeline);
	json_dumpf(entry, timeline, JSON_COMPACT | JSON_REAL_PRECISION(15));
	json_decref(entry);
	separator = ",\n";
}

static void begin(const char *path, const struct record_set *set)
{
	timeline_path = path;
	timeline = output_open(path);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", timeline);
	for (size_t i = 0; i < set->count; i++)
		write_entry(json_pack("{ss ss sI s{ss}}", "ph", "M", "name", "process_name", "pid",
				      (json_int_t)set->sources[i]->header.pid, "args", "name",
				      set->sources[i]->process));
}

static json_t *entry_for(const struct trace_event *event, const char *phase, json_t *name)
{
	return json_pack("{ss so sf sI sI so}", "ph", phase, "name", name, "ts",
			 (double)(event->time - origin) / 1000, "pid",
			 (json_int_t)event->source->header.pid, "tid", (json_int_t)event->thread,
			 "args", json_of_fields(event));
}

static void write_span_end(const struct trace_event *event, const struct span_rule *rule,
			   const char *phase)
{
	const struct trace_value *qpn = trace_event_value(event, "qpn");
	const struct trace_value *key = trace_event_value(event, rule->key);

	if (!qpn || !key)
		return;
	json_t *entry = entry_for(event, phase,
				  json_sprintf("QP 0x%" PRIx64 " %s", qpn->number, rule->kind));
	json_t *id = json_sprintf("%" PRIx64 ".%" PRIx64, qpn->number, key->number);

	json_object_set_new(entry, "cat", json_string(rule->kind));
	json_object_set_new(entry, "id2", json_pack("{so}", "local", id));
	write_entry(entry);
}

static void write_event(const struct trace_event *event)
{
	const char *name = event->type->name;

	origin = origin ?: event->time;
	write_entry(entry_for(event, "i", json_string(name)));
	for (size_t i = 0; i < ARRAY_SIZE(span_rules); i++) {
		if (strcmp(name, span_rules[i].opener) == 0)
			write_span_end(event, &span_rules[i], "b");
		if (strcmp(name, span_rules[i].closer) == 0)
			write_span_end(event, &span_rules[i], "e");
	}
}

static void end(void)
{
	fputs("\n]}\n", timeline);
	output_close(timeline, timeline_path);
}

const struct output perfetto_output = { "perfetto", begin, write_event, end };
