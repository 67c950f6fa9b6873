/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Mistakes that all look alike to a program are told apart by what hfi1u says of them. */
#include "scene.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ID 0x1234

static const char *why(uint32_t qpn)
{
	return shell("hfi1u-stats --why --qp %u", qpn);
}

static const char *send_unanswered(void)
{
	end_post(&near, IBV_WR_RDMA_WRITE, 8, ID);
	expect_sent(&near, ID, IBV_WC_RETRY_EXC_ERR);

	const char *explanation = why(near.qpn);

	expect_text(explanation, "with RETRY_EXC_ERR (status 12), wr_id 0x%x\n", ID);
	return explanation;
}

static int set_up_impatient(void **state)
{
	scene_set_up(state);
	end_make_impatient(&near);
	return 0;
}

static void a_wrong_lid_is_named_with_the_right_one(void **state UNUSED)
{
	near.path.ah_attr.dlid = 9;
	scene_connect();
	expect_text(send_unanswered(),
		    "wrong LID: this QP sends to LID 9, but QP 0x%x, which is "
		    "connected to it, is at LID 1",
		    far.qpn);
}

static void a_lid_that_nobody_has_is_named(void **state UNUSED)
{
	near.path.ah_attr.dlid = 9;
	end_connect(&near);
	expect_text(send_unanswered(), "no port in this fabric directory has LID 9");
}

static void a_wrong_qpn_is_named_with_the_right_one(void **state UNUSED)
{
	near.path.dest_qp_num += 0x400000;
	scene_connect();
	expect_text(send_unanswered(),
		    "wrong QPN: this QP sends to QP 0x%x, but the one that is "
		    "connected to it is 0x%x",
		    near.path.dest_qp_num, far.qpn);
}

/* By the time that anyone asks, it may well be. */
static void a_peer_that_was_not_ready_is_named(void **state UNUSED)
{
	end_connect(&near);
	endpoint_advance(&far.endpoint, far.path, IBV_QPS_INIT);
	expect_text(send_unanswered(), "peer not ready");
	await(qp_record(far.qpn).not_ready_drops == 2);
	end_connect(&far);
	expect_text(why(near.qpn), "peer not ready: it dropped 2 packets");
}

static void a_dead_peer_is_named(void **state UNUSED)
{
	pid_t peer = peer_start(&near, NULL);

	peer_kill(peer);
	await(strstr(shell("hfi1u-ctl status"), "clients 1,"));
	const char *explanation = send_unanswered();

	expect_text(explanation, "dead peer: its process had ended");
	expect_text(explanation, "-%d: RC RTS (ended), sends to QP 0x%x", peer, near.qpn);
}

static void a_peer_that_ends_just_afterwards_is_not_blamed(void **state UNUSED)
{
	pid_t peer = peer_start(&near, NULL);

	set_faults("drop");
	send_unanswered();
	peer_kill(peer);
	await(strstr(shell("hfi1u-ctl status"), "clients 1,"));
	expect_text(why(near.qpn), "so packets were lost");
}

static void a_destroyed_peer_is_named(void **state UNUSED)
{
	scene_connect();
	end_destroy_qp(&far);
	expect_text(send_unanswered(), "dead peer: its QP had been destroyed");
}

static void a_psn_mismatch_is_named(void **state UNUSED)
{
	far.path.rq_psn = NEAR_PSN - 5;
	scene_connect();
	expect_text(send_unanswered(), "began at 0x1000, and the peer expected 0xffb");
}

static void mere_loss_is_not_blamed_on_the_set_up(void **state UNUSED)
{
	scene_connect();
	set_faults("drop");
	expect_text(send_unanswered(), "so packets were lost");

	const char *events = shell("hfi1u-trace dump --qp %u", near.qpn);

	expect_text(events, "rc_timeout: qpn 0x%x psn 0x1000 retries_left 0", near.qpn);
	expect_text(events,
		    "wr_id 0x%x peer_lid 0x1 peer_qpn 0x%x send_psn 0x1001 receive_psn 0x2000", ID,
		    far.qpn);
	assert_string_equal(
		shell("hfi1u-trace dump --qp %u --json | jq -sc 'map(.fields.qpn) - [%u]'",
		      near.qpn, near.qpn),
		"[]\n");
}

static void an_mtu_mismatch_is_explained_with_both(void **state UNUSED)
{
	far.path.path_mtu = IBV_MTU_1024;
	scene_connect();
	end_post(&near, IBV_WR_RDMA_WRITE, 10000, ID);
	expect_sent(&near, ID, IBV_WC_REM_INV_REQ_ERR);
	expect_text(why(near.qpn), "path_mtu is 4096 here and 1024 at the peer");
	expect_text(why(far.qpn), "path_mtu is 1024 here and 4096 at the peer");
}

static void write_from_a_bad_key(struct end *end)
{
	struct ibv_send_wr request = end_request(end, IBV_WR_RDMA_WRITE, 8, ID);

	end_post_receive(end, 8, 1);
	request.sg_list->lkey = 0xbad;
	endpoint_post_send(&end->endpoint, &request);
	end_post(end, IBV_WR_RDMA_WRITE, 8, 2);
	expect_received(end, 1, IBV_WC_WR_FLUSH_ERR);
	end_move_to(end, IBV_QPS_ERR);
	end_move_to(end, IBV_QPS_RESET);
	end_destroy_qp(end);
}

