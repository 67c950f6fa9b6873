/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The EPROM. It is erased but for a small platform configuration, which says whether the port has a
 * QSFP connector and how to tune for it. The format is that of hfi1/platform.h and
 * firmware.c:parse_platform_config. The values are arbitrary, and differ so that a mix-up shows.
 */
#include "blocks.h"

#define SEGMENT_BYTES (128 * KIB)
#define ERASED UINT32_MAX
#define CONFIG_MAGIC 0x3d4f5041
#define CRC32_POLYNOMIAL 0xedb88320

enum {
	SYSTEM_TABLE = 1,
	PORT_TABLE,
	RX_PRESET_TABLE,
	TX_PRESET_TABLE
};
enum {
	PORT_DISCONNECTED = 1,
	PORT_FIXED,
	PORT_QSFP = 4
};

/* Record 0 of each type says where the fields of record 1 are. */
#define FIELD(first_bit, bits) ((bits) << 16 | (first_bit))

struct table {
	uint32_t type;
	uint32_t record;
	uint32_t length;
	uint32_t dwords[18];
};

// clang-format off
static const struct table tables[] = {
	/* The format's version, the highest power class and a cable's default attenuation. */
	{ SYSTEM_TABLE, 0, 13, { [6] = FIELD(0, 8), [9] = FIELD(8, 4), [11] = FIELD(16, 8) } },
	{ SYSTEM_TABLE, 1, 1, { 4 | 7 << 8 | 9 << 16 } },
	/* The port's type, its local and remote attenuation in dB, and which presets it takes. */
	{ PORT_TABLE, 0, 18, { [1] = FIELD(0, 4), [3] = FIELD(8, 6), [13] = FIELD(16, 6),
			       FIELD(32, 4), FIELD(36, 4), FIELD(40, 4) } },
	{ PORT_TABLE, 1, 8, { 3 << 8 | 4 << 16, 0x110, [4] = PORT_DISCONNECTED } },
	/* Presets have a field in each nibble, in order. */
	{ RX_PRESET_TABLE, 0, 7, { 0, FIELD(0, 1), FIELD(4, 1), FIELD(8, 1), FIELD(12, 1),
				   FIELD(16, 4), FIELD(20, 4) } },
	{ RX_PRESET_TABLE, 1, 2, { 0, 0x151111 } },
	{ TX_PRESET_TABLE, 0, 8, { 0, FIELD(0, 4), FIELD(4, 4), FIELD(8, 4), FIELD(12, 1),
				   FIELD(16, 1), FIELD(20, 1), FIELD(24, 4) } },
	{ TX_PRESET_TABLE, 1, 2, { 0x0000111, 0x6011752 } },
};
// clang-format on

static uint32_t crc_of(const struct table *table)
{
	uint32_t crc = UINT32_MAX;

	for (uint32_t i = 0; i < table->length; i++) {
		crc ^= table->dwords[i];
		for (int bit = 0; bit < 32; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
	}
	return ~crc;
}

/* A table is stored as a header, the header inverted, its dwords and their CRC-32. */
static uint32_t stored_dwords(const struct table *table)
{
	return table->length + 3;
}

static uint32_t read_table(struct table table, uint32_t index, enum model_cable cable)
{
	uint32_t header = table.type << 28 | table.length << 16 | table.record;

	if (table.type == PORT_TABLE && table.record)
		table.dwords[0] |= cable == MODEL_CABLE_BACKPLANE ? PORT_FIXED : PORT_QSFP;
	if (index < 2)
		return index ? ~header : header;
	return index - 2 < table.length ? table.dwords[index - 2] : crc_of(&table);
}

/* The magic number and the whole length come first. */
static uint32_t read_config(uint32_t offset, enum model_cable cable)
{
	uint64_t index = offset / 4;
	uint32_t end = 2;

	for (const struct table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
		if (index - end < stored_dwords(table))
			return read_table(*table, index - end, cable);
		end += stored_dwords(table);
	}
	if (index < 2)
		return index ? end : CONFIG_MAGIC;
	return ERASED;
}

/* eprom.c:read_segment_platform_config. The file is split by the directory and the next ROM. */
static uint32_t read_with_directory(uint32_t address, enum model_cable cable)
{
	enum {
		ROM_BYTES = 4096,
		BYTES_BEFORE_DIRECTORY = 40,
		DIRECTORY_DWORDS = 6,
		DIRECTORY_AT = SEGMENT_BYTES - 4 * DIRECTORY_DWORDS,
		FILE_AT = DIRECTORY_AT - BYTES_BEFORE_DIRECTORY,
		REST_AT = SEGMENT_BYTES + ROM_BYTES,
		PLATFORM_FILE = 2,
		VERSION_1_WITH_ONE_ENTRY = 1 << 16 | 1,
		FOOTER_MAGIC = 0x6d727065,
	};
	const uint32_t directory[DIRECTORY_DWORDS] = {
		PLATFORM_FILE,
		FILE_AT,
		4 * read_config(4, cable),
		ROM_BYTES,
		VERSION_1_WITH_ONE_ENTRY,
		FOOTER_MAGIC,
	};

	if (address >= REST_AT)
		return read_config(address - REST_AT + BYTES_BEFORE_DIRECTORY, cable);
	if (address < FILE_AT || address >= SEGMENT_BYTES)
		return ERASED;
	return address < DIRECTORY_AT ? read_config(address - FILE_AT, cable)
				      : directory[(address - DIRECTORY_AT) / 4];
}

/* Cards have either of two layouts. The cable picks one here, only so that both are met. */
uint32_t eprom_read(uint32_t address, enum model_cable cable)
{
	return cable == MODEL_CABLE_OPTICAL ? read_with_directory(address, cable)
					    : read_config(address - SEGMENT_BYTES, cable);
}
