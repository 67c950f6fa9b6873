/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Merges the rings of many files by time, and takes their records apart. */
#include "trace/reader.h"

#include "cursor.h"
#include "hfi1u/clock.h"
#include "timeline.h"

#include <stdlib.h>
#include <string.h>

/* A file that the shared timeline misplaces by more has seen a suspend or a clock step. */
#define CLOCK_TOLERANCE SECOND

struct input {
	struct input *next;
	const struct record_source *source;
	struct trace_header header;
	bool wanted;
	bool complained;
	uint64_t ring_count; /* opened so far; UINT64_MAX once one could not be */
	uint64_t next_ring_offset;
	uint64_t lost; /* of the header's count, already reported */
	struct timeline own, timeline;
};

struct stream {
	struct stream *next;
	struct input *input;
	struct cursor cursor;
	uint64_t time; /* of the cursor's current item */
};

struct trace_reader {
	struct record_set *set;
	struct trace_selection selection;
	size_t input_count;
	struct input *inputs;
	struct input *next_to_report; /* for events that had no ring */
	size_t stream_count;
	struct stream *streams;
	struct stream **heap; /* those with an item, the earliest on top */
	size_t heap_size;
	bool top_was_returned;
	struct trace_event event;
};

static const struct schema_field lost_fields[] = {
	{ "count", FORMAT_UNSIGNED, "", "", "", 0, sizeof(uint64_t) },
};

const struct schema_type trace_events_lost = {
	"events_lost", "always", "Events were overwritten or discarded here", lost_fields, 1,
};

static void add_streams(struct trace_reader *reader, struct input *input)
{
	while (input->ring_count < input->header.ring_count) {
		struct stream *stream = malloc(sizeof(*stream));

		if (!stream || !cursor_open(&stream->cursor, reader->set, input->source,
					    input->next_ring_offset)) {
			free(stream);
			input->ring_count = UINT64_MAX;
			return;
		}
		stream->input = input;
		stream->next = reader->streams;
		reader->streams = stream;
		reader->stream_count++;
		input->ring_count++;
		input->next_ring_offset += cursor_ring_size(&stream->cursor);
	}
}

static void add_inputs(struct trace_reader *reader)
{
	const struct trace_selection *selection = &reader->selection;

	while (reader->input_count < reader->set->count) {
		const struct record_source *source = reader->set->sources[reader->input_count++];
		struct input *input = calloc(1, sizeof(*input));

		if (!input) {
			record_set_problem(reader->set, source->path, "out of memory");
			continue;
		}
		input->source = source;
		input->wanted = !selection->wants_source ||
				selection->wants_source(source, selection->context);
		input->next_ring_offset = source->header.body_offset;
		input->next = reader->inputs;
		reader->inputs = input;
	}
}

static void add_anchor(struct input *input, struct trace_anchor anchor)
{
	const struct trace_header *header = &input->header;
	uint64_t elapsed = anchor.nanoseconds - header->opened.nanoseconds;

	if (anchor.ticks >= header->opened.ticks)
		timeline_add(&input->own, (struct timeline_point){
						  anchor.ticks, header->common.started + elapsed });
}

static bool same_boot(const struct input *one, const struct input *other)
{
	return one->header.boot_id[0] &&
	       !memcmp(one->header.boot_id, other->header.boot_id, sizeof(one->header.boot_id));
}

static void choose_timeline(struct trace_reader *reader, struct input *input)
{
	struct timeline shared = input->own;

	for (const struct input *other = reader->inputs; other; other = other->next) {
		if (same_boot(input, other)) {
			timeline_add(&shared, other->own.first);
			timeline_add(&shared, other->own.last);
		}
	}
	uint64_t error = timeline_time(&shared, input->own.first.ticks) - input->own.first.time;

	input->timeline = MIN(error, -error) <= CLOCK_TOLERANCE ? shared : input->own;
}

static bool advance(struct stream *stream)
{
	if (!cursor_advance(&stream->cursor))
		return false;
	stream->time = timeline_time(&stream->input->timeline,
				     stream->cursor.ticks ?: stream->input->header.opened.ticks);
	return true;
}

static void sift_down(struct trace_reader *reader, size_t index)
{
	struct stream **heap = reader->heap;

	for (size_t child; (child = 2 * index + 1) < reader->heap_size; index = child) {
		if (child + 1 < reader->heap_size && heap[child + 1]->time < heap[child]->time)
			child++;
		if (heap[index]->time <= heap[child]->time)
			return;
		struct stream *lower = heap[index];

		heap[index] = heap[child];
		heap[child] = lower;
	}
}

