/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Posts a step's requests as one list, of which only the last is signalled. */
#include "roles.h"

#include <string.h>
#include <unistd.h>

/* Time for many RNR NAKs. */
#define EARLY_MICROSECONDS 20000

struct request {
	struct ibv_send_wr wr;
	struct ibv_sge pieces[ENDPOINT_MAX_PIECES];
};

static uint64_t remote_address(const struct step *step, const struct remote_region *remote,
			       unsigned int slot)
{
	struct ibv_sge pieces[ENDPOINT_MAX_PIECES];

	step_pieces(step, TARGET, slot, remote->address, 0, pieces);
	return pieces[0].addr;
}

static void set_atomic_operands(struct ibv_send_wr *wr, const struct step *step, unsigned int slot)
{
	uint64_t before = step_word(step, slot, BEFORE);
	uint64_t after = step_word(step, slot, AFTER);

	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.compare_add = after - before;
	} else if (after != before) {
		wr->wr.atomic.compare_add = before;
		wr->wr.atomic.swap = after;
	} else {
		wr->wr.atomic.compare_add = before ^ BIT(63);
		wr->wr.atomic.swap = ~before;
	}
}

static void describe(struct request *request, const struct role *role, const struct step *step,
		     const struct remote_region *remote, unsigned int slot)
{
	struct ibv_send_wr *wr = &request->wr;

	*wr = (struct ibv_send_wr){
		.opcode = operations[step->operation].opcode,
		.sg_list = request->pieces,
		.num_sge = step_pieces(step, INITIATOR, slot, (uintptr_t)role->region->addr,
				       role->region->lkey, request->pieces),
		.send_flags = step_is(step, INLINED) ? IBV_SEND_INLINE : 0,
		.imm_data = step_is(step, IMMEDIATE) ? step_immediate(step, slot) : 0,
	};
	if (step_is(step, ATOMIC)) {
		wr->wr.atomic.remote_addr = remote_address(step, remote, slot);
		wr->wr.atomic.rkey = remote->key;
		set_atomic_operands(wr, step, slot);
	} else if (step_is(step, REMOTE)) {
		wr->wr.rdma.remote_addr = remote_address(step, remote, slot);
		wr->wr.rdma.rkey = remote->key;
	}
}

/* Returns the last request's wr_id. */
static uint64_t post_batch(const struct role *role, const struct step *step,
			   const struct remote_region *remote)
{
	struct request requests[ENDPOINT_QUEUE_DEPTH];
	unsigned int count = 0;

	for (unsigned int slot = 0; slot < step->depth; slot++) {
		describe(&requests[count++], role, step, remote, slot);
		if (step_is(step, RETURNED)) {
			struct ibv_send_wr *wr = &requests[count].wr;

			describe(&requests[count++], role, step, remote, slot);
			wr->opcode = IBV_WR_RDMA_WRITE;
			wr->send_flags = IBV_SEND_FENCE;
			wr->wr.rdma.remote_addr = remote_address(step, remote, step->depth + slot);
		}
	}
	for (unsigned int i = 0; i < count; i++) {
		requests[i].wr.wr_id = i;
		if (i + 1 < count)
			requests[i].wr.next = &requests[i + 1].wr;
		else
			requests[i].wr.send_flags |= IBV_SEND_SIGNALED;
	}
	endpoint_post_send(role->endpoint, &requests[0].wr);
	return count - 1;
}

static void complete(const struct role *role, const struct step *step, uint64_t id,
		     enum ibv_wc_opcode opcode)
{
	struct ibv_wc completion = endpoint_await(role->endpoint->send_cq);

	role_check_completion(role, step, &completion, id, opcode);
}

static void expect_no_completion(const struct role *role, const struct step *step, const char *when)
{
	struct ibv_wc completion;

	if (endpoint_poll(role->endpoint->send_cq, &completion))
		step_fail(step, "request %lu completed (%s) %s", completion.wr_id,
			  ibv_wc_status_str(completion.status), when);
}

static void release_spinning_target(const struct role *role, const struct step *step,
				    const struct remote_region *remote)
{
	struct ibv_sge word = { (uintptr_t)role->region->addr, sizeof(step->seed),
				role->region->lkey };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_WRITE,
		.sg_list = &word,
		.num_sge = 1,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { .remote_addr = remote->address, .rkey = remote->key },
	};

	memcpy(role->region->addr, &step->seed, sizeof(step->seed));
	endpoint_post_send(role->endpoint, &wr);
	complete(role, step, 0, IBV_WC_RDMA_WRITE);
}

void initiator_run(struct role *role, const struct step *step)
{
	struct remote_region remote;

	role_send(role, step, sizeof(*step));
	role_prepare(role, step, INITIATOR);
	role_receive(role, &remote, sizeof(remote));

	uint64_t last = post_batch(role, step, &remote);

	if (step_is(step, INLINED))
		step_wipe(step, role->region);
	if (step_is(step, EARLY)) {
		usleep(EARLY_MICROSECONDS);
		expect_no_completion(role, step, "before its receive was posted");
		role_signal(role);
	}
	complete(role, step, last, operations[step->operation].completion);
	step_verify(step, INITIATOR, role->region);
	expect_no_completion(role, step, "after the last");
	if (step->waiting == SPINNING)
		release_spinning_target(role, step, &remote);
	role_signal(role);
	role_await_signal(role);
}
