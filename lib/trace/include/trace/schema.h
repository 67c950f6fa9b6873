/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The description that each trace and stats file carries of its own records, so that adding an
 * event, a field or a counter needs no new format version.
 */
#pragma once

#include "hfi1u/compiler.h"

#include <stdio.h>

struct schema_field {
	const char *name;
	const char *format; /* unsigned, signed, hex, named, time, text, bytes or packet */
	const char *names;  /* the enumeration of a named field */
	const char *role;   /* in stats: counter, recovery, gauge or setting */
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

void schema_write_type(FILE *out, const struct schema_type *type);
void schema_write_value(FILE *out, const char *enumeration, uint32_t value, const char *name,
			const char *description, const char *advice);

/* One value for each of @names that is not NULL. */
void schema_write_names(FILE *out, const char *enumeration, const char *const *names, size_t count);
