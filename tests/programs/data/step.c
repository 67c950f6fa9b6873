/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "step.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAGE 4096
#define GAP 37 /* between pieces */
#define GUARD_BYTE 0xa5
#define SMALL 8

const struct operation operations[OPERATIONS] = {
	{ "send", IBV_WR_SEND, IBV_WC_SEND, RECEIVED },
	{ "send-imm", IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, RECEIVED | IMMEDIATE },
	{ "send-inline", IBV_WR_SEND, IBV_WC_SEND, RECEIVED | INLINED },
	{ "rnr", IBV_WR_SEND, IBV_WC_SEND, RECEIVED | EARLY },
	{ "write", IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, REMOTE },
	{ "write-imm", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
	  REMOTE | RECEIVED | IMMEDIATE },
	{ "write-inline", IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, REMOTE | INLINED },
	{ "read", IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, REMOTE | FETCHES },
	{ "fence", IBV_WR_RDMA_READ, IBV_WC_RDMA_WRITE, REMOTE | FETCHES | RETURNED },
	{ "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, REMOTE | FETCHES | ATOMIC },
	{ "compare-swap", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, REMOTE | FETCHES | ATOMIC },
};

const struct shape shapes[SHAPES] = {
	{ "aligned", { 0, 0 }, 1 },
	{ "words", { 8, 4088 }, 1 },
	{ "odd", { 1, 4093 }, 1 },
	{ "scattered", { 4091, 7 }, ENDPOINT_MAX_PIECES },
};

void step_fail(const struct step *step, const char *format, ...)
{
	char problem[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	errx(EXIT_FAILURE, "%s, %u bytes, %s, step %lu: %s", operations[step->operation].name,
	     step->size, shapes[step->shape].name, step->seed, problem);
}

/* SplitMix64's finaliser: no two words of any two messages are alike. */
static uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static void write_pattern(char *memory, uint64_t pattern, size_t position, size_t size)
{
	for (size_t end = position + size; position < end;) {
		uint64_t word = scramble(pattern + position / sizeof(word));
		size_t skip = position % sizeof(word);
		size_t take = MIN(sizeof(word) - skip, end - position);

		if (likely(take == sizeof(word)))
			memcpy(memory, &word, sizeof(word));
		else
			memcpy(memory, (char *)&word + skip, take);
		memory += take;
		position += take;
	}
}

static unsigned int slot_count(const struct step *step, enum side side)
{
	return side == TARGET && step_is(step, RETURNED) ? 2 * step->depth : step->depth;
}

static size_t slot_size(const struct step *step)
{
	return align_up(step->size, PAGE) + 3 * PAGE;
}

static size_t slot_start(const struct step *step, unsigned int slot)
{
	return PAGE + slot * slot_size(step);
}

size_t step_region_size(const struct step *step, enum side side)
{
	return slot_start(step, slot_count(step, side));
}

uint32_t step_length(const struct step *step, unsigned int slot)
{
	return step->mixed && slot % step->depth % 2 ? MIN(step->size, SMALL) : step->size;
}

/* Which pattern a slot holds, or 0 for guard bytes alone. */
static uint64_t pattern_in(const struct step *step, enum side side, unsigned int slot,
			   enum moment moment)
{
	uint64_t pattern = scramble(step->seed << 16 | slot % step->depth) | 1;
	bool is_source =
		side == (step_is(step, FETCHES) ? TARGET : INITIATOR) && slot < step->depth;
	bool compare_fails = operations[step->operation].completion == IBV_WC_COMP_SWAP && slot % 2;

	if (moment == BEFORE)
		return is_source ? pattern : 0;
	if (is_source && step_is(step, INLINED))
		return 0; /* wiped as soon as it was posted */
	return is_source && step_is(step, ATOMIC) && !compare_fails ? ~pattern : pattern;
}

uint32_t step_immediate(const struct step *step, unsigned int slot)
{
	return pattern_in(step, TARGET, slot, AFTER) >> 32;
}

uint64_t step_word(const struct step *step, unsigned int slot, enum moment moment)
{
	return scramble(pattern_in(step, TARGET, slot, moment));
}

int step_pieces(const struct step *step, enum side side, unsigned int slot, uint64_t base,
		uint32_t key, struct ibv_sge pieces[ENDPOINT_MAX_PIECES])
{
	const struct shape *shape = &shapes[step->shape];
	uint64_t address = base + slot_start(step, slot) + PAGE + shape->offset[side];
	uint32_t left = step_length(step, slot);
	unsigned int most = side == TARGET && step_is(step, REMOTE) ? 1 : shape->pieces;
	int count = 0;

	pieces[0] = (struct ibv_sge){ .addr = address, .lkey = key };
	for (; left; count++) {
		/* The two sides cut a message at different places. */
		uint32_t length = count + 1U == most ? left : div_round_up(left, 3 + 2 * side);

		pieces[count] = (struct ibv_sge){ .addr = address, .length = length, .lkey = key };
		address += length + GAP;
		left -= length;
	}
	return count;
}

/* Writes what a slot should hold to @image, which stands for the slot's first byte. */
static void draw_slot(const struct step *step, enum side side, unsigned int slot,
		      enum moment moment, char *image)
{
	struct ibv_sge pieces[ENDPOINT_MAX_PIECES];
	int count = step_pieces(step, side, slot, -slot_start(step, slot), 0, pieces);
	uint64_t pattern = pattern_in(step, side, slot, moment);
	size_t position = 0;

	memset(image, GUARD_BYTE, slot_size(step));
	for (int i = 0; pattern && i < count; i++) {
		write_pattern(image + pieces[i].addr, pattern, position, pieces[i].length);
		position += pieces[i].length;
	}
}

void step_prepare(const struct step *step, enum side side, const struct ibv_mr *region)
{
	for (unsigned int slot = 0; slot < slot_count(step, side); slot++)
		draw_slot(step, side, slot, BEFORE, (char *)region->addr + slot_start(step, slot));
}

void step_wipe(const struct step *step, const struct ibv_mr *region)
{
	memset((char *)region->addr + slot_start(step, 0), GUARD_BYTE,
	       step->depth * slot_size(step));
}

void step_verify(const struct step *step, enum side side, const struct ibv_mr *region)
{
	char *expected = malloc(slot_size(step));

	if (!expected)
		step_fail(step, "out of memory");
	for (unsigned int slot = 0; slot < slot_count(step, side); slot++) {
		const char *actual = (char *)region->addr + slot_start(step, slot);
		size_t at = 0;

		draw_slot(step, side, slot, AFTER, expected);
		if (memcmp(actual, expected, slot_size(step)) == 0)
			continue;
		while (at + 1 < slot_size(step) && actual[at] == expected[at])
			at++;
		step_fail(step, "the %s's slot %u has %#x at offset %ld, not %#x (guards are %#x)",
			  side == TARGET ? "target" : "initiator", slot, (uint8_t)actual[at],
			  (long)(at - PAGE - shapes[step->shape].offset[side]),
			  (uint8_t)expected[at], GUARD_BYTE);
	}
	free(expected);
}
