/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tracer's promises, checked through its files as a reader finds them. */
#include "directory.h"
#include "numbered.h"
#include "trace/format.h"
#include "trace/reader.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define FEW 1000
#define MANY 100000
#define KILLS 100

struct tally {
	uint64_t seen;
	uint64_t lost;
	uint64_t others; /* events that are not numbered */
	uint64_t next[THREADS];
	uint64_t gaps; /* numbers that were skipped */
	uint64_t last_time;
};

static void count_number(struct tally *tally, uint64_t writer, uint64_t number)
{
	assert_in_range(writer, 0, THREADS - 1);
	assert_true(number >= tally->next[writer]);
	tally->gaps += number - tally->next[writer];
	tally->next[writer] = number + 1;
	tally->seen++;
}

static void check_event(struct tally *tally, const struct trace_event *event)
{
	const struct trace_value *values = event->values;

	assert_true(event->time >= tally->last_time);
	tally->last_time = event->time;
	if (event->type == &trace_events_lost) {
		tally->lost += values[0].number;
	} else if (strcmp(event->type->name, "hfi1_mmu_rb_search") == 0) {
		assert_int_equal(values[1].number, ~values[0].number);
		count_number(tally, values[2].number, values[0].number);
	} else if (strcmp(event->type->name, "input_payload") == 0) {
		uint8_t payload[NUMBERED_MAX_BYTES];
		uint64_t number;

		memcpy(&number, values[1].contents, sizeof(number));
		assert_int_equal(values[1].number, numbered_payload(number, payload));
		assert_memory_equal(values[1].contents, payload, values[1].number);
		count_number(tally, values[0].number, number);
	} else {
		tally->others++;
	}
}

/* Follows the files for @refreshes more rounds, as `dump --follow` does. */
static struct tally read_events(pid_t writer, unsigned int refreshes)
{
	struct record_set set = { .format = TRACE_FORMAT };
	struct tally tally = { 0 };

	record_set_add_directory(&set, directory, writer);
	struct trace_reader *reader = trace_reader_open(&set, &(struct trace_selection){ 0 });

	do {
		for (const struct trace_event *event; (event = trace_reader_next(reader));)
			check_event(&tally, event);
		trace_reader_refresh(reader);
	} while (refreshes--);
	assert_int_equal(set.problems, 0);
	trace_reader_close(reader);
	record_set_close(&set);
	return tally;
}

static struct tally run(const char *globs, void (*work)(void))
{
	writer_finish(writer_start(globs, work));
	return read_events(0, 0);
}

static void emit(uint32_t writer, uint64_t count)
{
	for (uint64_t number = 0; number < count; number++)
		numbered_emit(writer, number);
}

static void emit_few(void)
{
	emit(0, FEW);
}

static void emit_many(void)
{
	trace(qp_destroy, 5);
	emit(0, MANY);
}

static void *emit_in_thread(void *writer)
{
	emit((uintptr_t)writer, FEW);
	return NULL;
}

static void emit_in_threads(void)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, emit_in_thread, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void threads_lose_nothing_and_merge_by_time(void **state UNUSED)
{
	uint64_t before = record_time_now();
	struct tally tally = run(NUMBERED_EVENTS, emit_in_threads);

	assert_int_equal(tally.seen, THREADS * FEW);
	assert_int_equal(tally.lost + tally.gaps, 0);
	assert_in_range(tally.last_time, before, record_time_now());
}

static void overwriting_keeps_the_newest_and_counts_the_rest(void **state UNUSED)
{
	setenv("HFI1U_TRACE_SIZE", "64K", true);
	struct tally tally = run(NUMBERED_EVENTS, emit_many);

	assert_in_range(tally.seen, 100, MANY / 10);
	assert_int_equal(tally.seen + tally.lost, MANY);
	assert_int_equal(tally.next[0], MANY);
	assert_int_equal(tally.others, 1); /* the flight recorder's, which came first of all */
}

