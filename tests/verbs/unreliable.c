/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* UC and UD: what arrives, and what is dropped with no harm to the QP. */
#include "fixture.h"

static void uc_carries_sends_and_writes_of_any_length(void **state UNUSED)
{
	const uint32_t lengths[] = { 0, 1, 257, MTU_BYTES, MTU_BYTES + 1, 200000 };

	connect_both(IBV_QPT_UC);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct work write = work(&near, 3, IBV_WR_RDMA_WRITE_WITH_IMM, lengths[i]);

		write.wr.imm_data = i;
		receive(&far, 2, MIB, lengths[i]);
		receive(&far, 4, 0, 0);
		submit(&near, 1, IBV_WR_SEND, lengths[i]);
		post(&near, write);
		assert_int_equal(expect_ok(&far, 2).byte_len, lengths[i]);
		assert_int_equal(expect_ok(&far, 4).imm_data, i);
		expect_ok(&near, 1);
		expect_ok(&near, 3);
		assert_arrived(MIB, lengths[i]);
		assert_arrived(0, lengths[i]);
	}
}

/* The sender cannot tell, and the receiver's next receive is still there. */
static void assert_dropped(struct work request)
{
	post(&near, request);
	expect_ok(&near, request.wr.wr_id);
	expect_nothing(&far);
	assert_int_equal(state_of(far.qp), IBV_QPS_RTS);
}

static void a_message_with_no_receive_is_dropped(void **state UNUSED)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		connect_both(type);
		assert_dropped(work(&near, 1, IBV_WR_SEND, type == IBV_QPT_UC ? 10000 : 8));
		assert_connected();
	}
}

static void a_message_that_is_too_long_is_dropped_and_leaves_its_receive(void **state UNUSED)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		uint32_t skipped = type == IBV_QPT_UD ? GRH_BYTES : 0;

		connect_both(type);
		receive(&far, 1, 0, skipped + 100);
		assert_dropped(work(&near, 2, IBV_WR_SEND, 101));
		submit(&near, 3, IBV_WR_SEND, 100);
		expect_ok(&near, 3);
		expect_ok(&far, 1);
		assert_arrived(skipped, 100);
	}
}

static void a_receive_with_a_bad_key_fails_the_qp(void **state UNUSED)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		connect_both(type);
		assert_ok(try_receive(&far, 1, &(struct ibv_sge){ (uintptr_t)far.buffer, 100, 0 },
				      1));
		receive(&far, 2, 0, 100);
		submit(&near, 3, IBV_WR_SEND, 8);
		expect_ok(&near, 3);
		expect(&far, 1, IBV_WC_LOC_PROT_ERR);
		expect(&far, 2, IBV_WC_WR_FLUSH_ERR);
		assert_true(is_blank(far.buffer, 100));
	}
}

static void uc_drops_a_write_that_is_not_allowed(void **state UNUSED)
{
	connect_both(IBV_QPT_UC);

	struct work wrong_key = work(&near, 1, IBV_WR_RDMA_WRITE, 10000);
	struct work too_far = wrong_key;

	wrong_key.wr.wr.rdma.rkey ^= 1;
	too_far.wr.wr.rdma.remote_addr += BUFFER_BYTES - 9999;
	assert_dropped(wrong_key);
	assert_dropped(too_far);
	assert_true(is_blank(far.buffer, BUFFER_BYTES));
	assert_connected();
}

static void uc_takes_up_a_message_at_any_psn(void **state UNUSED)
{
	connect_both(IBV_QPT_UC);
	retune(&near, .sq_psn, 1234);
	assert_connected();
}

static void a_qp_hears_only_its_own_transport(void **state UNUSED)
{
	connect_both(IBV_QPT_UC);
	make_qp(&far, usual_shape(&far, IBV_QPT_RC));
	reconnect();
	receive(&far, 1, 0, 100);
	assert_dropped(work(&near, 2, IBV_WR_SEND, 8));
}

static void a_datagram_says_where_it_came_from(void **state UNUSED)
{
	const uint32_t lengths[] = { 0, 1, 257, MTU_BYTES };

	connect_both(IBV_QPT_UD);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct work request = work(&near, 1, IBV_WR_SEND_WITH_IMM, lengths[i]);

		request.wr.imm_data = 77;
		receive(&far, 2, 0, GRH_BYTES + lengths[i]);
		post(&near, request);
		expect_ok(&near, 1);

		struct ibv_wc wc = expect_ok(&far, 2);

		assert_int_equal(wc.byte_len, GRH_BYTES + lengths[i]);
		assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
		assert_int_equal(wc.imm_data, 77);
		assert_int_equal(wc.src_qp, near.qp->qp_num);
		assert_int_equal(wc.slid, far.peer.lid);
		assert_int_equal(wc.dlid_path_bits, 0);
		assert_arrived(GRH_BYTES, lengths[i]);
	}
}

static void replace_ah(struct end *end, struct ibv_ah *ah)
{
	assert_ok(ibv_destroy_ah(end->ah));
	end->ah = ah;
}

