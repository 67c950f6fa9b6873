/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ends.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct sockaddr *ip(const char *host, uint16_t port)
{
	static struct sockaddr_in v4 = { .sin_family = AF_INET };
	static struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };

	v4.sin_port = v6.sin6_port = htons(port);
	if (inet_pton(AF_INET, host, &v4.sin_addr) == 1)
		return (struct sockaddr *)&v4;
	assert_int_equal(inet_pton(AF_INET6, host, &v6.sin6_addr), 1);
	return (struct sockaddr *)&v6;
}

struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	assert_non_null(channel);
	return channel;
}

bool is_readable(int descriptor)
{
	return poll(&(struct pollfd){ .fd = descriptor, .events = POLLIN }, 1, 0) == 1;
}

struct seen expect(struct rdma_event_channel *channel, enum rdma_cm_event_type kind, int status)
{
	struct rdma_cm_event *event;
	struct seen seen = { 0 };

	/* It comes a second after a disconnection, whatever else is going on. */
	for (;; rdma_ack_cm_event(event)) {
		assert_ok(rdma_get_cm_event(channel, &event));
		if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT || event->event == kind)
			break;
	}
	seen.event = *event;
	if (event->param.conn.private_data_len)
		memcpy(seen.data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
	assert_string_equal(rdma_event_str(seen.event.event), rdma_event_str(kind));
	assert_int_equal(seen.event.status, status);
	return seen;
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(channel, &id, NULL, space));
	return id;
}

void end_id(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	assert_ok(rdma_destroy_id(id));
}

struct rdma_cm_id *start_listener(struct rdma_event_channel *channel, struct sockaddr *address)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	assert_ok(rdma_bind_addr(id, address));
	assert_ok(rdma_listen(id, 0));
	return id;
}

void resolve(struct rdma_cm_id *id, struct sockaddr *destination)
{
	assert_ok(rdma_resolve_addr(id, NULL, destination, RESOLVE_TIMEOUT_MS));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = { .cap = { 4, 4, 1, 1, 64 },
					       .qp_type = id->qp_type,
					       .sq_sig_all = true };

	assert_ok(rdma_create_qp(id, NULL, &attributes));
}

void request(struct rdma_cm_id *id, struct sockaddr *destination)
{
	resolve(id, destination);
	add_qp(id);
	assert_ok(rdma_connect(id, NULL));
}

struct rdma_cm_id *accept_next(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = expect(channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0).event.id;

	add_qp(id);
	assert_ok(rdma_accept(id, NULL));
	return id;
}

struct pair establish(struct rdma_cm_id *client, struct sockaddr *destination,
		      struct rdma_event_channel *server_channel)
{
	request(client, destination);

	struct pair pair = { client, accept_next(server_channel) };

	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	expect(server_channel, RDMA_CM_EVENT_ESTABLISHED, 0);
	return pair;
}

void send_across(struct rdma_cm_id *from, struct rdma_cm_id *to, struct rdma_ud_param *datagram)
{
	static uint64_t serial;
	uint64_t message = ++serial;
	size_t offset = datagram ? sizeof(struct ibv_grh) : 0;
	char received[sizeof(struct ibv_grh) + sizeof(message)];
	struct ibv_mr *region = rdma_reg_msgs(to, received, sizeof(received));
	struct ibv_send_wr *bad, send = {
		.sg_list =
			&(struct ibv_sge){ .addr = (uintptr_t)&message, .length = sizeof(message) },
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE,
	};
	struct ibv_wc completion;

	assert_non_null(region);
	assert_ok(rdma_post_recv(to, NULL, received, sizeof(received), region));
	if (datagram) {
		send.wr.ud.ah = ibv_create_ah(from->pd, &datagram->ah_attr);
		send.wr.ud.remote_qpn = datagram->qp_num;
		send.wr.ud.remote_qkey = datagram->qkey;
		assert_non_null(send.wr.ud.ah);
	}
	assert_int_equal(ibv_post_send(from->qp, &send, &bad), 0);
	assert_int_equal(rdma_get_recv_comp(to, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	assert_int_equal(completion.byte_len, offset + sizeof(message));
	assert_memory_equal(received + offset, &message, sizeof(message));
	assert_int_equal(rdma_get_send_comp(from, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	if (datagram)
		ibv_destroy_ah(send.wr.ud.ah);
	assert_ok(rdma_dereg_mr(region));
}

void part(struct pair pair)
{
	assert_ok(rdma_disconnect(pair.client));
	expect(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(pair.server));
	expect(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_id(pair.client);
	end_id(pair.server);
}

int count_descriptors(int process)
{
	char path[32];
	int count = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", process ?: getpid());

	DIR *directory = opendir(path);

	assert_non_null(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}
