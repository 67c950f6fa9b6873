/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a schema from a file that may be damaged, or newer than this build. */
#include "trace/schema.h"

#include <stdlib.h>
#include <string.h>

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* A missing column reads as empty, and those that a later version adds are never asked for. */
static const char *column(char **line)
{
	return strsep(line, "\t") ?: "";
}

static bool identifier_column(char **line, const char **name)
{
	*name = column(line);
	return **name && !(*name)[strspn(*name, IDENTIFIER)];
}

static bool number_column(char **line, uint32_t *number, uint32_t maximum)
{
	const char *text = column(line);
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	*number = value;
	return *text && !*end && value <= maximum;
}

static enum field_format format_column(char **line)
{
	const char *name = column(line);

	for (int format = 0; format < FORMAT_COUNT; format++)
		if (strcmp(name, field_format_names[format]) == 0)
			return format;
	return FORMAT_HEX;
}

static bool parse_type(struct schema *schema, char *line)
{
	struct schema_type *type = &schema->types[schema->type_count++];

	if (!identifier_column(&line, &type->name))
		return false;
	type->level = column(&line);
	type->description = column(&line);
	type->fields = &schema->fields[schema->field_count];
	return true;
}

static bool parse_field(struct schema *schema, char *line)
{
	struct schema_field *field = &schema->fields[schema->field_count++];

	if (!schema->type_count || !identifier_column(&line, &field->name) ||
	    !number_column(&line, &field->offset, UINT16_MAX) ||
	    !number_column(&line, &field->size, sizeof(uint64_t)) || !field->size)
		return false;
	field->format = format_column(&line);
	field->names = column(&line);
	field->role = column(&line);
	field->description = column(&line);
	return ++schema->types[schema->type_count - 1].field_count <= SCHEMA_MAX_FIELDS;
}

static bool parse_value(struct schema *schema, char *line)
{
	struct schema_value *value = &schema->values[schema->value_count++];

	if (!identifier_column(&line, &value->enumeration) ||
	    !number_column(&line, &value->number, UINT32_MAX))
		return false;
	value->name = column(&line);
	value->description = column(&line);
	value->advice = column(&line);
	return true;
}

static bool parse_lines(struct schema *schema)
{
	for (char *rest = schema->strings, *line; (line = strsep(&rest, "\n"));) {
		const char *keyword = column(&line);

		if ((strcmp(keyword, "type") == 0 && !parse_type(schema, line)) ||
		    (strcmp(keyword, "field") == 0 && !parse_field(schema, line)) ||
		    (strcmp(keyword, "value") == 0 && !parse_value(schema, line)))
			return false;
	}
	return true;
}

struct schema *schema_parse(const char *text, size_t size)
{
	size_t lines = 1;

	for (size_t i = 0; i < size; i++) {
		if (text[i] == '\n')
			lines++;
		else if (text[i] != '\t' && (text[i] < ' ' || text[i] > '~'))
			return NULL;
	}
	struct schema *schema = calloc(1, sizeof(*schema));

	if (!schema)
		return NULL;
	schema->strings = strndup(text, size);
	schema->types = calloc(lines, sizeof(*schema->types));
	schema->fields = calloc(lines, sizeof(*schema->fields));
	schema->values = calloc(lines, sizeof(*schema->values));
	if (schema->strings && schema->types && schema->fields && schema->values &&
	    parse_lines(schema))
		return schema;
	schema_free(schema);
	return NULL;
}

struct schema *schema_of_this_build(void (*describe)(FILE *))
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	describe(out);
	struct schema *schema = fclose(out) ? NULL : schema_parse(text, size);

	free(text);
	return schema;
}

void schema_free(struct schema *schema)
{
	if (!schema)
		return;
	free(schema->strings);
	free(schema->types);
	free(schema->fields);
	free(schema->values);
	free(schema);
}

const struct schema_field *schema_find_field(const struct schema_type *type, const char *name)
{
	for (size_t i = 0; i < type->field_count; i++)
		if (strcmp(type->fields[i].name, name) == 0)
			return &type->fields[i];
	return NULL;
}

const struct schema_value *schema_find_value(const struct schema *schema, const char *enumeration,
					     uint64_t number)
{
	for (size_t i = 0; i < schema->value_count; i++) {
		const struct schema_value *value = &schema->values[i];

		if (value->number == number && strcmp(value->enumeration, enumeration) == 0)
			return value;
	}
	return NULL;
}

uint64_t field_load(const struct schema_field *field, const void *record)
{
	uint64_t number = 0;
	uint64_t sign = BIT(8 * field->size - 1);

	memcpy(&number, (const uint8_t *)record + field->offset, field->size);
	return field->format == FORMAT_SIGNED ? (number ^ sign) - sign : number;
}

void field_store(const struct schema_field *field, void *record, uint64_t number)
{
	memcpy((uint8_t *)record + field->offset, &number, field->size);
}

const char *field_value_name(const struct schema *schema, const struct schema_field *field,
			     uint64_t number)
{
	if (field->format != FORMAT_NAMED)
		return NULL;
	const struct schema_value *value = schema_find_value(schema, field->names, number);

	return value ? value->name : NULL;
}
