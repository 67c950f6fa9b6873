/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One end of a connection, on any device, through stock libibverbs. Any failure exits. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define ENDPOINT_MAX_PIECES 3
#define ENDPOINT_QUEUE_DEPTH 256
#define ENDPOINT_QKEY 0x1234

struct endpoint_settings {
	const char *device;    /* NULL for the first */
	enum ibv_qp_type type; /* 0 for RC */
	uint32_t psn;
	enum ibv_mtu mtu; /* 0 to follow the peer, or else the ports */
	uint8_t timeout;
	bool impatient; /* tries again only once, after a timeout or an RNR NAK */
	bool events;    /* sleep on completion channels instead of polling */
};

/* What the peer must be told. */
struct endpoint_address {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t psn;
	uint16_t lid;
	uint8_t chosen_mtu;
	uint8_t port_mtu;
	uint8_t reads; /* how many it can answer at once */
};

struct endpoint {
	struct endpoint_settings settings;
	struct endpoint_address address;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *receive_cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah; /* of a connected UD endpoint */
	uint32_t max_inline;
	bool ethernet;
};

void endpoint_open(struct endpoint *endpoint, const struct endpoint_settings *settings);
void endpoint_connect(struct endpoint *endpoint, const struct endpoint_address *peer);
void endpoint_close(struct endpoint *endpoint);

/* The two halves of endpoint_connect(), for a caller that wants other attributes or less than RTS.
 */
struct ibv_qp_attr endpoint_path(const struct endpoint *endpoint,
				 const struct endpoint_address *peer);
void endpoint_advance(struct endpoint *endpoint, struct ibv_qp_attr attributes,
		      enum ibv_qp_state goal);

/* New page-aligned memory, open to every kind of access. */
struct ibv_mr *endpoint_add_region(struct endpoint *endpoint, size_t size);
void endpoint_remove_region(struct ibv_mr *region);

void endpoint_post_send(struct endpoint *endpoint, struct ibv_send_wr *requests);
void endpoint_post_receive(struct endpoint *endpoint, struct ibv_recv_wr *requests);

/* Whether there was a completion, successful or not. */
bool endpoint_poll(struct ibv_cq *cq, struct ibv_wc *completion);
struct ibv_wc endpoint_await(struct ibv_cq *cq);
