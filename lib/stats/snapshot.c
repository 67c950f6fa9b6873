/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "stats/snapshot.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SLOT_SIZE (16 * KIB)
#define BATCH_SIZE (256 * KIB)
#define COPY_TRIES 100
/* Stands for a value that the writer's build has a name for and this one has not. */
#define UNKNOWN_VALUE UINT8_MAX

struct file_reader {
	struct stats_snapshot *snapshot;
	const struct record_source *source;
	struct stats_header header;
	/* The file's own description of each of our types and fields, where it has one. */
	const struct schema_type *types[STATS_KINDS];
	const struct schema_field *fields[STATS_KINDS][SCHEMA_MAX_FIELDS];
	uint8_t batch[BATCH_SIZE];
};

static void match_types(struct file_reader *reader)
{
	const struct schema *schema = reader->source->schema;
	size_t room = reader->header.slot_size - sizeof(struct stats_trailer);

	for (int kind = 0; kind < STATS_KINDS; kind++) {
		const struct schema_type *ours = &stats_types[kind], *theirs = NULL;

		for (size_t i = 0; i < schema->type_count && !theirs; i++)
			if (strcmp(schema->types[i].name, ours->name) == 0)
				theirs = &schema->types[i];
		reader->types[kind] = theirs;
		for (size_t i = 0; theirs && i < ours->field_count; i++) {
			const struct schema_field *field =
				schema_find_field(theirs, ours->fields[i].name);

			reader->fields[kind][i] =
				field && field->offset + field->size <= room ? field : NULL;
		}
	}
}

/* Builds may number an enumeration differently, so a value is carried over by its name. */
static uint64_t renumber(const struct schema *ours, const char *enumeration, const char *name)
{
	for (size_t i = 0; i < ours->value_count; i++)
		if (strcmp(ours->values[i].enumeration, enumeration) == 0 &&
		    strcmp(ours->values[i].name, name) == 0)
			return ours->values[i].number;
	return UNKNOWN_VALUE;
}

static void translate(const struct file_reader *reader, enum stats_kind kind, const uint8_t *slot,
		      void *record)
{
	for (size_t i = 0; i < stats_types[kind].field_count; i++) {
		const struct schema_field *ours = &stats_types[kind].fields[i];
		const struct schema_field *theirs = reader->fields[kind][i];

		if (!theirs)
			continue;
		uint64_t number = field_load(theirs, slot);
		const char *name = field_value_name(reader->source->schema, theirs, number);

		field_store(ours, record,
			    name ? renumber(reader->snapshot->schema, ours->names, name) : number);
	}
}

static struct stats_record *new_record(struct stats_snapshot *snapshot)
{
	if (snapshot->count == snapshot->capacity) {
		size_t capacity = 2 * snapshot->capacity ?: 64;
		struct stats_record *grown =
			reallocarray(snapshot->records, capacity, sizeof(*grown));

		if (!grown)
			return NULL;
		snapshot->records = grown;
		snapshot->capacity = capacity;
	}
	return &snapshot->records[snapshot->count++];
}

/* A slot of a kind or in a life that this build does not know is passed over. */
static bool add_slot(struct file_reader *reader, const uint8_t *slot)
{
	const struct schema *schema = reader->source->schema;
	struct stats_trailer trailer;

	memcpy(&trailer, slot + reader->header.slot_size - sizeof(trailer), sizeof(trailer));
	if (trailer.life == STATS_UNUSED || trailer.life > STATS_TOTALS ||
	    trailer.kind >= schema->type_count)
		return true;
	for (int kind = 0; kind < STATS_KINDS; kind++) {
		if (reader->types[kind] != &schema->types[trailer.kind])
			continue;
		struct stats_record *record = new_record(reader->snapshot);

		if (!record)
			return false;
		*record = (struct stats_record){ reader->source, { .trailer = trailer } };
		record->slot.trailer.kind = kind;
		translate(reader, kind, slot, record->slot.bytes);
	}
	return true;
}

/* Returns what is wrong, or NULL. */
static const char *copy_slots(struct file_reader *reader)
{
	const struct stats_header *header = &reader->header;
	uint64_t offset = header->common.body_offset;

	for (uint64_t left = header->slot_count; left;) {
		size_t wanted = MIN(left, BATCH_SIZE / header->slot_size) * header->slot_size;
		size_t copied = record_source_read(reader->source, offset, reader->batch, wanted);

		for (size_t at = 0; at + header->slot_size <= copied; at += header->slot_size)
			if (!add_slot(reader, reader->batch + at))
				return "out of memory";
		if (copied < wanted)
			return "the file is cut short; some records are missing";
		offset += wanted;
		left -= wanted / header->slot_size;
	}
	return NULL;
}

/* Copies again if counts moved between slots meanwhile, or they might be seen twice or never. */
static const char *copy_file(struct file_reader *reader)
{
	struct stats_header *header = &reader->header, after = { 0 };
	size_t first = reader->snapshot->count;

	for (int tries = 1;; tries++) {
		if (record_source_read(reader->source, 0, header, sizeof(*header)) !=
		    sizeof(*header))
			return "the file is cut short; its records are missing";
		if (header->slot_size < sizeof(struct stats_trailer) ||
		    header->slot_size > MAX_SLOT_SIZE || header->slot_size % 8)
			return "its header is damaged; its records are left out";
		match_types(reader);
		const char *problem = copy_slots(reader);

		record_source_read(reader->source, 0, &after, sizeof(after));
		if (!reader->source->alive || tries == COPY_TRIES ||
		    (after.moves == header->moves && after.moves % 2 == 0))
			return problem;
		reader->snapshot->count = first;
	}
}

bool stats_snapshot_take(struct stats_snapshot *snapshot, struct record_set *set)
{
	struct file_reader *reader = malloc(sizeof(*reader));

	*snapshot = (struct stats_snapshot){ 0 };
	if (!reader)
		return false;
	snapshot->schema = schema_of_this_build(stats_describe);
	for (size_t i = 0; snapshot->schema && i < set->count; i++) {
		reader->snapshot = snapshot;
		reader->source = set->sources[i];
		const char *problem = copy_file(reader);

		if (problem)
			record_set_problem(set, reader->source->path, problem);
	}
	free(reader);
	return snapshot->schema;
}

void stats_snapshot_free(struct stats_snapshot *snapshot)
{
	schema_free(snapshot->schema);
	free(snapshot->records);
}

const char *stats_record_life(const struct stats_record *record)
{
	if (record->slot.trailer.life == STATS_TOTALS)
		return "totals";
	if (record->slot.trailer.life == STATS_DESTROYED)
		return "destroyed";
	return record->source->alive ? "live" : "ended";
}

const char *stats_value_name(const struct stats_snapshot *snapshot, const char *enumeration,
			     uint64_t number)
{
	const struct schema_value *value = schema_find_value(snapshot->schema, enumeration, number);

	return value ? value->name : "?";
}
