/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two ports' connection managers in one thread, on a wire and a clock that the test controls. */
#pragma once

#include "cm/ucm.h"

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#define RIG_PORTS 2
#define RIG_GUID(number) (0x0011750101000001ULL + (number))
#define RIG_LID(number) (1 + (number))
#define RIG_WIRE_SIZE 256

/* As the ABI numbers them. */
enum {
	ADDR_RESOLVED,
	ADDR_ERROR,
	ROUTE_RESOLVED,
	ROUTE_ERROR,
	CONNECT_REQUEST,
	CONNECT_RESPONSE,
	UNREACHABLE = 7,
	REJECTED,
	ESTABLISHED,
	DISCONNECTED,
	MULTICAST_JOIN = 12,
	MULTICAST_ERROR,
	TIMEWAIT_EXIT = 15,
	USER = 18,
};

struct rig_port {
	struct cm_port port;
	struct port_settings settings;
	struct ucm ucm;
};

struct rig_packet {
	struct cm_peer from;
	uint16_t to;
	uint8_t mad[CM_MAD_SIZE];
};

extern struct rig {
	struct rig_port ports[RIG_PORTS];
	uint64_t now;
	struct rig_packet wire[RIG_WIRE_SIZE]; /* oldest first; what does not fit is lost */
	size_t in_flight;
	struct failure failure; /* of the last command */
} rig;

/* The host map starts with 10.0.0.1 for port 0 and 10.0.0.2 for port 1. */
void rig_start(uint64_t seed);
void rig_write_host_map(const char *text, size_t size);
/* With every channel closed, lets all timers run out. Returns whether nothing is left behind. */
bool rig_finish(void);

void rig_open(struct ucm_channel *channel, int port);

struct rig_packet rig_take(size_t position);
void rig_deliver(const struct rig_packet *packet);
/* Delivers until the wire is empty. */
void rig_settle(void);
/* Moves the clock to the next timer and fires it. False if there is none. */
bool rig_tick(void);

/* Returns the command's errno. */
int rig_command(struct ucm_channel *channel, uint32_t command, const void *body, size_t in,
		void *response, size_t out);

#define COMMAND(channel, name, type, ...)                                                       \
	rig_command(channel, RDMA_USER_CM_CMD_##name, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
		    sizeof(struct rdma_ucm_##type), NULL, 0)
#define QUESTION(channel, name, type, response, ...)                                            \
	rig_command(channel, RDMA_USER_CM_CMD_##name, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
		    sizeof(struct rdma_ucm_##type), response, sizeof(*(response)))

/* An IPv4 or IPv6 address, as the older commands carry it. */
struct sockaddr_in6 rig_address(const char *host, uint16_t port);
