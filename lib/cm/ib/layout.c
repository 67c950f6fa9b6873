/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Packing and unpacking by table. */
#include "ib/layout.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "members are widened by copying");

static uint64_t read_member(const struct layout *field, const uint8_t *member)
{
	uint64_t value = 0;

	memcpy(&value, member, field->member_size);
	return value;
}

void layout_pack(const struct layout *layout, const void *structure, void *wire)
{
	uint8_t *bytes = wire;

	for (const struct layout *field = layout; field->bits; field++) {
		const uint8_t *member = (const uint8_t *)structure + field->member_offset;

		if (field->member_size > sizeof(uint64_t)) {
			memcpy(bytes + field->first_bit / 8, member, field->bits / 8);
			continue;
		}

		uint64_t value = read_member(field, member) >> field->member_shift;

		for (unsigned bit = field->first_bit + field->bits; bit-- > field->first_bit;) {
			bytes[bit / 8] |= (value & 1) << (7 - bit % 8);
			value >>= 1;
		}
	}
}

void layout_unpack(const struct layout *layout, void *structure, const void *wire)
{
	const uint8_t *bytes = wire;

	for (const struct layout *field = layout; field->bits; field++) {
		uint8_t *member = (uint8_t *)structure + field->member_offset;
		uint64_t value = 0;

		if (field->member_size > sizeof(uint64_t)) {
			memcpy(member, bytes + field->first_bit / 8, field->bits / 8);
			continue;
		}
		for (unsigned bit = field->first_bit; bit < field->first_bit + field->bits; bit++)
			value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
		value = read_member(field, member) | value << field->member_shift;
		memcpy(member, &value, field->member_size);
	}
}
