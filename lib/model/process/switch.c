/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The switch: finds a packet's adapter and receive context, and puts it on the wire there. */
#include "channel.h"

#include <stdlib.h>

/* A switch's head-of-queue lifetime: a receiver that takes nothing for this long loses packets. */
#define STALL_LIMIT (100 * MILLISECOND)
/* Streamed packets that share a fence. */
#define MAX_WITHHELD 8

static COLD struct wire_sender *connect(struct process_channel *channel, uint32_t place)
{
	const struct process_bus *bus = channel_bus(channel);
	struct wire_sender *sender = calloc(1, sizeof(*sender));

	if (sender)
		sender->wire = fabric_claim_wire(channel->fabric, place_of(bus->node, bus->client),
						 place, &sender->index);
	if (!sender || !sender->wire) {
		free(sender);
		return NULL;
	}
	return channel->senders[place] = sender;
}

void switch_disconnect(struct process_channel *channel)
{
	for (uint32_t place = 0; place < PLACES; place++) {
		if (channel->senders[place])
			fabric_close_wire(channel->fabric, channel->senders[place]->index);
		free(channel->senders[place]);
	}
}

/* Returns true if the packet is to be discarded, rather than wait for room. */
static NOINLINE bool give_up_waiting(struct process_channel *channel, struct wire_sender *sender,
				     uint32_t place)
{
	uint64_t now = clock_now();

	if (!sender->full_since)
		sender->full_since = now;
	if (now - sender->full_since > STALL_LIMIT) {
		model_count_loss(channel->host.adapter, MODEL_LOSS_STALLED);
		return true;
	}
	/* Our owner may go to sleep, and this model runs only while it is awake. */
	if (channel->wire_changes &&
	    !atomic_load_explicit(&sender->wire->waiter, memory_order_relaxed))
		sender->wire->waiter = 1 + place_of(channel_bus(channel)->node, channel->context);
	fabric_interrupt_context(channel->fabric, place);
	return false;
}

void switch_publish(struct process_channel *channel)
{
	wire_publish(channel->senders[channel->withheld_place]);
	fabric_interrupt_context(channel->fabric, channel->withheld_place);
	channel->withheld_packets = 0;
}

static void withhold(struct process_channel *channel, uint32_t place)
{
	if (channel->withheld_packets && channel->withheld_place != place)
		switch_publish(channel);
	channel->withheld_place = place;
	if (++channel->withheld_packets == MAX_WITHHELD)
		switch_publish(channel);
}

static ALWAYS_INLINE bool send_to_node(struct process_channel *channel, uint32_t node,
				       struct model_packet *packet)
{
	uint32_t context = model_steer(&channel->fabric->nodes[node].adapter, packet);

	if (unlikely(context == MODEL_NONE))
		return true;
	uint32_t place = place_of(node, context);
	struct wire_sender *sender = channel->senders[place] ?: connect(channel, place);

	if (unlikely(!sender)) {
		model_count_loss(channel->host.adapter, MODEL_LOSS_NO_ROUTE);
		return true;
	}
	if (unlikely(!wire_put(sender, packet)))
		return give_up_waiting(channel, sender, place);
	if (unlikely(sender->withheld)) {
		withhold(channel, place);
		return true;
	}
	/* No fence comes between the two; the wait in bus.c makes up for that. */
	fabric_interrupt_context(channel->fabric, place);
	channel->last_delivery = (struct delivery){ packet->head, packet->flags, place };
	return true;
}

static bool node_is_up(const struct fabric *fabric, uint32_t node)
{
	return fabric->nodes[node].adapter.port.link != MODEL_LINK_DOWN;
}

/* A copy that finds no room is lost, since waiting would repeat those that have gone. */
static NOINLINE bool send_to_all(struct process_channel *channel, struct model_packet *packet)
{
	uint32_t own = channel_bus(channel)->node;

	if (!send_to_node(channel, own, packet))
		return false;
	for (uint32_t node = 0; node < channel->fabric->node_count; node++)
		if (node != own && node_is_up(channel->fabric, node) &&
		    !send_to_node(channel, node, packet))
			model_count_loss(channel->host.adapter, MODEL_LOSS_STALLED);
	return true;
}

static NOINLINE bool find_node(struct process_channel *channel, uint16_t dlid)
{
	for (uint32_t node = 0; node < channel->fabric->node_count; node++) {
		if (model_port_has_lid(&channel->fabric->nodes[node].adapter.port, dlid)) {
			channel->last_node = node;
			return true;
		}
	}
	model_count_loss(channel->host.adapter, MODEL_LOSS_NO_ROUTE);
	return false;
}

bool switch_forward(struct process_channel *channel, struct model_packet *packet)
{
	uint16_t dlid = be16toh(packet_lrh(packet)->dlid);

	if (unlikely(!model_port_has_lid(&channel->fabric->nodes[channel->last_node].adapter.port,
					 dlid))) {
		if (lid_is_multicast(dlid))
			return send_to_all(channel, packet);
		if (!find_node(channel, dlid))
			return true;
	}
	return send_to_node(channel, channel->last_node, packet);
}
