/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "receive_ring.h"

#include "injection.h"
#include "refusal.h"
#include "trace/trace.h"

#include <stdlib.h>

bool receive_ring_open(struct receive_ring *ring, uint32_t max_requests, uint32_t max_sges)
{
	uint32_t slots = round_up_to_power_of_two(max_requests);

	*ring = (struct receive_ring){
		.wqes = malloc(slots * receive_wqe_size(max_sges)),
		.mask = slots - 1,
		.stride = receive_wqe_size(max_sges),
		.max_requests = max_requests,
		.max_sges = max_sges,
	};
	return ring->wqes;
}

void receive_ring_close(struct receive_ring *ring)
{
	free(ring->wqes);
	free(ring->usable_at);
}

static COLD int explain(const struct receive_ring *ring, uint32_t qpn,
			const struct ibv_recv_wr *request)
{
	const char *verb = qpn ? "ibv_post_recv" : "ibv_post_srq_recv";

	if ((uint32_t)request->num_sge > ring->max_sges)
		return refuse(EINVAL, verb, qpn,
			      "num_sge is %d and the queue was made for %u; make it for more",
			      request->num_sge, ring->max_sges);
	return refuse(ENOMEM, verb, qpn,
		      "the queue already holds its %u requests; wait for one to complete",
		      ring->max_requests);
}

int receive_ring_post(struct receive_ring *ring, const struct group *group, uint32_t qpn,
		      struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
	for (; request; request = request->next) {
		uint32_t count = request->num_sge;
		uint64_t length = 0;

		if (unlikely(count > ring->max_sges ||
			     receive_ring_depth(ring) == ring->max_requests)) {
			*refused = request;
			return explain(ring, qpn, request);
		}

		struct receive_wqe *wqe = receive_ring_at(ring, ring->tail++);

		for (uint32_t i = 0; i < count; i++) {
			wqe->sges[i] = request->sg_list[i];
			length += request->sg_list[i].length;
		}
		wqe->wr_id = request->wr_id;
		wqe->length = MIN(length, UINT32_MAX);
		wqe->sge_count = count;
		trace(post_recv, qpn, wqe->wr_id, wqe->length);
		if (injection_is_active(group))
			injection_delay_receive(ring, group, qpn);
	}
	return 0;
}
