/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Moves a structure's members to and from big-endian bit fields, as a table describes them. */
#pragma once

#include "hfi1u/compiler.h"

/* A member wider than eight bytes is copied as it is. A table ends with a zeroed entry. */
struct layout {
	uint16_t first_bit; /* counted from the top bit of byte 0, as the specification does */
	uint16_t bits;
	uint16_t member_offset;
	uint16_t member_size;
	uint8_t member_shift; /* for a member that the wire splits into pieces */
};

#define LAYOUT_PIECE(type, member, byte, bit, bits, shift)                                     \
	{                                                                                      \
		8 * (byte) + (bit), bits, offsetof(type, member), sizeof(((type *)0)->member), \
			shift                                                                  \
	}
#define LAYOUT(type, member, byte, bit, bits) LAYOUT_PIECE(type, member, byte, bit, bits, 0)

/* Both add to what is there, so their target starts zeroed. */
void layout_pack(const struct layout *layout, const void *structure, void *wire);
void layout_unpack(const struct layout *layout, void *structure, const void *wire);
