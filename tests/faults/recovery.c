/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each recovery counter moves, and what it stands for loses nothing. */
#include "hfi1u/random.h"
#include "scene.h"

#include <string.h>

#define ROUNDS 60
#define BATCH 16

static void write_and_compare(uint32_t length, int filling)
{
	memset(near.region->addr, filling, length);
	end_transfer(&near, IBV_WR_RDMA_WRITE, length);
	assert_memory_equal(near.region->addr, far.region->addr, length);
}

static void survive(size_t counter, const char *faults, uint32_t length)
{
	uint64_t before = lane_total(counter);

	near.path.timeout = 14;
	scene_connect();
	set_faults("%s", faults);
	write_and_compare(length, 1);
	await(lane_total(counter) > before);
	write_and_compare(length, 2);
}

static void a_halted_send_context_is_restarted(void **state UNUSED)
{
	survive(offsetof(struct lane_stats, pio_restarts), "pio-halt,nth=1", 8);
}

static void a_halted_engine_is_restarted(void **state UNUSED)
{
	survive(offsetof(struct lane_stats, sdma_restarts), "sdma-halt,nth=5", 100000);
}

static void a_frozen_adapter_is_restarted(void **state UNUSED)
{
	survive(offsetof(struct lane_stats, freezes), "freeze", 100000);
}

/* There is no timeout, so only the restart can have caused the resending. */
static void what_an_outage_lost_is_resent_at_once(void **state UNUSED)
{
	near.path.timeout = 0;
	scene_connect_for_tid();
	for (int round = 0; round < 4; round++) {
		set_faults("link=down");
		expect_event(&near, IBV_EVENT_PORT_ERR);
		end_post(&near, round & 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			 round & 2 ? MIB : 8, round);
		set_faults("none");
		expect_event(&near, IBV_EVENT_PORT_ACTIVE);
		expect_sent(&near, round, IBV_WC_SUCCESS);
	}
	set_faults("sdma-halt,nth=1");
	write_and_compare(5000, 1);
}

static void the_progress_thread_makes_up_for_a_lost_write_back(void **state UNUSED)
{
	uint64_t before = lane_counter(keepalives_progress);

	scene_connect();
	set_faults("lose-head");
	end_post(&near, IBV_WR_RDMA_WRITE, 5000, 1);
	await(lane_counter(keepalives_progress) > before);
	expect_sent(&near, 1, IBV_WC_SUCCESS);
}

/* Whichever thread holds the lane when the check is due runs it, so this may take a few tries. */
static void a_polling_thread_makes_up_for_lost_write_backs(void **state UNUSED)
{
	uint64_t before = lane_counter(keepalives_polling);

	scene_connect();
	set_faults("lose-head");
	while (lane_counter(keepalives_polling) == before) {
		write_and_compare(5000, 1);
		for (int i = 0; i < 100000; i++)
			assert_false(endpoint_poll(near.endpoint.send_cq, &(struct ibv_wc){ 0 }));
	}
}

static void lost_credits_are_asked_for_again(void **state UNUSED)
{
	uint64_t before = lane_counter(keepalives_polling) + lane_counter(keepalives_progress);

	scene_connect();
	set_faults("lose-credit=70%%,seed=1");
	while (lane_counter(keepalives_polling) + lane_counter(keepalives_progress) == before)
		for (int i = 0; i < 200; i++)
			write_and_compare(256, i);
}

static void reconnect(void)
{
	scene_tear_down(NULL);
	scene_set_up(NULL);
}

/* The end whose memory is being written is destroyed or reset, in the midst of retries. */
static void nothing_touches_the_memory_of_a_destroyed_qp(void **state UNUSED)
{
	static const uint8_t zeroes[SCENE_BYTES];
	uint64_t before = lane_counter(teardowns_ok), random = 1;

	for (int round = 0; round < ROUNDS / 3; round++, reconnect()) {
		bool reads = round & 1;
		struct end *sink = reads ? &near : &far, *source = reads ? &far : &near;

		near.path.timeout = SHORTEST_TIMEOUT;
		scene_connect_for_tid();
		memset(source->region->addr, 0xff, SCENE_BYTES);
		set_faults("drop=2%%,reorder=2%%,delay=200us,seed=%d", round);
		end_post(&near, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			 SCENE_BYTES - (round & 2), 1);
		usleep(random_below(&random, 3000));
		if (round & 4)
			end_destroy_qp(sink);
		else
			end_move_to(sink, IBV_QPS_RESET);
		memset(sink->region->addr, 0, SCENE_BYTES);
		usleep(5000);
		assert_memory_equal(sink->region->addr, zeroes, SCENE_BYTES);
	}
	assert_true(lane_counter(teardowns_ok) > before);
}

