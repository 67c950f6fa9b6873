/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whose rnr_retry_count applies: each side's governs the sends of the other. */
#include "ends.h"

#include <stdio.h>
#include <stdlib.h>

#define CONNECTOR_GIVES 4
#define ACCEPTOR_GIVES 2

/* No receive is ever posted, so the send is refused once and then at every retry. */
static void expect_retries(struct rdma_cm_id *id, int retries)
{
	struct ibv_wc completion;
	char command[128];

	assert_ok(rdma_post_send(id, NULL, &retries, sizeof(retries), NULL, IBV_SEND_INLINE));
	assert_int_equal(rdma_get_send_comp(id, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_RNR_RETRY_EXC_ERR);
	snprintf(command, sizeof(command),
		 "hfi1u-stats --why --qp %u | grep -A2 this.end | grep ' %d RNR NAKs received'",
		 id->qp->qp_num, retries + 1);
	assert_int_equal(system(command), 0);
}

static void the_count_that_one_side_gives_governs_the_other(void **state UNUSED)
{
	struct rdma_event_channel *channel = new_channel(), *server_channel = new_channel();
	struct rdma_cm_id *listener = start_listener(server_channel, ip("127.0.0.1", 7471));

	unsetenv("LD_PRELOAD");
	for (int client_sends = 0; client_sends < 2; client_sends++) {
		struct rdma_conn_param given = { .retry_count = 7,
						 .rnr_retry_count = CONNECTOR_GIVES };
		struct rdma_cm_id *client = new_id(channel, RDMA_PS_TCP), *server;

		resolve(client, ip("127.0.0.1", 7471));
		add_qp(client);
		assert_ok(rdma_connect(client, &given));
		server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;
		add_qp(server);
		given.rnr_retry_count = ACCEPTOR_GIVES;
		assert_ok(rdma_accept(server, &given));
		expect(channel, RDMA_CM_EVENT_ESTABLISHED, 0);
		expect(server_channel, RDMA_CM_EVENT_ESTABLISHED, 0);

		/* rdma_cm asks for 655 ms between tries. */
		assert_int_equal(ibv_modify_qp((client_sends ? server : client)->qp,
					       &(struct ibv_qp_attr){ .min_rnr_timer = 1 },
					       IBV_QP_MIN_RNR_TIMER),
				 0);
		expect_retries(client_sends ? client : server,
			       client_sends ? ACCEPTOR_GIVES : CONNECTOR_GIVES);
		part((struct pair){ client, server });
	}
	end_id(listener);
	rdma_destroy_event_channel(channel);
	rdma_destroy_event_channel(server_channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_count_that_one_side_gives_governs_the_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
