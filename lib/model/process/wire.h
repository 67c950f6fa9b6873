/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A wire carries packets from one channel to one receive context. Each packet takes a slot, which
 * is one cache line and all that a short packet needs; the rest of a long one is in @data. The
 * sender publishes a slot by writing its label last. The receiver alone advances @consumed, and the
 * wire is full when the sender is a whole ring ahead of that in slots or in data. Neither end waits
 * for the other, so either may die at any instruction.
 */
#pragma once

#include "../packet.h"

#include <stdatomic.h>

#define WIRE_SLOTS 512
#define WIRE_LOOKAHEAD 8 /* slots */
#define WIRE_DATA_BYTES (256 * KIB)

/* A label is the packet's flags, with these in bits that the RHF uses for other things. */
#define LABEL_DWORDS RHF_PKT_LEN
#define LABEL_HEAD_DWORDS RHF_RCV_SEQ
#define LABEL_LAP RHF_EGR_OFFSET /* counts from 1, so that a fresh slot is empty */

struct wire_slot {
	_Atomic uint64_t label;
	uint8_t head[MODEL_HEAD_BYTES];
};

/* Both counts wrap. */
struct wire_position {
	uint32_t slots;
	uint32_t bytes;
};

struct wire {
	struct wire_slot slots[WIRE_SLOTS];
	/* A packet that starts near the end runs on past it, and so is always in one piece. */
	uint8_t data[WIRE_DATA_BYTES + MODEL_MAX_PACKET_BYTES];
	_Atomic struct wire_position consumed CACHE_ALIGNED;
	/* One more than the place of a context to interrupt when there is room, or 0. */
	_Atomic uint32_t waiter;
};

static_assert(sizeof(struct wire_slot) == CACHE_LINE, "a short packet crosses in one line");

/* Which way of copying into the wire has been the faster. wire.c explains. */
struct wire_filling {
	uint32_t packets;
	bool streams;
	uint64_t ticks[2]; /* for a trial through the cache, and for one past it */
};

struct wire_sender {
	struct wire *wire;
	struct wire_position produced;
	struct wire_position consumed; /* as last read */
	uint64_t full_since;           /* 0 once the receiver has moved */
	uint32_t index;
	struct wire_filling filling;
	/* Streamed data needs a fence before its label. One serves all the slots behind this one.
	 */
	struct wire_slot *withheld;
	uint64_t withheld_label;
};

struct wire_receiver {
	struct wire *wire;
	struct wire_position consumed;
	uint32_t index;
	uint32_t busy_polls; /* in a row that have found a packet */
	bool closed;
	/* While packets are being delayed: the slots before @sighted had come by @sighted_at. */
	uint32_t sighted;
	uint64_t sighted_at;
};

static inline uint64_t wire_lap(uint32_t slots)
{
	return field_put(LABEL_LAP, slots / WIRE_SLOTS + 1);
}

static inline void wire_advance(struct wire_position *position, uint32_t data_bytes)
{
	position->slots++;
	position->bytes += align_up(data_bytes, CACHE_LINE);
}

static inline bool wire_seems_free(const struct wire_sender *sender, uint32_t data_bytes)
{
	return sender->produced.slots - sender->consumed.slots < WIRE_SLOTS &&
	       sender->produced.bytes + data_bytes - sender->consumed.bytes <= WIRE_DATA_BYTES;
}

/*
 * Copies what follows the first @offset bytes of a packet to the next free data. Returns whether it
 * streamed them.
 */
bool wire_fill(struct wire_sender *sender, struct model_packet packet, uint32_t offset);
/* For a sender with a slot withheld: lets the receiver see it, and so all that follow. */
void wire_publish(struct wire_sender *sender);

/* Returns false if the wire is full. */
static ALWAYS_INLINE bool wire_put(struct wire_sender *sender, const struct model_packet *packet)
{
	struct wire *wire = sender->wire;
	struct wire_slot *slot = &wire->slots[sender->produced.slots % WIRE_SLOTS];
	uint32_t head_bytes = align_down(MIN(packet->head_bytes, MODEL_HEAD_BYTES), 4);
	uint32_t data_bytes = packet->bytes - head_bytes;

	if (unlikely(!wire_seems_free(sender, data_bytes))) {
		struct wire_position consumed =
			atomic_load_explicit(&wire->consumed, memory_order_acquire);

		if (consumed.slots == sender->consumed.slots)
			return false;
		sender->consumed = consumed;
		sender->full_since = 0;
		if (!wire_seems_free(sender, data_bytes))
			return false;
	}

	bool streamed = data_bytes && wire_fill(sender, *packet, head_bytes);
	uint64_t label = packet->flags | field_put(LABEL_DWORDS, packet->bytes / 4) |
			 field_put(LABEL_HEAD_DWORDS, head_bytes / 4) |
			 wire_lap(sender->produced.slots);

	/* The receiver has had that line, and taking it back would hold up a later packet. */
	prefetch_for_write(&wire->slots[(sender->produced.slots + WIRE_LOOKAHEAD) % WIRE_SLOTS]);
	memcpy(slot->head, packet->head, MODEL_HEAD_BYTES);
	if (streamed && !sender->withheld) {
		sender->withheld = slot;
		sender->withheld_label = label;
	} else {
		atomic_store_explicit(&slot->label, label, memory_order_release);
	}
	wire_advance(&sender->produced, data_bytes);
	return true;
}

/* The label of the packet that is number @slots on the wire, or 0 if it has not come. */
static ALWAYS_INLINE uint64_t wire_label(const struct wire *wire, uint32_t slots)
{
	uint64_t label =
		atomic_load_explicit(&wire->slots[slots % WIRE_SLOTS].label, memory_order_acquire);

	return (label & LABEL_LAP) == wire_lap(slots) ? label : 0;
}

/* Describes the next packet, if there is one. It stays on the wire until wire_advance(). */
static ALWAYS_INLINE bool wire_peek(const struct wire_receiver *receiver,
				    struct model_packet *packet, struct iovec *data)
{
	struct wire *wire = receiver->wire;
	uint64_t label = wire_label(wire, receiver->consumed.slots);

	if (!label)
		return false;
	packet->head = wire->slots[receiver->consumed.slots % WIRE_SLOTS].head;
	packet->head_bytes = field_get(LABEL_HEAD_DWORDS, label) * 4;
	packet->bytes = field_get(LABEL_DWORDS, label) * 4;
	packet->rest = data;
	packet->flags = label & ~(LABEL_DWORDS | LABEL_HEAD_DWORDS | LABEL_LAP);
	data->iov_base = &wire->data[receiver->consumed.bytes % WIRE_DATA_BYTES];
	data->iov_len = packet->bytes - packet->head_bytes;
	return true;
}
