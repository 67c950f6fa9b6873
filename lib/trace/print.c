/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An event as a line of text, in the manner of the kernel's trace: "name: label value ...". */
#include "trace/packet.h"
#include "trace/reader.h"

#include <inttypes.h>

#define MAX_TEXT 2048

static void print_number(FILE *out, const struct schema *schema, const struct schema_field *field,
			 uint64_t number)
{
	const char *name = field_value_name(schema, field, number);

	if (name)
		fputs(name, out);
	else if (field->format == FORMAT_HEX)
		fprintf(out, "0x%" PRIx64, number);
	else if (field->format == FORMAT_SIGNED)
		fprintf(out, "%" PRId64, (int64_t)number);
	else
		fprintf(out, "%" PRIu64, number);
}

static void print_field(FILE *out, const struct schema *schema, const struct schema_field *field,
			const struct trace_value *value)
{
	char text[MAX_TEXT];

	if (field->format == FORMAT_PACKET) {
		packet_print(out, value->contents, value->number);
		return;
	}
	fprintf(out, " %s ", field->name);
	if (field->format == FORMAT_TEXT) {
		text_escape(text, sizeof(text), value->contents, value->number);
		fprintf(out, "\"%s\"", text);
	} else if (field->format == FORMAT_BYTES) {
		for (size_t i = 0; i < value->number; i++)
			fprintf(out, "%02x", value->contents[i]);
	} else {
		print_number(out, schema, field, value->number);
	}
}

void trace_event_print(FILE *out, const struct trace_event *event)
{
	const struct record_source *source = event->source;
	char time[TEXT_TIME_SIZE];

	fprintf(out, "%s %s-%" PRIu32, text_time(time, event->time), source->process,
		source->header.pid);
	if (event->thread && event->thread != source->header.pid)
		fprintf(out, "/%" PRIu32, event->thread);
	fprintf(out, " %s:", event->type->name);
	for (size_t i = 0; i < event->type->field_count; i++)
		print_field(out, source->schema, &event->type->fields[i], &event->values[i]);
	fputc('\n', out);
}
