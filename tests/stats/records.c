/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stats records as a reader finds them, while their process makes and destroys QPs. */
#include "directory.h"
#include "stats/snapshot.h"

#include <sys/stat.h>

#define MANY 50000
#define MESSAGES_EACH 3

struct totals {
	size_t records;
	size_t failed;
	uint64_t messages;
	off_t file_bytes;
};

static struct totals read_totals(void)
{
	struct record_set set = { .format = STATS_FORMAT };
	struct stats_snapshot snapshot;
	struct totals totals = { 0 };
	struct stat status;

	record_set_add_directory(&set, directory, 0);
	assert_true(stats_snapshot_take(&snapshot, &set));
	assert_int_equal(set.problems, 0);
	stats_for_each(record, &snapshot, STATS_QP) {
		totals.records++;
		totals.messages += record->slot.qp.messages_sent;
		totals.failed += record->slot.qp.failure_cause == CAUSE_LOCAL_KEY &&
				 record->slot.qp.failure_value0 == 9;
	}
	assert_return_code(stat(set.sources[0]->path, &status), errno);
	totals.file_bytes = status.st_size;
	stats_snapshot_free(&snapshot);
	record_set_close(&set);
	return totals;
}

static void churn(void)
{
	for (uint32_t qpn = 2; qpn < MANY + 2; qpn++) {
		struct qp_stats *qp = stats_add_qp(0, 1, qpn);

		qp->messages_sent = MESSAGES_EACH;
		if (qpn == 2) {
			stats_qp_failed(qp,
					&(struct qp_failure){ CAUSE_LOCAL_KEY, .values = { 9 } });
			stats_qp_failed(qp, &(struct qp_failure){ .cause = CAUSE_CQ_OVERRUN });
		}
		stats_remove_qp(qp);
	}
}

static void destroyed_qps_keep_their_counts_in_bounded_space(void **state UNUSED)
{
	writer_finish(writer_start("", churn));
	struct totals totals = read_totals();

	assert_int_equal(totals.messages, MANY * MESSAGES_EACH);
	assert_in_range(totals.file_bytes, 1, MIB);
}

static void a_first_failure_outlasts_later_ones_and_many_other_qps(void **state UNUSED)
{
	writer_finish(writer_start("", churn));
	assert_int_equal(read_totals().failed, 1);
}

static void make_many(void)
{
	for (uint32_t qpn = 2; qpn < MANY + 2; qpn++)
		stats_add_qp(0, 1, qpn)->messages_sent = MESSAGES_EACH;
	writer_pause();
}

static void every_qp_of_a_killed_process_is_there(void **state UNUSED)
{
	pid_t writer = writer_start("", make_many);

	writer_await_pause(writer);
	writer_kill(writer);
	struct totals totals = read_totals();

	assert_int_equal(totals.records, MANY);
	assert_int_equal(totals.messages, MANY * MESSAGES_EACH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_directory(destroyed_qps_keep_their_counts_in_bounded_space),
		test_in_directory(a_first_failure_outlasts_later_ones_and_many_other_qps),
		test_in_directory(every_qp_of_a_killed_process_is_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
