/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A step is one batch of requests of one kind, and what memory must hold before and after it.
 *
 * Each request has a slot of its own in each side's region: guard bytes, then the message in one or
 * more pieces with guard bytes between them, then guard bytes again.
 */
#pragma once

#include "endpoint.h"
#include "hfi1u/compiler.h"

enum trait {
	RECEIVED = BIT(0),  /* consumes a receive request */
	IMMEDIATE = BIT(1), /* carries immediate data */
	REMOTE = BIT(2),    /* names the target's memory */
	FETCHES = BIT(3),   /* data flows to the initiator */
	ATOMIC = BIT(4),
	INLINED = BIT(5),
	EARLY = BIT(6), /* is posted well before its receive, and so meets RNR NAKs */
	RETURNED =
		BIT(7), /* is followed by a fenced write of the fetched data, to a further slot */
};

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completion;
	unsigned int traits;
};

enum side {
	INITIATOR,
	TARGET,
	SIDES
};

struct shape {
	const char *name;
	unsigned int offset[SIDES]; /* from a page boundary */
	unsigned int pieces;
};

#define OPERATIONS 11
#define SHAPES 4
extern const struct operation operations[OPERATIONS];
extern const struct shape shapes[SHAPES];

enum waiting {
	SLEEPING,
	SPINNING,
	POLLING
};

/* As it crosses the control connection. */
struct step {
	uint64_t seed;
	uint32_t size;
	uint16_t depth;
	uint8_t operation;
	uint8_t shape;
	uint8_t waiting; /* what the target does meanwhile */
	bool mixed;      /* every second request is small, whatever the size */
};

enum moment {
	BEFORE,
	AFTER
};

static inline bool step_is(const struct step *step, enum trait trait)
{
	return operations[step->operation].traits & trait;
}

/* The first word of a region is no slot's: it tells a spinning target that the step is over. */
size_t step_region_size(const struct step *step, enum side side);

uint32_t step_length(const struct step *step, unsigned int slot);
uint32_t step_immediate(const struct step *step, unsigned int slot);

/* What a slot of the target's holds for an atomic operation. */
uint64_t step_word(const struct step *step, unsigned int slot, enum moment moment);

/* Describes a slot of the region at @base, and returns the number of pieces. */
int step_pieces(const struct step *step, enum side side, unsigned int slot, uint64_t base,
		uint32_t key, struct ibv_sge pieces[ENDPOINT_MAX_PIECES]);

void step_prepare(const struct step *step, enum side side, const struct ibv_mr *region);
/* Overwrites all that the initiator sends. */
void step_wipe(const struct step *step, const struct ibv_mr *region);
void step_verify(const struct step *step, enum side side, const struct ibv_mr *region);

_Noreturn void step_fail(const struct step *step, const char *format, ...) PRINTF_LIKE(2, 3);
