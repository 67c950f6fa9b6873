/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* rdma_cm as a program sees it, through stock librdmacm. */
#include "ends.h"

#include <fcntl.h>
#include <infiniband/ib.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 7471
/* Reserved for documentation and benchmarks, so no machine has it. */
#define NOWHERE "198.18.255.254"
#define REJECT_INVALID_SERVICE_ID 8
#define REJECT_CONSUMER 28
#define CROWD 1000

static struct rdma_event_channel *near, *far;
static struct rdma_cm_id *listener;

static int set_up(void **state UNUSED)
{
	near = new_channel();
	far = new_channel();
	listener = start_listener(far, ip("::", PORT));
	return 0;
}

static int tear_down(void **state UNUSED)
{
	if (listener)
		end_id(listener);
	rdma_destroy_event_channel(near);
	rdma_destroy_event_channel(far);
	return 0;
}

static struct pair connect_to(struct sockaddr *destination)
{
	return establish(new_id(near, RDMA_PS_TCP), destination, far);
}

static void set_flag(struct rdma_cm_id *id, int name)
{
	assert_ok(rdma_set_option(id, RDMA_OPTION_ID, name, &(int){ 1 }, sizeof(int)));
}

static void expect_no_listener(struct sockaddr *destination)
{
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);

	request(id, destination);
	expect(near, RDMA_CM_EVENT_REJECTED, REJECT_INVALID_SERVICE_ID);
	end_id(id);
}

static void both_ip_families_reach_a_wildcard(void **state UNUSED)
{
	static const char *const hosts[] = { "127.0.0.1", "127.9.8.7", "::1" };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		struct sockaddr *address = ip(hosts[i], PORT);
		struct pair pair = connect_to(address);
		size_t size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
							    : sizeof(struct sockaddr_in6);

		assert_memory_equal(rdma_get_local_addr(pair.server), address, size);
		assert_memory_equal(rdma_get_peer_addr(pair.server),
				    rdma_get_local_addr(pair.client), size);
		send_across(pair.client, pair.server, NULL);
		send_across(pair.server, pair.client, NULL);
		part(pair);
	}
}

static void a_bound_listener_hears_only_its_own_address(void **state UNUSED)
{
	struct rdma_cm_id *bound = start_listener(far, ip("127.0.0.2", 0));
	uint16_t port = ntohs(rdma_get_src_port(bound));

	assert_in_range(port, 32768, 60999);
	expect_no_listener(ip("127.0.0.1", port));
	part(connect_to(ip("127.0.0.2", port)));
	end_id(bound);
	expect_no_listener(ip("127.0.0.2", port));
}

static void binds_conflict_as_in_the_kernel(void **state UNUSED)
{
	struct rdma_cm_id *first = start_listener(far, ip("127.0.0.1", PORT + 1));
	struct rdma_cm_id *second = new_id(far, RDMA_PS_TCP), *datagram = new_id(far, RDMA_PS_UDP);

	assert_refused(rdma_bind_addr(second, ip("127.0.0.1", PORT + 1)), EADDRINUSE);
	assert_refused(rdma_bind_addr(second, ip("0.0.0.0", PORT + 1)), EADDRNOTAVAIL);
	assert_refused(rdma_bind_addr(second, ip(NOWHERE, 0)), EADDRNOTAVAIL);
	assert_ok(rdma_bind_addr(datagram, ip("127.0.0.1", PORT + 1)));
	assert_ok(rdma_bind_addr(second, ip("127.0.0.2", PORT + 1)));
	assert_refused(rdma_bind_addr(second, ip("127.0.0.3", PORT + 1)), EINVAL);
	end_id(first);
	end_id(second);
	end_id(datagram);
}

static void an_address_can_be_shared_until_one_listens(void **state UNUSED)
{
	struct rdma_cm_id *ids[] = { new_id(far, RDMA_PS_TCP), new_id(far, RDMA_PS_TCP) };

	for (int i = 0; i < 2; i++) {
		set_flag(ids[i], RDMA_OPTION_ID_REUSEADDR);
		assert_ok(rdma_bind_addr(ids[i], ip("127.0.0.1", PORT + 1)));
	}
	assert_refused(rdma_listen(ids[0], 0), EADDRINUSE);
	end_id(ids[1]);
	assert_ok(rdma_listen(ids[0], 0));
	end_id(ids[0]);
}

static void a_listener_can_keep_to_ipv6(void **state UNUSED)
{
	struct rdma_cm_id *only = new_id(far, RDMA_PS_TCP);

	set_flag(only, RDMA_OPTION_ID_AFONLY);
	assert_ok(rdma_bind_addr(only, ip("::", PORT + 1)));
	assert_ok(rdma_listen(only, 0));
	expect_no_listener(ip("127.0.0.1", PORT + 1));
	part(connect_to(ip("::1", PORT + 1)));
	end_id(only);
}

