/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The description that each trace and stats file carries of its own records, so that adding an
 * event, a field or a counter needs no new format version.
 */
#pragma once

#include "hfi1u/compiler.h"

#include <stdio.h>

#define SCHEMA_MAX_FIELDS 255

enum field_format {
	FORMAT_HEX, /* also stands in for a format that this build does not know */
	FORMAT_UNSIGNED,
	FORMAT_SIGNED,
	FORMAT_NAMED,
	FORMAT_TIME,
	/* With these the field holds a size, and the contents follow the record's last field. */
	FORMAT_TEXT,
	FORMAT_BYTES,
	FORMAT_PACKET,
	FORMAT_COUNT
};

extern const char *const field_format_names[FORMAT_COUNT];

struct schema_field {
	const char *name;
	enum field_format format;
	const char *names; /* the enumeration of a named field */
	const char *role;  /* in stats: counter, recovery, gauge or setting */
	const char *description;
	uint32_t offset;
	uint32_t size;
};

/* An event, or a kind of stats record. Types are numbered from 0 in order. */
struct schema_type {
	const char *name;
	const char *level; /* of an event: optional, always or by_name */
	const char *description;
	const struct schema_field *fields;
	size_t field_count;
};

/* One member of an enumeration. */
struct schema_value {
	const char *enumeration;
	uint32_t number;
	const char *name;
	const char *description;
	const char *advice;
};

void schema_write_type(FILE *out, const struct schema_type *type);
void schema_write_value(FILE *out, const struct schema_value *value);

/* One value for each of @names that is not NULL. */
void schema_write_names(FILE *out, const char *enumeration, const char *const *names, size_t count);

/* A schema that has been read. Its strings are printable ASCII, and its names identifiers. */
struct schema {
	struct schema_type *types;
	size_t type_count;
	struct schema_value *values;
	size_t value_count;
	struct schema_field *fields;
	size_t field_count;
	char *strings;
};

/* NULL if @text is not a schema, or memory has run out. */
struct schema *schema_parse(const char *text, size_t size);
struct schema *schema_of_this_build(void (*describe)(FILE *));
void schema_free(struct schema *schema);

/* These return NULL if there is no such thing. */
const struct schema_field *schema_find_field(const struct schema_type *type, const char *name);
const struct schema_value *schema_find_value(const struct schema *schema, const char *enumeration,
					     uint64_t number);

static inline bool field_has_contents(const struct schema_field *field)
{
	return field->format >= FORMAT_TEXT;
}

/* The caller has checked that the field lies within @record. A signed field is sign-extended. */
uint64_t field_load(const struct schema_field *field, const void *record);
void field_store(const struct schema_field *field, void *record, uint64_t number);

/* NULL unless the field is a named one, and @number has a name. */
const char *field_value_name(const struct schema *schema, const struct schema_field *field,
			     uint64_t number);
