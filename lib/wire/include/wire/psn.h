/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packet sequence numbers. Omni-Path counts them in 31 bits (hfi1/verbs.h:PSN_MASK). */
#pragma once

#include <stdint.h>

#define PSN_MASK 0x7fffffffU
/* Verbs and the connection manager carry only the starting value's low 24 bits. */
#define PSN_VERBS_MASK 0xffffffU

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
	return (psn + count) & PSN_MASK;
}

static inline uint32_t psn_previous(uint32_t psn)
{
	return (psn - 1) & PSN_MASK;
}

/* How far @psn is after @origin; negative if it is before. */
static inline int32_t psn_distance(uint32_t psn, uint32_t origin)
{
	return (int32_t)((psn - origin) << 1) >> 1;
}
