/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A field's number as JSON. Inline, so that only the tools need jansson. */
#pragma once

#include "trace/schema.h"

#include <inttypes.h>
#include <jansson.h>

/* 64-bit addresses and identifiers are strings, as many readers round numbers to 53 bits. */
static inline json_t *json_of_hex(uint64_t number)
{
	return json_sprintf("0x%" PRIx64, number);
}

static inline json_t *json_of_number(const struct schema *schema, const struct schema_field *field,
				     uint64_t number)
{
	const char *name = field_value_name(schema, field, number);

	if (name)
		return json_string(name);
	if (field->format == FORMAT_HEX && field->size > sizeof(uint32_t))
		return json_of_hex(number);
	return json_integer((json_int_t)number);
}