static void a_global_datagram_brings_its_grh(void **state UNUSED)
{
	const struct ibv_grh *grh = (const void *)far.buffer;
	struct ibv_ah_attr path = global_path(&far);

	connect_both(IBV_QPT_UD);
	path.dlid = 0;
	path.grh.traffic_class = 0xa5;
	path.grh.flow_label = 0x12345;
	path.grh.hop_limit = 9;
	replace_ah(&near, made(ibv_create_ah(near.pd, &path)));
	assert_ok(try_receive(
		&far, 2,
		(struct ibv_sge[]){ piece(&far, 0, GRH_BYTES), piece(&far, MIB, MTU_BYTES) }, 2));
	submit(&near, 1, IBV_WR_SEND, MTU_BYTES);
	expect_ok(&near, 1);
	assert_int_equal(expect_ok(&far, 2).wc_flags, IBV_WC_GRH);
	assert_arrived(MIB, MTU_BYTES);
	assert_int_equal(be32toh(grh->version_tclass_flow), 0x6a512345);
	assert_int_equal(be16toh(grh->paylen), 12 + 8 + MTU_BYTES + 4); /* BTH, DETH and ICRC */
	assert_int_equal(grh->next_hdr, 0x1b);
	assert_int_equal(grh->hop_limit, 9);
	assert_memory_equal(&grh->sgid, &path.grh.dgid, sizeof(grh->sgid));
	assert_memory_equal(&grh->dgid, &path.grh.dgid, sizeof(grh->dgid));
}

static void a_completion_gives_the_way_back(void **state UNUSED)
{
	struct ibv_ah_attr path = global_path(&far);

	connect_both(IBV_QPT_UD);
	path.sl = 3;
	for (path.is_global = 0; path.is_global <= 1; path.is_global++) {
		replace_ah(&near, made(ibv_create_ah(near.pd, &path)));
		receive(&far, 1, 0, 100);
		submit(&near, 2, IBV_WR_SEND, 8);
		expect_ok(&near, 2);

		struct ibv_wc wc = expect_ok(&far, 1);

		replace_ah(&far, made(ibv_create_ah_from_wc(far.pd, &wc, (void *)far.buffer, 1)));
		far.peer.qpn = wc.src_qp;
		receive(&near, 3, MIB, 100);
		submit(&far, 4, IBV_WR_SEND, 8);
		expect_ok(&far, 4);
		wc = expect_ok(&near, 3);
		assert_int_equal(wc.sl, path.sl);
		assert_int_equal(wc.wc_flags, path.is_global ? IBV_WC_GRH : 0);
	}
}

static void the_q_key_must_match_and_its_top_bit_means_our_own(void **state UNUSED)
{
	struct ibv_qp_attr other = { .qkey = QKEY + 1 };

	connect_both(IBV_QPT_UD);

	struct work request = work(&near, 2, IBV_WR_SEND, 8);

	assert_ok(ibv_modify_qp(far.qp, &other, IBV_QP_QKEY));
	receive(&far, 1, 0, 100);
	assert_dropped(request);
	request.wr.wr.ud.remote_qkey = BIT(31) | other.qkey;
	assert_dropped(request);
	assert_ok(ibv_modify_qp(near.qp, &other, IBV_QP_QKEY));
	request.wr.wr.ud.remote_qkey = BIT(31);
	post(&near, request);
	expect_ok(&near, 2);
	expect_ok(&far, 1);
}

static void datagrams_to_nobody_harm_nothing(void **state UNUSED)
{
	const uint32_t qpns[] = { 0, 1, 0x7ffe, 0x800000, 0x800002, 0xffffff };

	connect_both(IBV_QPT_UD);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(qpns); i++) {
		struct work request = work(&near, 1, IBV_WR_SEND, i % 2 ? MTU_BYTES : 0);

		request.wr.wr.ud.remote_qpn = qpns[i / 2];
		assert_dropped(request);
		assert_connected();
	}
}

static void a_buffer_is_free_once_its_send_completes(void **state UNUSED)
{
	connect_both(IBV_QPT_UC);
	receive(&far, 1, 0, MIB);
	memcpy(far.buffer + MIB, near.buffer, MIB);
	submit(&near, 2, IBV_WR_SEND, MIB);
	expect_ok(&near, 2);
	memset(near.buffer, 0, MIB);
	expect_ok(&far, 1);
	assert_ok(memcmp(far.buffer, far.buffer + MIB, MIB));
}

int main(void)
{
	const struct CMUnitTest cases[] = {
		CASE(uc_carries_sends_and_writes_of_any_length),
		CASE(a_message_with_no_receive_is_dropped),
		CASE(a_message_that_is_too_long_is_dropped_and_leaves_its_receive),
		CASE(a_receive_with_a_bad_key_fails_the_qp),
		CASE(uc_drops_a_write_that_is_not_allowed),
		CASE(uc_takes_up_a_message_at_any_psn),
		CASE(a_qp_hears_only_its_own_transport),
		CASE(a_datagram_says_where_it_came_from),
		CASE(a_global_datagram_brings_its_grh),
		CASE(a_completion_gives_the_way_back),
		CASE(the_q_key_must_match_and_its_top_bit_means_our_own),
		CASE(datagrams_to_nobody_harm_nothing),
		CASE(a_buffer_is_free_once_its_send_completes),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
