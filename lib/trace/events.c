/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Expands the list of events into record layouts, emitters and the schema. */
#include "ring.h"
#include "trace/trace.h"
#include "trace/verbs_names.h"

#include <string.h>

#define MAX_TEXT 512
#define MAX_BYTES (12 * KIB)

_Static_assert(TRACE_ID_COUNT <= TRACE_MAX_EVENTS, "every event needs a switch");

/* Layouts. A text or byte field holds its size here, and its contents after the last field. */
#define MEMBER_NUMBER(event, type, name, ...) type name;
#define MEMBER_TEXT MEMBER_NUMBER
#define MEMBER_BYTES MEMBER_NUMBER
#define TRACE_DECLARE(event, level, description, ...)    \
	struct PACKED fields_##event {                   \
		TRACE_FIELDS(MEMBER, event, __VA_ARGS__) \
	};
#include "trace/events.def"

/* Emitters. Their own variables end in an underscore, to stay clear of the fields' names. */
#define RING_FOR_optional RING_OPTIONAL
#define RING_FOR_by_name RING_OPTIONAL
#define RING_FOR_always RING_FLIGHT_RECORDER
#define MEASURE_NUMBER(...)
#define MEASURE_TEXT(event, type, name, ...)          \
	size_t name##_size = strnlen(name, MAX_TEXT); \
	size_ += name##_size;
#define MEASURE_BYTES(event, type, name, ...)      \
	name##_size = MIN(name##_size, MAX_BYTES); \
	size_ += name##_size;
#define STORE_NUMBER(event, type, name, ...) fields_->name = name;
#define STORE_TEXT STORE_BYTES
#define STORE_BYTES(event, type, name, ...) \
	fields_->name = name##_size;        \
	if (name##_size)                    \
		tail_ = mempcpy(tail_, name, name##_size);
#define TRACE_DECLARE(event, level, description, ...)                          \
	void trace_emit_##event(TRACE_PARAMETERS(__VA_ARGS__))                 \
	{                                                                      \
		size_t size_ = sizeof(struct fields_##event);                  \
		TRACE_FIELDS(MEASURE, event, __VA_ARGS__)                      \
		struct trace_record *record_ =                                 \
			ring_begin(RING_FOR_##level, TRACE_ID_##event, size_); \
		if (!record_)                                                  \
			return;                                                \
		struct fields_##event *fields_ = (void *)(record_ + 1);        \
		UNUSED void *tail_ = fields_ + 1;                              \
		TRACE_FIELDS(STORE, event, __VA_ARGS__)                        \
		ring_commit(RING_FOR_##level);                                 \
	}
#include "trace/events.def"

/* The schema. */
#define DESCRIBE_NUMBER(event, type, name, format, names) \
	{ #name, format, names, "", "", offsetof(struct fields_##event, name), sizeof(type) },
#define DESCRIBE_TEXT DESCRIBE_NUMBER
#define DESCRIBE_BYTES DESCRIBE_NUMBER
#define TRACE_DECLARE(event, level, description, ...)                                       \
	static const struct schema_field schema_##event[] = { TRACE_FIELDS(DESCRIBE, event, \
									   __VA_ARGS__) };
#include "trace/events.def"

const struct schema_type trace_events[] = {
#define TRACE_DECLARE(event, level, description, ...) \
	{ #event, #level, description, schema_##event, ARRAY_SIZE(schema_##event) },
#include "trace/events.def"
};

void trace_describe(FILE *out)
{
	for (int id = 0; id < TRACE_ID_COUNT; id++)
		schema_write_type(out, &trace_events[id]);

#define WRITE_NAMES(enumeration, ...)                                           \
	{                                                                       \
		static const char *const names[] = { __VA_ARGS__ };             \
		schema_write_names(out, enumeration, names, ARRAY_SIZE(names)); \
	}
#define QUOTE(with, constant) #constant,
#define TRACE_ENUM(name, ...) WRITE_NAMES(#name, TRACE_EACH(QUOTE, , __VA_ARGS__))
#define TRACE_NAMES(name, ...) WRITE_NAMES(#name, __VA_ARGS__)
#include "trace/events.def"
}
