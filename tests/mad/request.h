/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Requests are built and replies read by byte offset, so that a wrong struct in lib/mad shows. */
#pragma once

#include "chip/port.h"
#include "mad/mad.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define ONE_PORT 0x01000000
#define STATUS 4

static inline void put(struct mad *mad, size_t offset, size_t bytes, uint64_t value)
{
	for (size_t i = 0; i < bytes; i++)
		mad->bytes[offset + i] = value >> 8 * (bytes - 1 - i);
	mad->length = MAX(mad->length, offset + bytes);
}

static inline uint64_t get(const struct mad *mad, size_t offset, size_t bytes)
{
	uint64_t value = 0;

	assert_in_range(offset + bytes, 1, mad->length);
	for (size_t i = 0; i < bytes; i++)
		value = value << 8 | mad->bytes[offset + i];
	return value;
}

static inline struct mad request(uint8_t class, uint8_t method, uint16_t attribute,
				 uint32_t modifier)
{
	struct mad mad = { .bytes = { 0x80, class, 0x80, method }, .pkey = 0xffff };

	put(&mad, 16, 2, attribute);
	put(&mad, 20, 4, modifier);
	put(&mad, 24, 8, 0);
	return mad;
}

/* A port whose link has just come up. */
static inline struct port new_port(void)
{
	return (struct port){
		.identity = { .guid = 0x0011750101abcdef, .device_id = 0x24f0, .revision = 0x11 },
		.config = { .pkeys = { 0x8001, 0x7fff },
			    .mtus = { 4096, [15] = 2048 },
			    .widths_enabled = PORT_WIDTH_4X,
			    .crcs_enabled = PORT_ALL_CRCS },
		.link = { .neighbor_guid = 0x0011750102000007, .neighbor_port = 7, .width = 8 },
		.link_ups = 1,
		.state = PORT_INIT,
		.phys_state = PORT_PHYS_LINK_UP,
	};
}
