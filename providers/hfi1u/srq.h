/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shared receive queues. */
#pragma once

#include "domain.h"
#include "receive_ring.h"

struct srq {
	struct verbs_srq verbs;
	struct member member;
	struct receive_ring ring;
	uint32_t limit; /* falling below this raises an event, once */
	uint32_t users; /* under the device's mutex */
};

static inline struct srq *to_srq(struct ibv_srq *verbs)
{
	return container_of(verbs, struct srq, verbs.srq);
}

struct ibv_srq *srq_create(struct ibv_context *context, struct ibv_srq_init_attr_ex *attributes);
int srq_modify(struct ibv_srq *verbs, struct ibv_srq_attr *attributes, int mask);
int srq_query(struct ibv_srq *verbs, struct ibv_srq_attr *attributes);
int srq_post(struct ibv_srq *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);
int srq_destroy(struct ibv_srq *verbs);

COLD void srq_limit_reached(struct srq *srq);
