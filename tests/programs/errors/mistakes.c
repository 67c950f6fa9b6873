/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "mistakes.h"

#include "hfi1u/compiler.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>

#define SMALL 64
#define SEVERAL_PACKETS 5000
#define WRONG_KEY 0x7ead00

static int post(struct couple *couple)
{
	struct ibv_send_wr *refused;

	return ibv_post_send(couple->requester.qp, &couple->request, &refused);
}

static int post_receive(struct couple *couple)
{
	struct ibv_recv_wr *refused;

	return ibv_post_recv(couple->responder.qp, &couple->receive, &refused);
}

static int post_both(struct couple *couple)
{
	return post_receive(couple) ?: post(couple);
}

static int move(const struct endpoint *end, enum ibv_qp_state state)
{
	return ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

/* Registers the same memory again, with other rights. */
static void restrict_region(struct ibv_mr **region, int access)
{
	struct ibv_mr *old = *region;

	*region = ibv_reg_mr(old->pd, old->addr, old->length, access);
	if (!*region || ibv_dereg_mr(old))
		err(EXIT_FAILURE, "cannot replace a region");
}

static int send_with_wrong_lkey(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	couple->request_piece.lkey = WRONG_KEY;
	return post_both(couple);
}

static int send_past_region(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	couple->request_piece.addr += COUPLE_REGION_BYTES - 1;
	return post_both(couple);
}

static int read_into_constant_region(struct couple *couple)
{
	restrict_region(&couple->local, 0);
	couple_describe(couple, IBV_WR_RDMA_READ, SMALL);
	return post(couple);
}

static int use_wrong_rkey(struct couple *couple, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	couple_describe(couple, opcode, bytes);
	couple->request.wr.rdma.rkey = WRONG_KEY;
	return post(couple);
}

static int write_with_wrong_rkey(struct couple *couple)
{
	return use_wrong_rkey(couple, IBV_WR_RDMA_WRITE, SMALL);
}

static int read_with_wrong_rkey(struct couple *couple)
{
	return use_wrong_rkey(couple, IBV_WR_RDMA_READ, SMALL);
}

static int write_nothing_with_wrong_rkey(struct couple *couple)
{
	return use_wrong_rkey(couple, IBV_WR_RDMA_WRITE, 0);
}

static int write_past_region(struct couple *couple)
{
	couple_describe(couple, IBV_WR_RDMA_WRITE, SEVERAL_PACKETS);
	couple->request.wr.rdma.remote_addr += COUPLE_REGION_BYTES - SEVERAL_PACKETS + 1;
	return post(couple);
}

static int use_closed_region(struct couple *couple, enum ibv_wr_opcode opcode)
{
	restrict_region(&couple->remote, IBV_ACCESS_LOCAL_WRITE);
	couple_describe(couple, opcode, sizeof(uint64_t));
	return post(couple);
}

static int write_to_closed_region(struct couple *couple)
{
	return use_closed_region(couple, IBV_WR_RDMA_WRITE);
}

static int read_from_closed_region(struct couple *couple)
{
	return use_closed_region(couple, IBV_WR_RDMA_READ);
}

static int add_in_closed_region(struct couple *couple)
{
	return use_closed_region(couple, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static int write_to_deregistered_region(struct couple *couple)
{
	couple_describe(couple, IBV_WR_RDMA_WRITE, SMALL);
	restrict_region(&couple->remote, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	return post(couple);
}

static int write_to_closed_qp(struct couple *couple)
{
	couple_describe(couple, IBV_WR_RDMA_WRITE, SMALL);
	return ibv_modify_qp(couple->responder.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS },
			     IBV_QP_STATE | IBV_QP_ACCESS_FLAGS)
		       ?: post(couple);
}

static int add_at_odd_address(struct couple *couple)
{
	couple_describe(couple, IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(uint64_t));
	couple->request.wr.atomic.remote_addr += 4;
	return post(couple);
}

static int overfill_receive(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	couple->receive_piece.length--;
	return post_both(couple);
}

static int receive_with_wrong_lkey(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	couple->receive_piece.lkey = WRONG_KEY;
	return post_both(couple);
}

static int send_alone(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	return post(couple);
}

static int receive_alone(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	return post_receive(couple);
}

static int send_to_reset_peer(struct couple *couple)
{
	return move(&couple->responder, IBV_QPS_RESET) ?: send_alone(couple);
}

static int fail_among_unsignalled(struct couple *couple)
{
	couple_describe(couple, IBV_WR_RDMA_WRITE, SMALL);
	couple->request.send_flags = 0;

	struct ibv_send_wr last = couple->request;
	struct ibv_send_wr wrong = couple->request;

	wrong.wr.rdma.rkey = WRONG_KEY;
	wrong.next = &last;
	couple->request.next = &wrong;
	return post(couple);
}

static int flush_receives(struct couple *couple)
{
	return receive_alone(couple) ?: receive_alone(couple) ?: move(&couple->responder, IBV_QPS_ERR);
}

static int reset_with_receives(struct couple *couple)
{
	return receive_alone(couple) ?: move(&couple->responder, IBV_QPS_RESET);
}

static int send_in_error(struct couple *couple)
{
	return move(&couple->requester, IBV_QPS_ERR) ?: send_alone(couple);
}

static int receive_in_error(struct couple *couple)
{
	return move(&couple->responder, IBV_QPS_ERR) ?: receive_alone(couple);
}

static int fill_receive_queue(struct couple *couple)
{
	int error = 0;

	for (int i = 0; i < 4 * ENDPOINT_QUEUE_DEPTH && !error; i++)
		error = receive_alone(couple);
	return error;
}

static int send_many_pieces(struct couple *couple)
{
	struct ibv_sge pieces[SMALL];

	couple_describe(couple, IBV_WR_SEND, 1);
	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
		pieces[i] = couple->request_piece;
	couple->request.sg_list = pieces;
	couple->request.num_sge = ARRAY_SIZE(pieces);
	return post(couple);
}

static int inline_too_much(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, couple->requester.max_inline + 1);
	couple->request.send_flags |= IBV_SEND_INLINE;
	return post(couple);
}

static int skip_to_rts(struct couple *couple)
{
	return move(&couple->requester, IBV_QPS_RTS);
}

static int leave_out_attributes(struct couple *couple)
{
	return move(&couple->requester, IBV_QPS_INIT);
}

static int destroy_used_cq(struct couple *couple)
{
	return ibv_destroy_cq(couple->requester.send_cq);
}

static int free_used_pd(struct couple *couple)
{
	return ibv_dealloc_pd(couple->requester.pd);
}

static int try_to_register(struct couple *couple, void *address, int access)
{
	struct ibv_mr *region = ibv_reg_mr(couple->requester.pd, address, SMALL, access);

	return region ? ibv_dereg_mr(region) : errno;
}

static int register_for_remote_write_alone(struct couple *couple)
{
	return try_to_register(couple, couple->local->addr, IBV_ACCESS_REMOTE_WRITE);
}

static int register_unmapped_memory(struct couple *couple)
{
	return try_to_register(couple, NULL, IBV_ACCESS_LOCAL_WRITE);
}

static int register_constant_for_writing(struct couple *couple)
{
	static const char constant[SMALL] = "in a page that is mapped read-only";

	return try_to_register(couple, (void *)constant, IBV_ACCESS_LOCAL_WRITE);
}

static int send_with_wrong_qkey(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, SMALL);
	couple->request.wr.ud.remote_qkey++;
	return post_both(couple);
}

static int send_several_packets(struct couple *couple)
{
	couple_describe(couple, IBV_WR_SEND, 4 * SEVERAL_PACKETS);
	return post_both(couple);
}

static int read_alone(struct couple *couple)
{
	couple_describe(couple, IBV_WR_RDMA_READ, SMALL);
	return post(couple);
}

#define ACCESS_REFUSED "requester REM_ACCESS_ERR [ERR] responder [ERR]", .event = "QP_ACCESS_ERR"
#define FOUND_INVALID "requester REM_INV_REQ_ERR [ERR] responder [ERR]", .event = "QP_REQ_ERR"
#define BOTH_IN_RESET "requester [RESET] responder [RESET]"
#define MISTAKE(function, ...)                              \
	{                                                   \
#function, function, .outcome = __VA_ARGS__ \
	}

const struct mistake mistakes[] = {
	MISTAKE(send_with_wrong_lkey, "requester LOC_PROT_ERR [ERR]",
		.on_soft_roce = "requester LOC_QP_OP_ERR [ERR]"),
	MISTAKE(send_past_region, "requester LOC_PROT_ERR [ERR]"),
	MISTAKE(read_into_constant_region, "requester LOC_PROT_ERR [ERR]"),
	MISTAKE(write_with_wrong_rkey, ACCESS_REFUSED),
	MISTAKE(read_with_wrong_rkey, ACCESS_REFUSED),
	MISTAKE(write_nothing_with_wrong_rkey, "requester SUCCESS"),
	MISTAKE(write_past_region, ACCESS_REFUSED),
	MISTAKE(write_to_closed_region, ACCESS_REFUSED),
	MISTAKE(read_from_closed_region, ACCESS_REFUSED),
	MISTAKE(add_in_closed_region, ACCESS_REFUSED),
	MISTAKE(write_to_deregistered_region, ACCESS_REFUSED),
	MISTAKE(write_to_closed_qp, FOUND_INVALID),
	MISTAKE(add_at_odd_address, FOUND_INVALID, .on_soft_roce = "EINVAL"),
	MISTAKE(overfill_receive, "requester REM_INV_REQ_ERR [ERR] responder LOC_LEN_ERR [ERR]",
		.on_soft_roce = "requester REM_OP_ERR [ERR] responder LOC_QP_OP_ERR [ERR]"),
	MISTAKE(receive_with_wrong_lkey, "requester REM_OP_ERR [ERR] responder LOC_PROT_ERR [ERR]",
		.on_soft_roce = "requester REM_OP_ERR [ERR] responder LOC_QP_OP_ERR [ERR]"),
	MISTAKE(send_alone, "requester RNR_RETRY_EXC_ERR [ERR]"),
	MISTAKE(send_to_reset_peer, "requester RETRY_EXC_ERR [ERR] responder [RESET]"),
	MISTAKE(fail_among_unsignalled,
		"requester REM_ACCESS_ERR WR_FLUSH_ERR [ERR] responder [ERR]",
		.event = "QP_ACCESS_ERR"),
	MISTAKE(flush_receives, "responder WR_FLUSH_ERR WR_FLUSH_ERR [ERR]"),
	MISTAKE(reset_with_receives, "responder [RESET]"),
	MISTAKE(send_in_error, "requester WR_FLUSH_ERR [ERR]"),
	MISTAKE(receive_in_error, "responder WR_FLUSH_ERR [ERR]",
		.on_soft_roce = "responder [ERR]"),
	MISTAKE(fill_receive_queue, "ENOMEM"),
	MISTAKE(send_many_pieces, "EINVAL"),
	MISTAKE(inline_too_much, "EINVAL"),
	MISTAKE(destroy_used_cq, "EBUSY"),
	MISTAKE(free_used_pd, "EBUSY"),
	MISTAKE(register_for_remote_write_alone, "EINVAL"),
	MISTAKE(register_unmapped_memory, "EFAULT"),
	MISTAKE(register_constant_for_writing, "EFAULT"),

	MISTAKE(send_alone, "EINVAL " BOTH_IN_RESET, .unconnected = true),
	MISTAKE(receive_alone, "EINVAL " BOTH_IN_RESET, .unconnected = true),
	MISTAKE(skip_to_rts, "EINVAL " BOTH_IN_RESET, .unconnected = true),
	MISTAKE(leave_out_attributes, "EINVAL " BOTH_IN_RESET, .unconnected = true),

	MISTAKE(send_alone, "requester SUCCESS", .type = IBV_QPT_UC),
	MISTAKE(overfill_receive, "requester SUCCESS",
		.on_soft_roce = "requester SUCCESS responder LOC_QP_OP_ERR [ERR]",
		.type = IBV_QPT_UC),
	MISTAKE(write_with_wrong_rkey, "requester SUCCESS", .type = IBV_QPT_UC),
	MISTAKE(read_alone, "EINVAL", .on_soft_roce = "requester LOC_QP_OP_ERR [ERR]",
		.type = IBV_QPT_UC),

	MISTAKE(send_alone, "requester SUCCESS", .type = IBV_QPT_UD),
	MISTAKE(send_with_wrong_qkey, "requester SUCCESS", .type = IBV_QPT_UD),
	MISTAKE(overfill_receive, "requester SUCCESS",
		.on_soft_roce = "requester SUCCESS responder LOC_QP_OP_ERR [ERR]",
		.type = IBV_QPT_UD),
	MISTAKE(send_several_packets, "EINVAL", .on_soft_roce = "requester SUCCESS",
		.type = IBV_QPT_UD),
	MISTAKE(send_with_wrong_lkey, "requester LOC_PROT_ERR [SQE]",
		.on_soft_roce = "requester LOC_QP_OP_ERR [ERR]", .type = IBV_QPT_UD),
};

const size_t mistake_count = ARRAY_SIZE(mistakes);
