/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A fuzzer runs a few seeds from FUZZ_SEED, and further ones until FUZZ_SECONDS have passed. */
#pragma once

#include "hfi1u/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static inline void fuzz_seeds(uint64_t least, void (*run)(uint64_t seed))
{
	uint64_t first = strtoull(getenv("FUZZ_SEED") ?: "1", NULL, 0), seed = first;
	uint64_t end = clock_now() + strtoull(getenv("FUZZ_SECONDS") ?: "0", NULL, 0) * SECOND;

	for (; seed < first + least || clock_now() < end; seed++) {
		printf("seed %" PRIu64 "\n", seed);
		fflush(stdout);
		run(seed);
	}
}
