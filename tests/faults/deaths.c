/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: deaths ROUNDS
 * Processes are killed and stopped at random moments, and so is the daemon. The rest carry on.
 */
#include "hfi1u/random.h"
#include "scene.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define DEPTH 4

static unsigned long rounds;
static uint64_t random_state = 1;

static void post_any(struct end *end, uint64_t id)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	static const uint32_t lengths[] = { 8, 300, 70000, 512 * KIB };

	end_post(end, opcodes[random_below(&random_state, ARRAY_SIZE(opcodes))],
		 lengths[random_below(&random_state, ARRAY_SIZE(lengths))], id);
}

/* Returns the status of the first request that fails. @victim is killed after @messages. */
static enum ibv_wc_status stream(struct end *end, pid_t victim, uint64_t messages)
{
	for (uint64_t id = 0;; id++) {
		post_any(end, id);
		if (id < DEPTH)
			continue;
		struct ibv_wc completion = endpoint_await(end->endpoint.send_cq);

		assert_int_equal(completion.wr_id, id - DEPTH);
		if (completion.status)
			return completion.status;
		if (victim && id == DEPTH + messages)
			kill(victim, SIGKILL);
	}
}

static void stream_for_ever(struct end *end)
{
	stream(end, 0, 0);
}

static void reopen_for_ever(struct end *end UNUSED)
{
	for (;;) {
		struct end one, other;

		end_open(&one, NEAR_PSN);
		end_open(&other, FAR_PSN);
		end_close(&one);
		end_close(&other);
	}
}

static bool only_we_are_left(void)
{
	const char *status = shell("hfi1u-ctl status");

	return strstr(status, "clients 1,") && strstr(status, "leased SDMA engines 0");
}

/* The victim is only a target, or also an initiator, or is making and unmaking objects. */
static void the_survivor_gets_an_error_and_nothing_is_left_behind(void **state UNUSED)
{
	void (*const works[])(struct end *) = { NULL, stream_for_ever, stream_for_ever,
						reopen_for_ever };

	scene_connect();
	for (unsigned long round = 0; round < rounds; round++) {
		struct end survivor;

		end_open(&survivor, NEAR_PSN);
		survivor.path = near.path;
		end_make_impatient(&survivor);
		pid_t victim = peer_start(&survivor, works[round % ARRAY_SIZE(works)]);

		assert_int_equal(stream(&survivor, victim, random_below(&random_state, 40)),
				 IBV_WC_RETRY_EXC_ERR);
		peer_kill(victim);
		end_close(&survivor);
		end_transfer(&near, IBV_WR_RDMA_WRITE, 100000);
	}
	await(only_we_are_left());
}

static void a_stopped_process_holds_up_nobody_else_and_resumes(void **state UNUSED)
{
	struct end patient;

	scene_connect();
	end_open(&patient, NEAR_PSN);
	patient.path = near.path;
	patient.path.timeout = 16;
	pid_t sleeper = peer_start(&patient, stream_for_ever);

	for (unsigned long round = 0; round < rounds; round++) {
		usleep(random_below(&random_state, 1000));
		kill(sleeper, SIGSTOP);
		waitpid(sleeper, NULL, WUNTRACED);
		end_post(&patient, IBV_WR_RDMA_WRITE, MIB, round);
		memset(near.region->addr, (int)round, MIB);
		end_transfer(&near, IBV_WR_RDMA_WRITE, MIB);
		assert_memory_equal(near.region->addr, far.region->addr, MIB);
		kill(sleeper, SIGCONT);
		expect_sent(&patient, round, IBV_WC_SUCCESS);
	}
	peer_kill(sleeper);
	end_close(&patient);
}

static void the_daemons_death_is_fatal_and_the_next_run_works(void **state UNUSED)
{
	struct ibv_send_wr request = end_request(&near, IBV_WR_SEND, 8, 3), *refused;

	scene_connect();
	end_post_receive(&near, 8, 1);
	end_post(&near, IBV_WR_SEND, 100000, 2);
	kill(atoi(shell("hfi1u-ctl status | sed -n 's/^daemon: pid //p'")), SIGKILL);
	expect_event(&near, IBV_EVENT_DEVICE_FATAL);
	expect_received(&near, 1, IBV_WC_WR_FLUSH_ERR);
	expect_sent(&near, 2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_post_send(near.endpoint.qp, &request, &refused), EIO);
	expect_text(shell("hfi1u-stats --why --qp %u", near.qpn), "daemon went away");
	end_close(&near);
	end_close(&far);

	scene_set_up(NULL);
	scene_connect_for_tid();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		scene_test(the_survivor_gets_an_error_and_nothing_is_left_behind),
		scene_test(a_stopped_process_holds_up_nobody_else_and_resumes),
		scene_test(the_daemons_death_is_fatal_and_the_next_run_works),
	};

	rounds = argc > 1 ? strtoul(argv[1], NULL, 0) : 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
