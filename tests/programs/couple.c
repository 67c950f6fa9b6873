/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "couple.h"

void couple_open(struct couple *couple, char *const devices[2], struct endpoint_settings settings)
{
	*couple = (struct couple){ 0 };
	settings.device = devices[0];
	endpoint_open(&couple->requester, &settings);
	settings.device = devices[1];
	endpoint_open(&couple->responder, &settings);
	couple->local = endpoint_add_region(&couple->requester, COUPLE_REGION_BYTES);
	couple->remote = endpoint_add_region(&couple->responder, COUPLE_REGION_BYTES);
}

void couple_connect(struct couple *couple)
{
	endpoint_connect(&couple->requester, &couple->responder.address);
	endpoint_connect(&couple->responder, &couple->requester.address);
}

/* A QP keeps hold of a region that a posted request names, on some devices. */
static void close_end(struct endpoint *endpoint, struct ibv_mr *region)
{
	ibv_modify_qp(endpoint->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET },
		      IBV_QP_STATE);
	endpoint_remove_region(region);
	endpoint_close(endpoint);
}

void couple_close(struct couple *couple)
{
	close_end(&couple->requester, couple->local);
	close_end(&couple->responder, couple->remote);
}

void couple_describe(struct couple *couple, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	struct ibv_send_wr *request = &couple->request;
	uintptr_t remote = (uintptr_t)couple->remote->addr;

	couple->request_piece =
		(struct ibv_sge){ (uintptr_t)couple->local->addr, bytes, couple->local->lkey };
	couple->receive_piece = (struct ibv_sge){ remote, bytes, couple->remote->lkey };
	couple->receive = (struct ibv_recv_wr){ .sg_list = &couple->receive_piece, .num_sge = 1 };
	*request = (struct ibv_send_wr){ .opcode = opcode,
					 .sg_list = &couple->request_piece,
					 .num_sge = bytes > 0,
					 .send_flags = IBV_SEND_SIGNALED };

	if (couple->requester.ah) {
		request->wr.ud.ah = couple->requester.ah;
		request->wr.ud.remote_qpn = couple->responder.address.qpn;
		request->wr.ud.remote_qkey = ENDPOINT_QKEY;
		couple->receive_piece.length += COUPLE_GRH_BYTES;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		request->wr.atomic.remote_addr = remote;
		request->wr.atomic.rkey = couple->remote->rkey;
	} else {
		request->wr.rdma.remote_addr = remote;
		request->wr.rdma.rkey = couple->remote->rkey;
	}
	couple->receive.num_sge = couple->receive_piece.length > 0;
}
