/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a schema: one declaration to a line, its columns separated by tabs. */
#include "trace/schema.h"

const char *const field_format_names[FORMAT_COUNT] = {
	[FORMAT_HEX] = "hex",     [FORMAT_UNSIGNED] = "unsigned", [FORMAT_SIGNED] = "signed",
	[FORMAT_NAMED] = "named", [FORMAT_TIME] = "time",         [FORMAT_TEXT] = "text",
	[FORMAT_BYTES] = "bytes", [FORMAT_PACKET] = "packet",
};

void schema_write_type(FILE *out, const struct schema_type *type)
{
	fprintf(out, "type\t%s\t%s\t%s\n", type->name, type->level, type->description);
	for (size_t i = 0; i < type->field_count; i++) {
		const struct schema_field *field = &type->fields[i];

		fprintf(out, "field\t%s\t%u\t%u\t%s\t%s\t%s\t%s\n", field->name, field->offset,
			field->size, field_format_names[field->format], field->names, field->role,
			field->description);
	}
}

void schema_write_value(FILE *out, const struct schema_value *value)
{
	fprintf(out, "value\t%s\t%u\t%s\t%s\t%s\n", value->enumeration, value->number, value->name,
		value->description, value->advice);
}

void schema_write_names(FILE *out, const char *enumeration, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i])
			schema_write_value(
				out, &(struct schema_value){ enumeration, i, names[i], "", "" });
}
