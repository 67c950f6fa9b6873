/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Both ends of a connection in one process, on one device or two. Any failure exits. */
#pragma once

#include "endpoint.h"

#define COUPLE_REGION_BYTES 0x40000
#define COUPLE_GRH_BYTES 40

struct couple {
	struct endpoint requester;
	struct endpoint responder;
	struct ibv_mr *local;  /* the requester's */
	struct ibv_mr *remote; /* the responder's */

	/* A signalled request and a receive, which the caller may alter before posting them. */
	struct ibv_send_wr request;
	struct ibv_sge request_piece;
	struct ibv_recv_wr receive;
	struct ibv_sge receive_piece;
};

/* @devices names the requester's, then the responder's. The QPs are left in RESET. */
void couple_open(struct couple *couple, char *const devices[2], struct endpoint_settings settings);
void couple_connect(struct couple *couple);
void couple_close(struct couple *couple);

/* Describes a request for the first @bytes of both regions, and a receive that just holds them. */
void couple_describe(struct couple *couple, enum ibv_wr_opcode opcode, uint32_t bytes);

static inline void couple_post_request(struct couple *couple)
{
	endpoint_post_send(&couple->requester, &couple->request);
}

static inline void couple_post_receive(struct couple *couple)
{
	endpoint_post_receive(&couple->responder, &couple->receive);
}
