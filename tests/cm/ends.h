/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Steps with stock librdmacm, each of which asserts that it worked. */
#pragma once

#include "hfi1u/compiler.h"

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RESOLVE_TIMEOUT_MS 2000

#define assert_ok(call) assert_return_code(call, errno)
#define assert_refused(call, error)             \
	do {                                    \
		assert_int_equal(call, -1);     \
		assert_int_equal(errno, error); \
	} while (0)

/* An event, with its private data, that lasts after it has been acknowledged. */
struct seen {
	struct rdma_cm_event event;
	char data[256];
};

struct pair {
	struct rdma_cm_id *client;
	struct rdma_cm_id *server;
};

/* Lasts until the next call. */
struct sockaddr *ip(const char *host, uint16_t port);

struct rdma_event_channel *new_channel(void);
bool is_readable(int descriptor);
/* Waits for the channel's next event, which must be of this kind. */
struct seen expect(struct rdma_event_channel *channel, enum rdma_cm_event_type kind, int status);

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space);
/* Destroys its QP too. */
void end_id(struct rdma_cm_id *id);
struct rdma_cm_id *start_listener(struct rdma_event_channel *channel, struct sockaddr *address);
void resolve(struct rdma_cm_id *id, struct sockaddr *destination);
void add_qp(struct rdma_cm_id *id);

/* Resolves, adds a QP and sends the request. */
void request(struct rdma_cm_id *id, struct sockaddr *destination);
struct rdma_cm_id *accept_next(struct rdma_event_channel *channel);
/* Connects @client to whatever listens on @server_channel. */
struct pair establish(struct rdma_cm_id *client, struct sockaddr *destination,
		      struct rdma_event_channel *server_channel);
/* Sends a message and checks what arrives. A datagram goes where @datagram says. */
void send_across(struct rdma_cm_id *from, struct rdma_cm_id *to, struct rdma_ud_param *datagram);
/* Disconnects and destroys both ends. */
void part(struct pair pair);

/* @process is a pid, or 0 for this one. */
int count_descriptors(int process);
