/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Events that prove themselves whole: every field, and the length, follows from their number. */
#pragma once

#include "hfi1u/random.h"
#include "trace/trace.h"

#include <string.h>

#define NUMBERED_EVENTS "hfi1_mmu_rb_search,input_payload"
#define NUMBERED_MAX_BYTES 200

static inline size_t numbered_payload(uint64_t number, uint8_t payload[NUMBERED_MAX_BYTES])
{
	uint64_t state = number;

	for (size_t at = 0; at < NUMBERED_MAX_BYTES; at += sizeof(uint64_t)) {
		uint64_t word = at ? random_next(&state) : number;

		memcpy(payload + at, &word, sizeof(word));
	}
	return sizeof(number) + random_below(&state, NUMBERED_MAX_BYTES - sizeof(number));
}

static inline void numbered_emit(uint32_t writer, uint64_t number)
{
	uint8_t payload[NUMBERED_MAX_BYTES];

	if (number % 3)
		trace(hfi1_mmu_rb_search, number, ~number, writer);
	else
		trace(input_payload, writer, payload, numbered_payload(number, payload));
}