static void build_heap(struct trace_reader *reader)
{
	free(reader->heap);
	reader->heap = calloc(reader->stream_count + 1, sizeof(void *));
	reader->heap_size = 0;
	reader->top_was_returned = false;
	for (struct stream *stream = reader->streams; stream && reader->heap;
	     stream = stream->next) {
		bool wanted = !reader->selection.flight_recorder_only ||
			      stream->cursor.ring.kind == RING_FLIGHT_RECORDER;

		if (wanted && stream->input->wanted && advance(stream))
			reader->heap[reader->heap_size++] = stream;
	}
	for (size_t index = reader->heap_size / 2; index-- > 0;)
		sift_down(reader, index);
}

void trace_reader_refresh(struct trace_reader *reader)
{
	add_inputs(reader);
	for (struct input *input = reader->inputs; input; input = input->next) {
		record_source_read(input->source, 0, &input->header, sizeof(input->header));
		add_anchor(input, input->header.opened);
		add_streams(reader, input);
	}
	for (struct stream *stream = reader->streams; stream; stream = stream->next) {
		cursor_refresh(&stream->cursor);
		add_anchor(stream->input, cursor_anchor(&stream->cursor));
	}
	for (struct input *input = reader->inputs; input; input = input->next)
		choose_timeline(reader, input);
	build_heap(reader);
	reader->next_to_report = reader->inputs;
}

struct trace_reader *trace_reader_open(struct record_set *set,
				       const struct trace_selection *selection)
{
	struct trace_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->set = set;
	reader->selection = *selection;
	trace_reader_refresh(reader);
	return reader;
}

static bool take_apart(struct trace_event *event, const struct trace_record *record)
{
	const struct schema *schema = event->source->schema;
	const uint8_t *payload = (const uint8_t *)(record + 1);
	size_t size = record->size - sizeof(*record), used = 0;

	if (record->event >= schema->type_count)
		return false;
	const struct schema_type *type = event->type = &schema->types[record->event];

	for (size_t i = 0; i < type->field_count; i++) {
		used = MAX(used, type->fields[i].offset + type->fields[i].size);
		if (used > size)
			return false;
		event->values[i].number = field_load(&type->fields[i], payload);
	}
	for (size_t i = 0; i < type->field_count; i++) {
		if (!field_has_contents(&type->fields[i]))
			continue;
		if (event->values[i].number > size - used)
			return false;
		event->values[i].contents = payload + used;
		used += event->values[i].number;
	}
	return true;
}

static const struct trace_event *as_lost(struct trace_event *event, uint64_t count)
{
	event->type = &trace_events_lost;
	event->values[0].number = count;
	return event;
}

/* Events of threads that had no ring have no time either, so they come last. */
static const struct trace_event *next_ringless_loss(struct trace_reader *reader)
{
	for (struct input *input; (input = reader->next_to_report);) {
		uint64_t count = input->header.lost - input->lost;

		reader->next_to_report = input->next;
		if (!count || !input->wanted)
			continue;
		input->lost += count;
		reader->event.source = input->source;
		reader->event.time = MAX(reader->event.time, input->header.common.started);
		reader->event.thread = 0;
		return as_lost(&reader->event, count);
	}
	return NULL;
}

const struct trace_event *trace_reader_next(struct trace_reader *reader)
{
	struct trace_event *event = &reader->event;

	while (reader->heap_size) {
		struct stream *top = reader->heap[0];

		reader->top_was_returned = !reader->top_was_returned;
		if (!reader->top_was_returned) {
			if (!advance(top))
				reader->heap[0] = reader->heap[--reader->heap_size];
			sift_down(reader, 0);
			continue;
		}
		event->source = top->input->source;
		/* A thread that changes processor can see the counter step back a little. */
		event->time = MAX(event->time, top->time);
		event->thread = top->cursor.thread;
		if (top->cursor.lost)
			return as_lost(event, top->cursor.lost);
		if (take_apart(event, top->cursor.record))
			return event;
		if (!top->input->complained)
			record_set_problem(reader->set, event->source->path,
					   "some records do not fit the schema, and are left out");
		top->input->complained = true;
	}
	return next_ringless_loss(reader);
}

void trace_reader_close(struct trace_reader *reader)
{
	for (struct stream *stream; (stream = reader->streams); free(stream)) {
		reader->streams = stream->next;
		cursor_close(&stream->cursor);
	}
	for (struct input *input; (input = reader->inputs); free(input))
		reader->inputs = input->next;
	free(reader->heap);
	free(reader);
}

const struct trace_value *trace_event_value(const struct trace_event *event, const char *name)
{
	const struct schema_field *field = schema_find_field(event->type, name);

	return field ? &event->values[field - event->type->fields] : NULL;
}