static void the_first_reason_outlives_the_qp_and_the_process(void **state UNUSED)
{
	pid_t peer = peer_start(&near, write_from_a_bad_key);

	await(strstr(shell("hfi1u-stats --process %d", peer), "(destroyed)"));
	peer_kill(peer);

	const char *explanation = shell("hfi1u-stats --why --process %d", peer);

	expect_text(explanation, "with LOC_PROT_ERR (status 4), wr_id 0x%x\n", ID);
	expect_text(explanation, "lkey 0xbad is not a region");
	expect_text(explanation, "from RTS to ERR");
}

/* What hfi1u writes on standard error meanwhile. */
static const char *overhear(void (*action)(void), const char *explain)
{
	static char heard[4096];
	int saved = dup(STDERR_FILENO), file = memfd_create("stderr", 0);

	setenv("HFI1U_EXPLAIN", explain, true);
	dup2(file, STDERR_FILENO);
	action();
	dup2(saved, STDERR_FILENO);
	unsetenv("HFI1U_EXPLAIN");
	heard[MAX(pread(file, heard, sizeof(heard) - 1, 0), 0)] = '\0';
	close(saved);
	close(file);
	return heard;
}

static void write_out_of_bounds(void)
{
	near.peer.memory += SCENE_BYTES - 4;
	end_post(&near, IBV_WR_RDMA_WRITE, 8, ID);
	expect_sent(&near, ID, IBV_WC_REM_ACCESS_ERR);
}

static void a_failure_is_explained_as_it_happens(void **state UNUSED)
{
	scene_connect();
	const char *heard = overhear(write_out_of_bounds, "1");

	expect_text(heard, "hfi1u: QP 0x%x of why-%d failed", far.qpn, getpid());
	expect_text(heard, "hfi1u: QP 0x%x of why-%d failed", near.qpn, getpid());
	expect_text(heard, "the peer failed first: a request for 8 bytes at 0x%lx is outside",
		    near.peer.memory);
}

static void nothing_is_printed_unasked(void **state UNUSED)
{
	scene_connect();
	assert_string_equal(overhear(write_out_of_bounds, "0"), "");
}

static void set_too_many_retries(void)
{
	near.path.retry_cnt = 20;
	near.path.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(near.endpoint.qp, &near.path,
				       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
					       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					       IBV_QP_RNR_RETRY),
			 EINVAL);
}

static void a_bad_attribute_is_named_and_changes_nothing(void **state UNUSED)
{
	endpoint_advance(&near.endpoint, near.path, IBV_QPS_RTR);
	expect_text(overhear(set_too_many_retries, "1"), "retry_cnt cannot be 20; use 0 to 7");
	assert_int_equal(end_state(&near), IBV_QPS_RTR);
	assert_int_equal(qp_record(near.qpn).timeout, 0);
}

static void make_three_mistakes(void)
{
	struct ibv_send_wr request = end_request(&near, IBV_WR_SEND, 5000, 0), *refused;
	struct ibv_qp *qp = near.endpoint.qp;

	request.send_flags |= IBV_SEND_INLINE;
	assert_int_equal(ibv_post_send(qp, &request, &refused), EINVAL);
	request.send_flags = 0;
	request.num_sge = 1000;
	assert_int_equal(ibv_post_send(qp, &request, &refused), EINVAL);
	request.num_sge = 1;
	while (ibv_post_send(qp, &request, &refused) == 0)
		;
}

static void each_mistake_in_posting_has_its_own_words(void **state UNUSED)
{
	static const char *const words[] = { "max_inline_data", "max_send_sge", "already holds" };

	scene_connect();
	const char *heard = overhear(make_three_mistakes, "1");

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		expect_text(heard, "%s", words[i]);
		expect_text(shell("hfi1u-trace dump -e verb_refused -q %u", near.qpn), "%s",
			    words[i]);
	}
}

#define impatient_test(name) \
	cmocka_unit_test_setup_teardown(name, set_up_impatient, scene_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		impatient_test(a_wrong_lid_is_named_with_the_right_one),
		impatient_test(a_lid_that_nobody_has_is_named),
		impatient_test(a_wrong_qpn_is_named_with_the_right_one),
		impatient_test(a_peer_that_was_not_ready_is_named),
		impatient_test(a_dead_peer_is_named),
		impatient_test(a_peer_that_ends_just_afterwards_is_not_blamed),
		impatient_test(a_destroyed_peer_is_named),
		impatient_test(a_psn_mismatch_is_named),
		impatient_test(mere_loss_is_not_blamed_on_the_set_up),
		scene_test(an_mtu_mismatch_is_explained_with_both),
		scene_test(the_first_reason_outlives_the_qp_and_the_process),
		scene_test(a_failure_is_explained_as_it_happens),
		scene_test(nothing_is_printed_unasked),
		scene_test(a_bad_attribute_is_named_and_changes_nothing),
		scene_test(each_mistake_in_posting_has_its_own_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
