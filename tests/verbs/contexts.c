/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Several contexts in one process; thread domains and parent domains. */
#include "fixture.h"

#include <dirent.h>

static size_t count_entries(const char *path)
{
	DIR *directory = made(opendir(path));
	size_t count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void opening_and_closing_leaves_no_descriptor(void **state UNUSED)
{
	size_t descriptors = 0;

	for (int round = 0; round < 20; round++) {
		open_both(NULL);
		connect_both(IBV_QPT_RC);
		assert_connected();
		close_both(NULL);
		descriptors = descriptors ?: count_entries("/proc/self/fd");
	}
	assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

/* More than a process has lanes, so that some must share. */
static void many_contexts_carry_traffic_and_close_in_any_order(void **state UNUSED)
{
	struct end ends[20];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		open_end(&ends[i]);
		make_qp(&ends[i], usual_shape(&ends[i], IBV_QPT_RC));
		fill(ends[i].buffer, TID_BYTES, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		connect_end(&ends[i], address_of(&ends[i ^ 1]));
		ends[i].peer.buffer += MIB;
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		submit(&ends[i], i, IBV_WR_RDMA_WRITE, TID_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i += 2) {
		expect_ok(&ends[i], i);
		expect_ok(&ends[i + 1], i + 1);
		assert_ok(memcmp(ends[i].buffer, ends[i + 1].buffer + MIB, TID_BYTES));
		assert_ok(memcmp(ends[i + 1].buffer, ends[i].buffer + MIB, TID_BYTES));
		close_end(&ends[i + 1]);
		close_end(&ends[i]);
	}
}

/* As with any provider, the objects' own memory is not freed. This keeps it within reach. */
static struct end abandoned;

static void closing_a_context_stops_its_qps_and_no_others(void **state UNUSED)
{
	connect_both(IBV_QPT_RC);

	struct end sender = near;

	sender.qp = NULL;
	open_end(&abandoned);
	make_qp(&abandoned, usual_shape(&abandoned, IBV_QPT_RC));
	make_qp(&sender, usual_shape(&sender, IBV_QPT_RC));
	connect_end(&abandoned, address_of(&sender));
	connect_end(&sender, address_of(&abandoned));
	retune(&sender, .timeout, 10);
	for (uint64_t id = 0; id < DEPTH; id++)
		submit(&abandoned, id, IBV_WR_RDMA_READ, BUFFER_BYTES);
	assert_ok(ibv_close_device(abandoned.context));
	unmap_memory(abandoned.buffer, BUFFER_BYTES);

	assert_connected();
	retune(&sender, .retry_cnt, 0);
	submit(&sender, 1, IBV_WR_RDMA_WRITE, 8);
	expect(&sender, 1, IBV_WC_RETRY_EXC_ERR);
	assert_ok(ibv_destroy_qp(sender.qp));
}

static struct ibv_pd *parent_of(const struct end *end, struct ibv_td *td)
{
	struct ibv_parent_domain_init_attr shape = { .pd = end->pd, .td = td };

	return made(ibv_alloc_parent_domain(end->context, &shape));
}

static void a_parent_domain_shares_the_keys_of_its_domain(void **state UNUSED)
{
	struct ibv_pd *parents[] = { parent_of(&near, NULL), parent_of(&far, NULL) };
	struct ibv_qp_init_attr_ex shape = usual_shape(&near, IBV_QPT_RC);

	connect_both(IBV_QPT_RC);
	shape.pd = parents[0];
	make_qp(&near, shape);
	replace_region(&far, made(ibv_reg_mr(parents[1], far.buffer, BUFFER_BYTES, FULL_ACCESS)));
	reconnect();
	assert_connected();
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		assert_int_equal(ibv_dealloc_pd(parents[i]), EBUSY);
	make_qp(&near, usual_shape(&near, IBV_QPT_RC));
	replace_region(&far, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		assert_ok(ibv_dealloc_pd(parents[i]));
}

static void the_qps_of_a_thread_domain_share_a_lane_of_their_own(void **state UNUSED)
{
	struct ibv_td *td = made(ibv_alloc_td(near.context, &(struct ibv_td_init_attr){ 0 }));
	struct ibv_pd *parent = parent_of(&near, td);
	struct end ends[] = { near, near };

	connect_both(IBV_QPT_RC);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct ibv_cq_init_attr_ex shape = { .cqe = 1,
						     .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
						     .parent_domain = parent };

		ends[i].pd = parent;
		ends[i].cq = ibv_cq_ex_to_cq(made(ibv_create_cq_ex(near.context, &shape)));
		make_qp(&ends[i], usual_shape(&ends[i], IBV_QPT_RC));
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		connect_end(&ends[i], address_of(&ends[!i]));
	ends[0].peer.buffer += MIB;
	submit(&ends[0], 1, IBV_WR_RDMA_WRITE, MIB);
	expect_ok(&ends[0], 1);
	assert_ok(memcmp(near.buffer, near.buffer + MIB, MIB));
	assert_int_equal(counter(ends[0].qp, "lane"), counter(ends[1].qp, "lane"));
	assert_int_not_equal(counter(ends[0].qp, "lane"), counter(near.qp, "lane"));

	assert_int_equal(ibv_dealloc_td(td), EBUSY);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		assert_ok(ibv_destroy_qp(ends[i].qp));
		assert_ok(ibv_destroy_cq(ends[i].cq));
	}
	assert_ok(ibv_dealloc_pd(parent));
	assert_ok(ibv_dealloc_td(td));
}

int main(void)
{
	const struct CMUnitTest cases[] = {
		cmocka_unit_test(opening_and_closing_leaves_no_descriptor),
		CASE(many_contexts_carry_traffic_and_close_in_any_order),
		CASE(closing_a_context_stops_its_qps_and_no_others),
		CASE(a_parent_domain_shares_the_keys_of_its_domain),
		CASE(the_qps_of_a_thread_domain_share_a_lane_of_their_own),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
