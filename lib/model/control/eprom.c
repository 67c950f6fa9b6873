/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The EPROM. It is erased but for the least platform configuration that Linux accepts, which says
 * that the port is wired to a backplane and so needs no QSFP module. The format is that of
 * hfi1/platform.h and firmware.c:parse_platform_config.
 */
#include "blocks.h"

#define CONFIG_PARTITION (128 * KIB)
#define CONFIG_MAGIC 0x3d4f5041

#define SYSTEM_TABLE 1
#define PORT_TABLE 2
#define PORT_DISCONNECTED 1
#define PORT_FIXED 2

/* A table is a header, the header inverted, its dwords and their CRC-32. */
#define TABLE(length)                    \
	struct {                         \
		uint32_t header[2];      \
		uint32_t dwords[length]; \
		uint32_t crc;            \
	}
#define HEADER_WORD(type, length, record) ((uint32_t)(type) << 28 | (length) << 16 | (record))
#define HEADER(...)                                                 \
	{                                                           \
		HEADER_WORD(__VA_ARGS__), ~HEADER_WORD(__VA_ARGS__) \
	}
/* Record 0 of each type says where the fields of record 1 are. */
#define FIELD(first_bit, bits) ((bits) << 16 | (first_bit))

static const struct {
	uint32_t magic;
	uint32_t dwords;
	TABLE(13) system_fields;
	TABLE(1) system;
	TABLE(18) port_fields;
	TABLE(8) ports;
} config = {
	.magic = CONFIG_MAGIC,
	.dwords = sizeof(config) / 4,
	/* The format's version, the highest power class and a cable's default attenuation. */
	.system_fields = { HEADER(SYSTEM_TABLE, 13, 0),
			   { [6] = FIELD(0, 8), [9] = FIELD(8, 4), [11] = FIELD(16, 8) },
			   0x6355811e },
	.system = { HEADER(SYSTEM_TABLE, 1, 1), { 4 | 7 << 8 }, 0xab695ece },
	/* The port's type, and its local and remote attenuation in dB. */
	.port_fields = { HEADER(PORT_TABLE, 18, 0),
			 { [1] = FIELD(0, 4), [3] = FIELD(8, 6), [13] = FIELD(16, 6) },
			 0x986552d9 },
	.ports = { HEADER(PORT_TABLE, 8, 1),
		   { [0] = PORT_FIXED | 3 << 8 | 3 << 16, [4] = PORT_DISCONNECTED },
		   0xd82ed542 },
};

uint32_t eprom_read(uint32_t address)
{
	uint64_t offset = address - CONFIG_PARTITION;

	return offset < sizeof(config) ? ((const uint32_t *)&config)[offset / 4] : UINT32_MAX;
}
