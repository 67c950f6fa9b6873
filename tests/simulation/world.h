/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What all of the simulation shares: one source of chance, one clock and one verdict. The linker
 * sends the product's calls for time and heap here, so nothing else can make two runs differ.
 */
#pragma once

#include "hfi1u/clock.h"
#include "hfi1u/compiler.h"
#include "hfi1u/random.h"

struct world {
	uint64_t random;
	uint64_t now;
	uint64_t digest; /* of all that has happened since world_begin() */
	int64_t allocations;
	bool real_time; /* for the daemon's work on the chip, which spins on the clock */
	bool verbose;
};

extern struct world world;

void world_begin(uint64_t seed);

static inline uint32_t below(uint32_t limit)
{
	return random_below(&world.random, limit);
}

/* Never, for 0. */
static inline bool one_in(uint32_t count)
{
	return count && !below(count);
}

#define ANY(...) ((const uint32_t[]){ __VA_ARGS__ })[below(sizeof((uint32_t[]){ __VA_ARGS__ }) / 4)]

static inline void world_absorb(uint64_t value)
{
	world.digest ^= value;
	world.digest = random_next(&world.digest);
}

void world_print(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void violation(const char *format, ...) PRINTF_LIKE(1, 2);

#define narrate(...) (unlikely(world.verbose) ? world_print(__VA_ARGS__) : (void)0)
#define require(condition, ...) (likely(condition) ? (void)0 : violation(__VA_ARGS__))
/* For a call that returns an errno. */
#define must(call) require(!(call), "%s failed", #call)
