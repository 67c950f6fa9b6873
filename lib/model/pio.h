/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The steps of a PIO context that a host may inline. */
#pragma once

#include "launch.h"

void pio_return_credits(struct model_host *host, uint32_t number, uint64_t reason);
COLD void pio_halt(struct model_host *host, uint32_t number, uint64_t error);

static inline uint64_t pio_control_of(const struct model_send_context *context)
{
	return csr_get(&context->sender, SEND_CTXT_CTRL(0));
}

static inline uint32_t pio_depth_of(const struct model_send_context *context)
{
	return MIN(field_get(SEND_CTXT_CTRL_CTXT_DEPTH, pio_control_of(context)), PIO_MAX_BLOCKS);
}

static inline bool pio_is_running(const struct model_send_context *context)
{
	return pio_control_of(context) & SEND_CTXT_CTRL_CTXT_ENABLE && !context->sender.halted;
}

static inline uint64_t pbc_at(const void *block)
{
	uint64_t pbc;

	memcpy(&pbc, block, sizeof(pbc));
	return le64toh(pbc);
}

static inline uint32_t pio_context_of(uint32_t offset)
{
	return offset % PIO_SOP_DISTANCE / PIO_WINDOW_SIZE;
}

static inline uint32_t pio_block_of(uint32_t offset)
{
	return offset % PIO_WINDOW_SIZE / PIO_BLOCK_SIZE;
}

/* Sends the packet at the head, which takes @blocks. Returns whether it left. */
static ALWAYS_INLINE bool pio_send_head(struct model_host *host, uint32_t number, uint64_t pbc,
					struct model_packet *packet, uint32_t blocks,
					transmit_function *transmit)
{
	struct model_send_context *context = &host->adapter->send_contexts[number];
	enum launch_result result = model_strikes(host, MODEL_MISHAP_PIO_HALT)
					    ? LAUNCH_DISALLOWED
					    : launch(host, &context->sender, pbc, packet, transmit);

	if (unlikely(result == LAUNCH_HELD))
		sender_hold(host, &context->sender, number);
	else if (unlikely(result == LAUNCH_DISALLOWED))
		pio_halt(host, number, SEND_CTXT_ERR_PIO_DISALLOWED_PACKET);
	if (unlikely(result != LAUNCH_DONE))
		return false;

	context->head += blocks;
	if (context->head >= pio_depth_of(context))
		context->head -= pio_depth_of(context);
	context->freed += blocks;
	if (unlikely(pbc & PBC_CREDIT_RETURN))
		pio_return_credits(host, number, CR_CREDIT_RETURN_DUE_TO_PBC);
	else if (context->freed - context->returned >=
		 field_get(SEND_CTXT_CREDIT_CTRL_THRESHOLD,
			   csr_get(&context->sender, SEND_CTXT_CREDIT_CTRL(0))))
		pio_return_credits(host, number, CR_CREDIT_RETURN_DUE_TO_THRESHOLD);
	return true;
}

/*
 * A packet of one block that finds its context empty need not rest in PIO memory. If this returns
 * false, give the block to model_write_blocks().
 */
static ALWAYS_INLINE bool pio_cut_through(struct model_host *host, uint32_t offset,
					  const uint8_t *block, transmit_function *transmit)
{
	uint32_t number = pio_context_of(offset);
	uint64_t pbc = pbc_at(block);
	uint32_t bytes = field_get(PBC_LENGTH_DWS, pbc) * 4 - PBC_BYTES;

	if (offset < PIO_SOP_WINDOW(0) || number >= TXE_NUM_CONTEXTS || bytes > MODEL_HEAD_BYTES)
		return false;
	const struct model_send_context *context = &host->adapter->send_contexts[number];
	struct model_packet packet = { block + PBC_BYTES, bytes, bytes, NULL, 0 };

	return likely(!context->occupied && pio_block_of(offset) == context->head &&
		      pio_is_running(context)) &&
	       pio_send_head(host, number, pbc, &packet, 1, transmit);
}
