/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The records of ended processes stay within their limits, and those of live ones stay. */
#include "trace/retention.h"
#include "directory.h"
#include "trace/format.h"
#include "trace/record_set.h"

#include <fcntl.h>
#include <unistd.h>

#define WRITERS 6
#define FILES_EACH 2

static pid_t ended[WRITERS], live;

static void do_nothing(void)
{
}

static int start_writers(void **state)
{
	directory_make(state);
	live = writer_start("", writer_pause);
	writer_await_pause(live);
	for (int i = 0; i < WRITERS; i++)
		writer_finish(ended[i] = writer_start("", do_nothing));
	return 0;
}

static int end_writers(void **state)
{
	writer_kill(live);
	return directory_remove(state);
}

/* Zero if the trace is gone, or else one more than the time noted in it. */
static uint64_t end_noted(pid_t writer)
{
	struct record_set set = { .format = TRACE_FORMAT };

	record_set_add_directory(&set, directory, writer);
	uint64_t noted = set.count ? set.sources[0]->header.ended + 1 : 0;

	record_set_close(&set);
	return noted;
}

static void expect_kept(struct retention limits, int newest)
{
	records_tidy(directory, &limits);
	for (int i = 0; i < WRITERS; i++)
		assert_int_equal(end_noted(ended[i]) > 1, i >= WRITERS - newest);
	assert_int_equal(end_noted(live), 1);
}

static void the_defaults_keep_a_few_small_runs(void **state UNUSED)
{
	expect_kept(RETENTION_DEFAULT, WRITERS);
}

static void the_oldest_go_when_there_are_too_many(void **state UNUSED)
{
	expect_kept((struct retention){ 1000 * SECOND, GIB, 2 * FILES_EACH, 0 }, 2);
}

static void the_newest_stay_whatever_their_size(void **state UNUSED)
{
	expect_kept((struct retention){ 1000 * SECOND, 1, 1000, FILES_EACH }, 1);
}

static void age_counts_from_when_the_end_was_noticed(void **state UNUSED)
{
	expect_kept(RETENTION_DEFAULT, WRITERS);
	expect_kept((struct retention){ 1, GIB, 1000, 1000 }, 0);
}

static void other_files_are_left_alone(void **state UNUSED)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/saved.trace", directory);
	close(creat(path, 0600));
	expect_kept((struct retention){ 0 }, 0);
	assert_return_code(access(path, F_OK), errno);
}

#define test(name) cmocka_unit_test_setup_teardown(name, start_writers, end_writers)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test(the_defaults_keep_a_few_small_runs),
		test(the_oldest_go_when_there_are_too_many),
		test(the_newest_stay_whatever_their_size),
		test(age_counts_from_when_the_end_was_noticed),
		test(other_files_are_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
