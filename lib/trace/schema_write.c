/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Writes a schema: one declaration to a line, its columns separated by tabs. */
#include "trace/schema.h"

void schema_write_type(FILE *out, const struct schema_type *type)
{
	fprintf(out, "type\t%s\t%s\t%s\n", type->name, type->level, type->description);
	for (size_t i = 0; i < type->field_count; i++) {
		const struct schema_field *field = &type->fields[i];

		fprintf(out, "field\t%s\t%u\t%u\t%s\t%s\t%s\t%s\n", field->name, field->offset,
			field->size, field->format, field->names, field->role, field->description);
	}
}

void schema_write_value(FILE *out, const char *enumeration, uint32_t value, const char *name,
			const char *description, const char *advice)
{
	fprintf(out, "value\t%s\t%u\t%s\t%s\t%s\n", enumeration, value, name, description, advice);
}

void schema_write_names(FILE *out, const char *enumeration, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i])
			schema_write_value(out, enumeration, i, names[i], "", "");
}
