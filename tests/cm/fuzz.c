/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Gives two ports random commands, some of them spoilt, over a wire that loses, repeats, reorders
 * and corrupts. After each seed's round, closing the channels must leave nothing behind.
 */
#include "../support/fuzz.h"
#include "hfi1u/random.h"
#include "rig.h"

#include <err.h>
#include <infiniband/ib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIXED_ROUNDS 300
#define STEPS 1500
#define CHANNELS 3
#define REMEMBERED 4
#define MANAGER_LID 9
#define CMD(name) RDMA_USER_CM_CMD_##name

/* An ID, and the command that a sensible program would give it next. */
struct plan {
	uint32_t id;
	uint32_t next;
};

static struct user {
	struct ucm_channel channel;
	struct plan plans[REMEMBERED];
	uint32_t membership;
} users[CHANNELS];

static uint64_t seed, state;
static uint64_t events_seen[TIMEWAIT_EXIT + 1];

static uint32_t below(uint32_t limit)
{
	return random_below(&state, limit);
}

#define ANY(...) \
	((const uint32_t[]){ __VA_ARGS__ })[below(ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })))]

static void spoil(void *bytes, size_t size)
{
	for (uint32_t count = 1 + below(4); size && count; count--)
		((uint8_t *)bytes)[below(size)] = ANY(0, 1, 0xff, below(256));
}

static uint16_t any_address(struct __kernel_sockaddr_storage *address, bool wildcard)
{
	static const char *const hosts[] = { "10.0.0.1", "10.0.0.2", "10.0.0.2", "127.0.0.1",
					     "::1",      "10.9.9.9", "239.1.2.3" };
	uint16_t port = ANY(0, 1, 1, 1, 1, 2);
	struct sockaddr_in6 ip = rig_address(
		wildcard ? (below(2) ? "0.0.0.0" : "::") : hosts[below(ARRAY_SIZE(hosts))], port);
	struct sockaddr_ib ib = { .sib_family = AF_IB,
				  .sib_sid = htobe64(RDMA_PS_TCP << 16 | port),
				  .sib_sid_mask = UINT64_MAX };

	if (below(8)) {
		memcpy(address, &ip, sizeof(ip));
		return sizeof(ip);
	}
	if (!wildcard)
		memcpy(&ib.sib_addr, cm_port_gid(&rig.ports[below(RIG_PORTS)].port).raw, 16);
	memcpy(address, &ib, sizeof(ib));
	return sizeof(ib);
}

static struct rdma_ucm_conn_param any_parameters(void)
{
	return (struct rdma_ucm_conn_param){ .qp_num = below(32),
					     .private_data_len = ANY(0, 8, 56, below(256)),
					     .valid = 1 };
}