static void discarding_keeps_the_oldest_and_counts_the_rest(void **state UNUSED)
{
	setenv("HFI1U_TRACE_SIZE", "64kib", true);
	setenv("HFI1U_TRACE_MODE", "Discard", true);
	struct tally tally = run(NUMBERED_EVENTS, emit_many);

	assert_in_range(tally.seen, 100, MANY / 10);
	assert_int_equal(tally.seen + tally.lost, MANY);
	assert_int_equal(tally.gaps, 0);
}

static void emit_with_little_disk(void)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 256 * KIB, 256 * KIB });
	emit(0, MANY);
	trace(qp_destroy, 5);
}

static void a_full_disk_loses_events_and_counts_them(void **state UNUSED)
{
	struct tally tally = run(NUMBERED_EVENTS, emit_with_little_disk);

	assert_in_range(tally.seen, 100, MANY / 10);
	assert_int_equal(tally.seen + tally.others + tally.lost, MANY + 1);
}

static void exit_if_evaluated(void)
{
	trace(hfi1_mmu_rb_search, (_exit(EXIT_FAILURE), 0), 0, 0);
}

static void a_disabled_event_evaluates_no_argument(void **state UNUSED)
{
	assert_int_equal(run("hfi1_mmu_rb_insert", exit_if_evaluated).seen, 0);
}

static void no_glob_records_payload(void **state UNUSED)
{
	assert_int_equal(run("*,input_p*", emit_few).seen, FEW * 2 / 3);
}

static void emit_around_a_fork(void)
{
	pid_t child;

	numbered_emit(0, 0);
	if (!(child = fork())) {
		emit(1, FEW);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, NULL, 0);
	numbered_emit(0, 1);
}

static void a_forked_child_keeps_out_of_its_parents_rings(void **state UNUSED)
{
	struct tally tally = run(NUMBERED_EVENTS, emit_around_a_fork);

	assert_int_equal(tally.seen, 2);
	assert_int_equal(tally.next[0], 2);
}

static void emit_for_ever(void)
{
	numbered_emit(0, 0);
	writer_pause();
	for (uint64_t number = 1;; number++)
		numbered_emit(0, number);
}

static pid_t start_endless_writer(void)
{
	setenv("HFI1U_TRACE_SIZE", "64K", true);
	pid_t writer = writer_start(NUMBERED_EVENTS, emit_for_ever);

	writer_await_pause(writer);
	writer_resume(writer);
	return writer;
}

static void a_killed_writer_leaves_no_torn_record(void **state UNUSED)
{
	uint64_t random = 1, lost = 0;

	for (int round = 0; round < KILLS; round++) {
		pid_t writer = start_endless_writer();

		usleep(random_below(&random, 2000));
		writer_kill(writer);
		struct tally tally = read_events(writer, 0);

		assert_int_not_equal(tally.seen, 0);
		assert_int_equal(tally.lost, tally.gaps);
		lost += tally.lost;
	}
	assert_int_not_equal(lost, 0);
}

static void a_reader_that_is_lapped_sees_no_torn_record(void **state UNUSED)
{
	pid_t writer = start_endless_writer();
	uint64_t lost = 0;

	while (lost < 10 * MANY) {
		struct tally tally = read_events(writer, 100);

		/* A loss may be reported before the event that shows its gap. */
		assert_true(tally.lost >= tally.gaps);
		lost += tally.lost;
	}
	writer_kill(writer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(threads_lose_nothing_and_merge_by_time),
		test_in_directory(overwriting_keeps_the_newest_and_counts_the_rest),
		test_in_directory(discarding_keeps_the_oldest_and_counts_the_rest),
		test_in_directory(a_full_disk_loses_events_and_counts_them),
		test_in_directory(a_disabled_event_evaluates_no_argument),
		test_in_directory(no_glob_records_payload),
		test_in_directory(a_forked_child_keeps_out_of_its_parents_rings),
		test_in_directory(a_killed_writer_leaves_no_torn_record),
		test_in_directory(a_reader_that_is_lapped_sees_no_torn_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
