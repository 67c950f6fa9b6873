/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receive requests of a QP or an SRQ. The poster advances @tail, and arrivals @head. */
#pragma once

#include "hfi1u/compiler.h"

#include <infiniband/verbs.h>

struct group;

struct receive_wqe {
	uint64_t wr_id;
	uint32_t length;
	uint32_t sge_count;
	struct ibv_sge sges[];
};

struct receive_ring {
	char *wqes;
	uint32_t head;
	uint32_t tail;
	uint32_t mask;
	uint32_t stride;
	uint32_t max_requests;
	uint32_t max_sges;
	uint64_t *usable_at; /* for each slot, once a fault has made any receive late */
};

static inline size_t receive_wqe_size(uint32_t sges)
{
	return sizeof(struct receive_wqe) + sges * sizeof(struct ibv_sge);
}

static inline struct receive_wqe *receive_ring_at(const struct receive_ring *ring, uint32_t index)
{
	return (void *)(ring->wqes + (size_t)(index & ring->mask) * ring->stride);
}

static inline uint32_t receive_ring_depth(const struct receive_ring *ring)
{
	return ring->tail - ring->head;
}

/* Returns false if there is no memory. */
bool receive_ring_open(struct receive_ring *ring, uint32_t max_requests, uint32_t max_sges);
void receive_ring_close(struct receive_ring *ring);
/* As ibv_post_recv(). @qpn is 0 for an SRQ. */
int receive_ring_post(struct receive_ring *ring, const struct group *group, uint32_t qpn,
		      struct ibv_recv_wr *request, struct ibv_recv_wr **refused);