#define FILL(type, ...)                                                                            \
	(request->in = sizeof(struct rdma_ucm_##type),                                             \
	 (struct rdma_ucm_##type *)memcpy(request->body, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
					  request->in))

static void fill_addressed(struct ucm_request *request, uint32_t id)
{
	if (request->command == CMD(BIND)) {
		struct rdma_ucm_bind *bind = FILL(bind, .id = id);

		bind->addr_size = any_address(&bind->addr, below(4));
	} else if (request->command == CMD(RESOLVE_ADDR)) {
		struct rdma_ucm_resolve_addr *resolve =
			FILL(resolve_addr, .id = id, .timeout_ms = 300);

		resolve->dst_size = any_address(&resolve->dst_addr, false);
	} else {
		struct rdma_ucm_join_mcast *join = FILL(join_mcast, .uid = 1, .id = id);

		join->addr_size = any_address(&join->addr, !below(4));
	}
}

static void fill(struct ucm_request *request, const struct user *user, uint32_t id)
{
	switch (request->command) {
	case CMD(CREATE_ID):
		FILL(create_id, .uid = 1, .qp_type = ANY(IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD),
		     .ps = ANY(RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB));
		break;
	case CMD(BIND):
	case CMD(RESOLVE_ADDR):
	case CMD(JOIN_MCAST):
		fill_addressed(request, id);
		break;
	case CMD(CONNECT):
		FILL(connect, .conn_param = any_parameters(), .id = id);
		break;
	case CMD(ACCEPT):
		FILL(accept, .uid = 1, .conn_param = any_parameters(), .id = id)->conn_param.valid =
			below(2);
		break;
	case CMD(LEAVE_MCAST):
		FILL(destroy_id, .id = user->membership);
		break;
	case CMD(SET_OPTION):
		FILL(set_option, .id = id, .level = below(2), .optname = below(5),
		     .optlen = ANY(1, 4, 72));
		request->option[0] =
			ANY(0, 1, IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL);
		break;
	case CMD(DESTROY_ID):
	case CMD(INIT_QP_ATTR):
	case CMD(MIGRATE_ID):
	case CMD(QUERY):
	case CMD(QUERY_ROUTE):
		FILL(query, .id = id, .option = below(4));
		break;
	default:
		/* The rest begin with the ID, and may go on with a small number. */
		FILL(listen, id, ANY(1, 2, IBV_EVENT_COMM_EST));
		request->in = UCM_MAX_COMMAND;
	}
}

static uint32_t step_after(uint32_t command)
{
	switch (command) {
	case CMD(CREATE_ID):
		return ANY(CMD(BIND), CMD(RESOLVE_ADDR), CMD(RESOLVE_ADDR));
	case CMD(BIND):
		return CMD(LISTEN);
	case CMD(RESOLVE_ADDR):
		return below(8) ? CMD(RESOLVE_ROUTE) : CMD(JOIN_MCAST);
	case CMD(RESOLVE_ROUTE):
		return CMD(CONNECT);
	case CMD(CONNECT):
		return CMD(ACCEPT);
	case CMD(ACCEPT):
		return CMD(DISCONNECT);
	default:
		return CMD(CREATE_ID);
	}
}

static void learn(struct user *user, struct plan *plan, uint32_t command,
		  const struct ucm_reply *reply)
{
	struct rdma_ucm_event_resp event;

	if (command == CMD(GET_EVENT)) {
		memcpy(&event, reply->response, sizeof(event));
		if (event.event < ARRAY_SIZE(events_seen))
			events_seen[event.event]++;
		if (event.event == CONNECT_REQUEST)
			*plan = (struct plan){ event.id, CMD(ACCEPT) };
		return;
	}
	if (command == CMD(CREATE_ID))
		memcpy(&plan->id, reply->response, sizeof(plan->id));
	if (command == CMD(JOIN_MCAST))
		memcpy(&user->membership, reply->response, sizeof(user->membership));
	if (command == plan->next || command == CMD(CREATE_ID))
		plan->next = step_after(command);
}

static void give_command(void)
{
	struct user *holder = &users[below(CHANNELS)];
	struct plan *plan = &holder->plans[below(REMEMBERED)];
	struct ucm_request request = { .out = UCM_MAX_RESPONSE };
	struct ucm_reply reply;

	request.command = ANY(plan->next, plan->next, plan->next, CMD(GET_EVENT), below(26));
	fill(&request, holder, plan->id);
	if (!below(16)) {
		spoil(request.body, request.in);
		spoil(request.option, 72);
	}
	if (!below(64))
		spoil(&request, offsetof(struct ucm_request, body));

	bool migrating = request.command == CMD(MIGRATE_ID);
	struct user *user = migrating ? &users[below(CHANNELS)] : holder;

	ucm_execute(&user->channel, migrating ? &holder->channel : NULL, &request, &reply,
		    &rig.failure);
	if (reply.size > MIN(request.out, UCM_MAX_RESPONSE) || reply.error < 0)
		errx(1, "seed %" PRIu64 ": command %u gave an impossible reply", seed,
		     request.command);
	if (!reply.error)
		learn(user, plan, request.command, &reply);
}

static void move_packet(void)
{
	struct rig_packet packet = rig_take(below(4) ? 0 : below(rig.in_flight));

	if (packet.to == MANAGER_LID) {
		packet.to = packet.from.lid;
		packet.from.lid = MANAGER_LID;
		packet.mad[3] = 0x81;               /* a response */
		packet.mad[56 + 41] = 1 + below(2); /* a path's DLID and MTU */
		packet.mad[56 + 54] = below(8);
	}
	for (uint32_t copies = ANY(0, 1, 1, 1, 1, 1, 2, 3); copies; copies--) {
		if (!below(8))
			spoil(packet.mad, ANY(48, CM_MAD_SIZE));
		if (!below(16))
			packet.mad[17] = CM_REQ + below(10);
		rig_deliver(&packet);
	}
}

static void open_user(size_t number)
{
	users[number] = (struct user){ 0 };
	rig_open(&users[number].channel, number % RIG_PORTS);
}

static void take_step(void)
{
	if (rig.in_flight && below(2)) {
		move_packet();
	} else if (!below(64)) {
		rig_tick();
	} else if (!below(512)) {
		size_t number = below(CHANNELS);

		ucm_channel_close(&users[number].channel);
		open_user(number);
	} else {
		give_command();
	}
}

static void play_round(uint64_t its_seed)
{
	state = seed = its_seed;
	rig_start(seed);
	rig.ports[0].settings.sm_lid = below(4) ? 0 : MANAGER_LID;
	for (size_t number = 0; number < CHANNELS; number++)
		open_user(number);
	for (int step = 0; step < STEPS; step++)
		take_step();
	for (size_t number = 0; number < CHANNELS; number++)
		ucm_channel_close(&users[number].channel);
	if (!rig_finish())
		errx(1, "seed %" PRIu64 ": something outlived its channel", seed);
}

int main(void)
{
	static const int wanted[] = { ADDR_ERROR,   ROUTE_ERROR,    CONNECT_RESPONSE,
				      UNREACHABLE,  REJECTED,       ESTABLISHED,
				      DISCONNECTED, MULTICAST_JOIN, TIMEWAIT_EXIT };

	fuzz_seeds(FIXED_ROUNDS, play_round);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!events_seen[wanted[i]])
			errx(1, "the rounds never got as far as event %d", wanted[i]);
	return 0;
}
