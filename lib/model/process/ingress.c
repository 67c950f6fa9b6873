/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes packets from the wires that lead to a channel's receive context, and gives them to it. */
#include "channel.h"
#include "saboteur.h"

#include <stdlib.h>

/* What one poll delivers, so that the driver meets it while it is still in the cache. */
#define PACKETS_PER_POLL 32
#define BYTES_PER_POLL (32 * KIB)
#define POLLS_BEFORE_BATCHING 2

struct budget {
	uint32_t packets;
	int32_t bytes;
};

static struct wire_receiver *find_receiver(struct process_channel *channel, uint32_t index)
{
	for (uint32_t i = 0; i < channel->receiver_count; i++)
		if (channel->receivers[i].index == index)
			return &channel->receivers[i];
	return NULL;
}

static struct wire_receiver *add_receiver(struct process_channel *channel, uint32_t index)
{
	struct wire *wire = fabric_open_wire(channel->fabric, index);
	struct wire_receiver *receivers =
		wire ? reallocarray(channel->receivers, channel->receiver_count + 1,
				    sizeof(*receivers))
		     : NULL;

	if (!receivers)
		return NULL;
	struct wire_position consumed = wire->consumed;
	channel->receivers = receivers;
	receivers[channel->receiver_count] =
		(struct wire_receiver){ .wire = wire, .consumed = consumed, .index = index };
	return &receivers[channel->receiver_count++];
}

static COLD void find_wires(struct process_channel *channel)
{
	struct fabric *fabric = channel->fabric;
	uint32_t wanted = CLAIM_TAKEN | place_of(channel_bus(channel)->node, channel->context);

	channel->wire_changes_seen = *channel->wire_changes;
	for (uint32_t index = 0; index < fabric->wires_used; index++) {
		uint32_t claim = fabric->claims[index];

		if ((claim & (CLAIM_TAKEN | CLAIM_CONTEXT)) != wanted)
			continue;
		struct wire_receiver *receiver =
			find_receiver(channel, index) ?: add_receiver(channel, index);
		if (receiver)
			receiver->closed = claim & CLAIM_CLOSED;
		else
			channel->wire_changes_seen--; /* to try again */
	}
}

static ALWAYS_INLINE void make_room(struct process_channel *channel, struct wire_receiver *receiver)
{
	struct wire *wire = receiver->wire;

	atomic_store_explicit(&wire->consumed, receiver->consumed, memory_order_release);
	uint32_t waiter = atomic_load_explicit(&wire->waiter, memory_order_relaxed);
	if (unlikely(waiter)) {
		atomic_store_explicit(&wire->waiter, 0, memory_order_relaxed);
		fabric_interrupt_context(channel->fabric, waiter - 1);
	}
}

/* What is on the wires was meant for the context's last owner. */
void ingress_attach(struct process_channel *channel, uint32_t context)
{
	struct model_packet packet;
	struct iovec data;

	channel->context = context;
	channel->wire_changes =
		&channel->fabric->nodes[channel_bus(channel)->node].wire_changes[context];
	find_wires(channel);
	for (uint32_t i = 0; i < channel->receiver_count; i++) {
		while (wire_peek(&channel->receivers[i], &packet, &data))
			wire_advance(&channel->receivers[i].consumed, data.iov_len);
		make_room(channel, &channel->receivers[i]);
	}
}

void ingress_detach(struct process_channel *channel)
{
	free(channel->receivers);
	channel->receivers = NULL;
	channel->receiver_count = 0;
	channel->wire_changes = NULL;
	channel->context = MODEL_NONE;
}

static NOINLINE void drain(struct process_channel *channel, struct wire_receiver *receiver,
			   struct budget *budget)
{
	uint32_t allowed =
		unlikely(channel->host.faulty) ? saboteur_due(channel, receiver) : UINT32_MAX;
	struct model_packet packet;
	struct iovec data;

	/* Looking at the next slot costs a cache miss, which a lone packet should not wait for. */
	if (++receiver->busy_polls <= POLLS_BEFORE_BATCHING)
		allowed = MIN(allowed, 1);
	for (;
	     allowed && budget->packets && budget->bytes > 0 && wire_peek(receiver, &packet, &data);
	     allowed--) {
		if (model_receive(&channel->host, channel->context, &packet) == MODEL_BLOCKED)
			break;
		wire_advance(&receiver->consumed, data.iov_len);
		budget->packets--;
		budget->bytes -= (int32_t)data.iov_len;
	}
	__builtin_prefetch(&receiver->wire->slots[receiver->consumed.slots % WIRE_SLOTS]);
	make_room(channel, receiver);
}

static COLD void remove_receiver(struct process_channel *channel, struct wire_receiver *receiver)
{
	fabric_free_wire(channel->fabric, receiver->index);
	*receiver = channel->receivers[--channel->receiver_count];
}

bool ingress_poll(struct process_channel *channel)
{
	struct budget budget = { PACKETS_PER_POLL, BYTES_PER_POLL };

	if (unlikely(!channel->wire_changes))
		return false;
	if (unlikely(atomic_load_explicit(channel->wire_changes, memory_order_acquire) !=
		     channel->wire_changes_seen))
		find_wires(channel);

	/* Each poll starts after the wire at which the last one ran out of budget. */
	for (uint32_t left = channel->receiver_count; left && budget.packets && budget.bytes > 0;
	     left--) {
		if (++channel->next_receiver >= channel->receiver_count)
			channel->next_receiver = 0;
		struct wire_receiver *receiver = &channel->receivers[channel->next_receiver];

		if (wire_label(receiver->wire, receiver->consumed.slots)) {
			drain(channel, receiver, &budget);
		} else if (unlikely(receiver->closed)) {
			remove_receiver(channel, receiver);
			return true; /* the other wires have moved, so poll again */
		} else {
			receiver->busy_polls = 0;
		}
	}
	return budget.packets != PACKETS_PER_POLL;
}
