/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Events as JSON. */
#include "trace/json.h"
#include "output.h"
#include "trace/packet.h"

#include <string.h>

#define ENTRY_PREFIX "tid_entry_"

/* An entry's fields come in turn, so a key that the last entry already has starts the next. */
static void add_tid_entry_field(json_t *header, const char *key, uint64_t number)
{
	json_t *entries = json_object_get(header, "tid_entries");

	if (!entries)
		json_object_set_new(header, "tid_entries", entries = json_array());
	json_t *entry = json_array_get(entries, json_array_size(entries) - 1);

	if (!entry || json_object_get(entry, key))
		json_array_append_new(entries, entry = json_object());
	json_object_set_new(entry, key, json_integer((json_int_t)number));
}

static void add_packet_field(const struct packet_field *field, void *header)
{
	char key[32];

	if (strncmp(field->key, ENTRY_PREFIX, strlen(ENTRY_PREFIX)) == 0) {
		add_tid_entry_field(header, field->key + strlen(ENTRY_PREFIX), field->number);
		return;
	}
	json_object_set_new(header, field->key,
			    field->hex_digits > 8 ? json_of_hex(field->number)
						  : json_integer((json_int_t)field->number));
	if (field->name) {
		snprintf(key, sizeof(key), "%s_name", field->key);
		json_object_set_new(header, key, json_string(field->name));
	}
}

static json_t *json_of_contents(enum field_format format, const struct trace_value *value)
{
	static char text[TEXT_ESCAPED_SIZE(UINT16_MAX)];

	if (format == FORMAT_PACKET) {
		json_t *header = json_object();

		packet_decode(value->contents, value->number, add_packet_field, header);
		return header;
	}
	text[0] = '\0';
	if (format == FORMAT_TEXT)
		text_escape(text, sizeof(text), value->contents, value->number);
	else
		for (size_t i = 0; i < value->number; i++)
			sprintf(text + 2 * i, "%02x", value->contents[i]);
	return json_string(text);
}

static json_t *json_of_value(const struct schema *schema, const struct schema_field *field,
			     const struct trace_value *value)
{
	if (field_has_contents(field))
		return json_of_contents(field->format, value);
	return json_of_number(schema, field, value->number);
}

json_t *json_of_fields(const struct trace_event *event)
{
	json_t *fields = json_object();

	for (size_t i = 0; i < event->type->field_count; i++) {
		const struct schema_field *field = &event->type->fields[i];

		json_object_set_new(fields, field->name,
				    json_of_value(event->source->schema, field, &event->values[i]));
	}
	return fields;
}

void json_print_event(const struct trace_event *event)
{
	json_t *object =
		json_pack("{sI ss sI sI ss so}", "time_ns", (json_int_t)event->time, "process",
			  event->source->process, "pid", (json_int_t)event->source->header.pid,
			  "thread", (json_int_t)event->thread, "event", event->type->name, "fields",
			  json_of_fields(event));

	json_dumpf(object, stdout, JSON_COMPACT);
	putchar('\n');
	json_decref(object);
}