static void the_ack_timeout_option_reaches_the_qp(void **state UNUSED)
{
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);
	struct ibv_qp_init_attr ignored;
	struct ibv_qp_attr attributes;
	uint8_t value = 21;

	assert_ok(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &value, 1));
	assert_ok(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, 1));
	assert_refused(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &value, 1),
		       EINVAL);
	assert_refused(rdma_set_option(id, RDMA_OPTION_ID, 99, &value, 1), ENOSYS);

	struct pair pair = establish(id, ip("127.0.0.1", PORT), far);

	assert_int_equal(ibv_query_qp(id->qp, &attributes, IBV_QP_TIMEOUT, &ignored), 0);
	assert_int_equal(attributes.timeout, value);
	part(pair);
}

static void a_path_can_be_given_in_place_of_resolving(void **state UNUSED)
{
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);
	struct ibv_port_attr port;

	assert_ok(rdma_resolve_addr(id, NULL, ip("127.0.0.1", PORT), RESOLVE_TIMEOUT_MS));
	expect(near, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_int_equal(ibv_query_port(id->verbs, id->port_num, &port), 0);

	struct ibv_path_data given = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .dgid = id->route.addr.addr.ibaddr.dgid,
			  .sgid = id->route.addr.addr.ibaddr.sgid,
			  .dlid = htons(port.lid),
			  .slid = htons(port.lid),
			  .pkey = id->route.addr.addr.ibaddr.pkey,
			  .mtu = IBV_MTU_512 },
	};

	assert_ok(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &given, sizeof(given)));
	expect(near, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	add_qp(id);
	assert_ok(rdma_connect(id, NULL));

	struct pair pair = { id, accept_next(far) };

	assert_int_equal(pair.server->route.path_rec->mtu, IBV_MTU_512);
	expect(near, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect(far, RDMA_CM_EVENT_ESTABLISHED, 0);
	part(pair);
}

static struct rdma_conn_param *saying(const char *data, uint8_t size)
{
	static struct rdma_conn_param parameters;

	parameters = (struct rdma_conn_param){ .private_data = data, .private_data_len = size };
	return &parameters;
}

static void private_data_fills_each_message_and_no_more(void **state UNUSED)
{
	struct pair pair = { .client = new_id(near, RDMA_PS_TCP) };
	char data[200];

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i + 1;
	resolve(pair.client, ip("127.0.0.1", PORT));
	add_qp(pair.client);
	assert_refused(rdma_connect(pair.client, saying(data, 57)), EINVAL);
	assert_ok(rdma_connect(pair.client, saying(data, 56)));

	struct seen seen = expect(far, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	assert_memory_equal(seen.data, data, 56);
	assert_ptr_equal(seen.event.listen_id, listener);
	pair.server = seen.event.id;
	add_qp(pair.server);
	assert_ok(rdma_accept(pair.server, saying(data, 196)));
	seen = expect(near, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_memory_equal(seen.data, data, 196);
	expect(far, RDMA_CM_EVENT_ESTABLISHED, 0);
	part(pair);
}

static void a_rejection_carries_its_reason(void **state UNUSED)
{
	struct rdma_cm_id *client = new_id(near, RDMA_PS_TCP);

	request(client, ip("127.0.0.1", PORT));

	struct rdma_cm_id *server = expect(far, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;

	assert_ok(rdma_reject(server, "busy", sizeof("busy")));

	struct seen seen = expect(near, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);

	assert_string_equal(seen.data, "busy");
	end_id(client);
	end_id(server);
}

/* Returns once a request from the new ID is waiting on the listener's channel. */
static struct rdma_cm_id *queue_request(void)
{
	struct rdma_cm_id *client = new_id(near, RDMA_PS_TCP);

	request(client, ip("127.0.0.1", PORT));
	while (!is_readable(far->fd))
		usleep(100);
	return client;
}

static void a_listener_takes_its_queued_requests_with_it(void **state UNUSED)
{
	struct rdma_cm_id *client = queue_request();

	end_id(listener);
	listener = NULL;
	assert_false(is_readable(far->fd));
	expect(near, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
	end_id(client);
}

static void migration_moves_queued_events(void **state UNUSED)
{
	struct rdma_event_channel *third = new_channel();
	struct pair pair = { .client = queue_request() };

	assert_ok(rdma_migrate_id(listener, third));
	assert_false(is_readable(far->fd));
	assert_true(is_readable(third->fd));
	pair.server = accept_next(third);
	assert_ok(rdma_migrate_id(pair.server, far));
	assert_ok(rdma_migrate_id(listener, far));
	rdma_destroy_event_channel(third);
	expect(near, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect(far, RDMA_CM_EVENT_ESTABLISHED, 0);
	part(pair);
}

static void an_address_that_leads_nowhere_times_out(void **state UNUSED)
{
	struct rdma_cm_id *id = new_id(near, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, NULL, ip(NOWHERE, PORT), 20));
	expect(near, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	end_id(id);
}

static void af_ib_connects_by_gid(void **state UNUSED)
{
	struct sockaddr_ib address = { .sib_family = AF_IB,
				       .sib_sid = htobe64(RDMA_IB_PS_IB | PORT),
				       .sib_sid_mask = UINT64_MAX };
	struct rdma_cm_id *by_gid = new_id(far, RDMA_PS_IB);
	struct ibv_context **devices = rdma_get_devices(NULL);

	assert_ok(ibv_query_gid(devices[0], 1, 0, (union ibv_gid *)&address.sib_addr));
	assert_ok(rdma_bind_addr(by_gid, (struct sockaddr *)&address));
	assert_ok(rdma_listen(by_gid, 0));

	struct pair pair = establish(new_id(near, RDMA_PS_IB), (struct sockaddr *)&address, far);

	assert_int_equal(rdma_get_peer_addr(pair.server)->sa_family, AF_IB);
	send_across(pair.client, pair.server, NULL);
	part(pair);
	end_id(by_gid);
	rdma_free_devices(devices);
}

/* Only rdma_create_ep() lets a program choose UC. */
static struct rdma_cm_id *new_uc_id(struct rdma_event_channel *channel)
{
	struct rdma_addrinfo where = { .ai_flags = RAI_PASSIVE,
				       .ai_qp_type = IBV_QPT_UC,
				       .ai_port_space = RDMA_PS_IB,
				       .ai_src_addr = ip("127.0.0.1", 0),
				       .ai_src_len = sizeof(struct sockaddr_in) };
	struct rdma_cm_id *id;

	assert_ok(rdma_create_ep(&id, &where, NULL, NULL));
	assert_ok(rdma_migrate_id(id, channel));
	return id;
}

static void the_ib_space_connects_uc(void **state UNUSED)
{
	struct rdma_cm_id *unreliable = new_uc_id(far), *client = new_uc_id(near);

	assert_ok(rdma_listen(unreliable, 0));

	struct pair pair =
		establish(client, ip("127.0.0.1", ntohs(rdma_get_src_port(unreliable))), far);

	assert_int_equal(pair.server->qp->qp_type, IBV_QPT_UC);
	send_across(pair.client, pair.server, NULL);
	part(pair);
	end_id(unreliable);
}

static void the_udp_space_finds_a_datagram_qp(void **state UNUSED)
{
	struct rdma_cm_id *service = new_id(far, RDMA_PS_UDP), *client = new_id(near, RDMA_PS_UDP);
	struct rdma_cm_id *astray = new_id(near, RDMA_PS_UDP);

	request(astray, ip("127.0.0.1", PORT));
	expect(near, RDMA_CM_EVENT_UNREACHABLE, 1); /* the service is not supported */

	assert_ok(rdma_bind_addr(service, ip("0.0.0.0", PORT)));
	assert_ok(rdma_listen(service, 0));
	request(client, ip("127.0.0.1", PORT));

	struct rdma_cm_id *server = accept_next(far);
	struct seen seen = expect(near, RDMA_CM_EVENT_ESTABLISHED, 0);

	assert_int_equal(seen.event.param.ud.qkey, RDMA_UDP_QKEY);
	send_across(client, server, &seen.event.param.ud);
	end_id(astray);
	end_id(client);
	end_id(server);
	end_id(service);
}

static void a_multicast_group_reaches_its_members(void **state UNUSED)
{
	static const char *const groups[][2] = { { "127.0.0.1", "239.1.2.3" },
						 { "::1", "ff0e::1:2" } };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		struct rdma_cm_id *members[2];
		struct seen seen;

		for (int j = 0; j < 2; j++) {
			members[j] = new_id(near, RDMA_PS_UDP);
			assert_ok(rdma_bind_addr(members[j], ip(groups[i][0], 0)));
			add_qp(members[j]);
			assert_ok(rdma_join_multicast(members[j], ip(groups[i][1], 0), NULL));
			seen = expect(near, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
		}
		send_across(members[0], members[1], &seen.event.param.ud);
		for (int j = 0; j < 2; j++) {
			assert_ok(rdma_leave_multicast(members[j], ip(groups[i][1], 0)));
			end_id(members[j]);
		}
	}
}

/* The peer of a_peers_death_disconnects. */
static int connect_and_wait(void)
{
	struct rdma_cm_id *id = new_id(new_channel(), RDMA_PS_TCP);

	alarm(60);
	request(id, ip("127.0.0.1", PORT));
	expect(id->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	return pause();
}

static void a_peers_death_disconnects(void **state UNUSED)
{
	pid_t peer = fork();

	if (!peer)
		_exit(execl("/proc/self/exe", "peer", "--peer", NULL));

	struct rdma_cm_id *server = accept_next(far);

	expect(far, RDMA_CM_EVENT_ESTABLISHED, 0);
	kill(peer, SIGKILL);
	waitpid(peer, NULL, 0);
	expect(far, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(server));
	expect(far, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	end_id(server);
}

/* Far more messages at once than the daemon's send context holds. */
static void closing_a_channel_disconnects_a_crowd(void **state UNUSED)
{
	static struct pair pairs[CROWD];

	for (int i = 0; i < CROWD; i++) {
		struct pair *pair = &pairs[i];

		pair->client = new_id(near, RDMA_PS_TCP);
		resolve(pair->client, ip("127.0.0.1", PORT));
		assert_ok(rdma_connect(pair->client,
				       &(struct rdma_conn_param){ .qp_num = 2 * i + 2 }));
		pair->server = expect(far, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;
		assert_ok(rdma_accept(pair->server,
				      &(struct rdma_conn_param){ .qp_num = 2 * i + 3 }));
		expect(near, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
		assert_ok(rdma_establish(pair->client));
		expect(far, RDMA_CM_EVENT_ESTABLISHED, 0);
	}
	assert_ok(dup2(far->fd, near->fd));
	for (int i = 0; i < CROWD; i++)
		end_id(expect(far, RDMA_CM_EVENT_DISCONNECTED, 0).event.id);
}

static void watch(int epoll, int descriptor)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = descriptor };

	assert_ok(fcntl(descriptor, F_SETFL, O_NONBLOCK));
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event));
}

static void await_only(int epoll, int descriptor)
{
	struct epoll_event events[2];

	assert_int_equal(epoll_wait(epoll, events, ARRAY_SIZE(events), -1), 1);
	assert_int_equal(events[0].data.fd, descriptor);
}

static void epoll_waits_on_cm_and_cq_descriptors(void **state UNUSED)
{
	struct pair pair = connect_to(ip("127.0.0.1", PORT));
	struct ibv_comp_channel *completions = pair.server->recv_cq_channel;
	int epoll = epoll_create1(0);
	struct rdma_cm_event *event;
	struct ibv_wc completion;
	struct ibv_cq *cq;
	void *context;

	watch(epoll, far->fd);
	watch(epoll, completions->fd);
	assert_int_equal(ibv_req_notify_cq(pair.server->recv_cq, false), 0);
	assert_ok(rdma_post_recvv(pair.server, NULL, NULL, 0));
	assert_refused(rdma_get_cm_event(far, &event), EAGAIN);
	assert_refused(ibv_get_cq_event(completions, &cq, &context), EAGAIN);

	assert_ok(rdma_post_sendv(pair.client, NULL, NULL, 0, 0));
	await_only(epoll, completions->fd);
	assert_ok(ibv_get_cq_event(completions, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	assert_int_equal(ibv_poll_cq(cq, 1, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);

	end_id(pair.client);
	await_only(epoll, far->fd);
	expect(far, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_false(is_readable(epoll));
	end_id(pair.server);
	close(epoll);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(both_ip_families_reach_a_wildcard),
		TEST(a_bound_listener_hears_only_its_own_address),
		TEST(binds_conflict_as_in_the_kernel),
		TEST(an_address_can_be_shared_until_one_listens),
		TEST(a_listener_can_keep_to_ipv6),
		TEST(the_ack_timeout_option_reaches_the_qp),
		TEST(a_path_can_be_given_in_place_of_resolving),
		TEST(private_data_fills_each_message_and_no_more),
		TEST(a_rejection_carries_its_reason),
		TEST(a_listener_takes_its_queued_requests_with_it),
		TEST(migration_moves_queued_events),
		TEST(an_address_that_leads_nowhere_times_out),
		TEST(af_ib_connects_by_gid),
		TEST(the_ib_space_connects_uc),
		TEST(the_udp_space_finds_a_datagram_qp),
		TEST(a_multicast_group_reaches_its_members),
		TEST(a_peers_death_disconnects),
		TEST(closing_a_channel_disconnects_a_crowd),
		TEST(epoll_waits_on_cm_and_cq_descriptors),
	};

	if (argc > 1 && !strcmp(argv[1], "--peer"))
		return connect_and_wait();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