/* The watchdog may restart the engine first, so this may take a few tries. */
static void a_qp_behind_a_halted_engine_is_destroyed_by_force(void **state UNUSED)
{
	for (uint64_t before = lane_counter(teardowns_err); lane_counter(teardowns_err) == before;
	     reconnect()) {
		scene_connect();
		set_faults("sdma-halt");
		end_post(&near, IBV_WR_RDMA_WRITE, 5000, 1);
		end_destroy_qp(&near);
	}
}

static void a_flush_is_counted_exactly(void **state UNUSED)
{
	struct lane_stats before = { .flushes_begun = lane_counter(flushes_begun),
				     .flushes_finished = lane_counter(flushes_finished),
				     .requests_fenced = lane_counter(requests_fenced),
				     .flush_completions = lane_counter(flush_completions) };

	scene_connect();
	set_faults("drop");
	for (uint64_t id = 0; id < 3; id++)
		end_post(&near, IBV_WR_RDMA_WRITE, 8, id);
	end_post_receive(&near, 8, 3);
	end_move_to(&near, IBV_QPS_ERR);
	for (uint64_t id = 0; id < 3; id++)
		expect_sent(&near, id, IBV_WC_WR_FLUSH_ERR);
	expect_received(&near, 3, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(lane_counter(flushes_begun) - before.flushes_begun, 1);
	assert_int_equal(lane_counter(flushes_finished) - before.flushes_finished, 1);
	assert_int_equal(lane_counter(requests_fenced) - before.requests_fenced, 3);
	assert_int_equal(lane_counter(flush_completions) - before.flush_completions, 4);
	assert_int_equal(qp_record(near.qpn).flushes, 4);
	expect_text(shell("hfi1u-stats"), "  recovery\n");
	expect_text(shell("hfi1u-stats --why --qp %u", near.qpn), "flushed: 4\nNo QP has failed.");
}

static void a_flush_into_a_full_cq_is_counted_as_failed(void **state UNUSED)
{
	uint64_t before = lane_counter(flushes_failed);

	scene_connect();
	set_faults("drop");
	for (int i = 0; i < ENDPOINT_QUEUE_DEPTH; i++)
		end_post_receive(&near, 8, i);
	assert_int_equal(ibv_resize_cq(near.endpoint.receive_cq, 4), 0);
	end_move_to(&near, IBV_QPS_ERR);
	expect_event(&near, IBV_EVENT_CQ_ERR);
	assert_int_equal(lane_counter(flushes_failed), before + 1);
}

static void an_error_that_races_completions_ends_each_request_once(void **state UNUSED)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	static const uint32_t lengths[] = { 8, 5000, 256 * KIB };
	uint64_t random = 1, flushed = 0, succeeded = 0;

	for (int round = 0; round < ROUNDS; round++) {
		uint32_t early = random_below(&random, BATCH);
		bool failed = false;

		scene_connect_for_tid();
		for (uint64_t id = 0; id < BATCH; id++)
			end_post(&near, opcodes[random_below(&random, 2)],
				 lengths[random_below(&random, 3)], id);
		for (uint64_t id = 0; id < BATCH; id++) {
			if (id == early)
				end_move_to(&near, IBV_QPS_ERR);
			struct ibv_wc completion = endpoint_await(near.endpoint.send_cq);

			failed |= completion.status != IBV_WC_SUCCESS;
			assert_int_equal(completion.wr_id, id);
			assert_int_equal(completion.status, failed ? IBV_WC_WR_FLUSH_ERR : 0);
			++*(failed ? &flushed : &succeeded);
		}
		usleep(500);
		assert_false(endpoint_poll(near.endpoint.send_cq, &(struct ibv_wc){ 0 }));
		reconnect();
	}
	assert_true(flushed && succeeded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scene_test(a_halted_send_context_is_restarted),
		scene_test(a_halted_engine_is_restarted),
		scene_test(a_frozen_adapter_is_restarted),
		scene_test(what_an_outage_lost_is_resent_at_once),
		scene_test(the_progress_thread_makes_up_for_a_lost_write_back),
		scene_test(a_polling_thread_makes_up_for_lost_write_backs),
		scene_test(lost_credits_are_asked_for_again),
		scene_test(nothing_touches_the_memory_of_a_destroyed_qp),
		scene_test(a_qp_behind_a_halted_engine_is_destroyed_by_force),
		scene_test(a_flush_is_counted_exactly),
		scene_test(a_flush_into_a_full_cq_is_counted_as_failed),
		scene_test(an_error_that_races_completions_ends_each_request_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
