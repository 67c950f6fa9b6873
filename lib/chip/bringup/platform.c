/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The file is a series of tables of little-endian dwords (hfi1/firmware.c:parse_platform_config).
 * Each kind comes twice: once as data, and once as metadata that says where each field is.
 */
#include "platform.h"

#include "eprom.h"
#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define HEADER_RECORD BITS(5, 0) /* 0 for metadata */
#define HEADER_DWORDS BITS(27, 16)
#define HEADER_KIND BITS(31, 28)
#define METADATA_FIRST_BIT BITS(14, 0)
#define METADATA_BITS BITS(31, 16)
/* The oldest format that Linux takes, which does not state its length. */
#define FORMAT_4 4
#define FORMAT_4_DWORDS 132
#define PORT_RECORD_DWORDS 4

/* Kinds and fields are numbered as in platform.h. */
enum table_kind {
	SYSTEM_TABLE = 1,
	PORT_TABLE,
	RX_PRESET_TABLE,
	TX_PRESET_TABLE,
	TABLE_KINDS = 16,
};

enum system_field {
	SYSTEM_META_VERSION = 6,
	SYSTEM_QSFP_POWER_CLASS_MAX = 9,
	SYSTEM_QSFP_ATTENUATION_DEFAULT_25G = 11,
};

enum port_field {
	PORT_PORT_TYPE = 1,
	PORT_LOCAL_ATTEN_25G = 3,
	PORT_REMOTE_ATTEN_25G = 13,
	PORT_TX_PRESET_IDX_ACTIVE_NO_EQ,
	PORT_TX_PRESET_IDX_ACTIVE_EQ,
	PORT_RX_PRESET_IDX,
};

enum rx_preset_field {
	RX_CDR_APPLY = 1,
	RX_EMP_APPLY,
	RX_AMP_APPLY,
	RX_CDR,
	RX_EMP,
	RX_AMP,
};

enum tx_preset_field {
	TX_PRECUR = 1,
	TX_ATTN,
	TX_POSTCUR,
	TX_CDR_APPLY,
	TX_EQ_APPLY,
	TX_CDR,
	TX_EQ,
};

struct dwords {
	const uint32_t *first;
	uint32_t count;
};

struct table {
	struct dwords metadata;
	struct dwords data;
};

/* A record of a table, which starts at dword @start of its data. */
struct record {
	const struct table *table;
	uint32_t start;
};

/* Each table is a header, the header's complement, the contents and their CRC. */
static bool find_tables(const uint32_t *file, size_t dwords, struct table *tables)
{
	size_t position = 2, end;

	if (dwords < 2 || memcmp(file, PLATFORM_MAGIC, sizeof(*file)) != 0)
		return false;
	end = file[1];
	if (end > EPROM_CONFIG_BYTES / 4) {
		position = 1;
		end = FORMAT_4_DWORDS;
	}
	if (end > dwords)
		return false;
	while (position < end) {
		uint32_t header = file[position];
		uint32_t count = field_get(HEADER_DWORDS, header);
		struct table *table = &tables[field_get(HEADER_KIND, header)];
		struct dwords *part = header & HEADER_RECORD ? &table->data : &table->metadata;

		if (position + count + 3 > end || file[position + 1] != ~header)
			return false;
		*part = (struct dwords){ file + position + 2, count };
		if (crc32(0, (const Bytef *)part->first, 4 * count) != part->first[count])
			return false;
		position += count + 3;
	}
	return true;
}

/* A field that the file lacks reads as 0. Those that we use are no wider than a byte. */
static uint8_t field_of(struct record record, uint32_t field)
{
	const struct table *table = record.table;
	uint32_t first_bit, bits, index;

	if (field >= table->metadata.count)
		return 0;
	first_bit = field_get(METADATA_FIRST_BIT, table->metadata.first[field]);
	bits = field_get(METADATA_BITS, table->metadata.first[field]);
	index = record.start + first_bit / 32;
	if (index >= table->data.count)
		return 0;
	return table->data.first[index] >> first_bit % 32 & (BIT(MIN(bits, 8)) - 1);
}

static struct cable_preset preset_of(struct record record, uint32_t apply, uint32_t value)
{
	return (struct cable_preset){ field_of(record, apply), field_of(record, value) };
}

static struct transmit_preset transmit_preset(const struct table *tables, uint32_t index)
{
	struct record record = { &tables[TX_PRESET_TABLE], index };

	return (struct transmit_preset){
		.precursor = field_of(record, TX_PRECUR),
		.attenuation = field_of(record, TX_ATTN),
		.postcursor = field_of(record, TX_POSTCUR),
		.clock_recovery = preset_of(record, TX_CDR_APPLY, TX_CDR),
		.equalisation = preset_of(record, TX_EQ_APPLY, TX_EQ),
	};
}

static struct receive_preset receive_preset(const struct table *tables, uint32_t index)
{
	struct record record = { &tables[RX_PRESET_TABLE], index };

	return (struct receive_preset){
		.clock_recovery = preset_of(record, RX_CDR_APPLY, RX_CDR),
		.emphasis = preset_of(record, RX_EMP_APPLY, RX_EMP),
		.amplitude = preset_of(record, RX_AMP_APPLY, RX_AMP),
	};
}

static bool parse(struct chip *chip, const uint32_t *file, size_t length)
{
	struct table tables[TABLE_KINDS] = { 0 };
	struct record system = { &tables[SYSTEM_TABLE], 0 };
	struct record port = { &tables[PORT_TABLE], chip->hfi * PORT_RECORD_DWORDS };

	if (!find_tables(file, length / 4, tables) ||
	    field_of(system, SYSTEM_META_VERSION) < FORMAT_4)
		return false;
	chip->port.identity.type = field_of(port, PORT_PORT_TYPE);
	chip->platform = (struct platform){
		.local_loss = field_of(port, PORT_LOCAL_ATTEN_25G),
		.remote_loss = field_of(port, PORT_REMOTE_ATTEN_25G),
		.default_cable_loss = field_of(system, SYSTEM_QSFP_ATTENUATION_DEFAULT_25G),
		.highest_power_class = field_of(system, SYSTEM_QSFP_POWER_CLASS_MAX),
		.transmit = {
			transmit_preset(tables, field_of(port, PORT_TX_PRESET_IDX_ACTIVE_NO_EQ)),
			transmit_preset(tables, field_of(port, PORT_TX_PRESET_IDX_ACTIVE_EQ)),
		},
		.receive = receive_preset(tables, field_of(port, PORT_RX_PRESET_IDX)),
	};
	return true;
}

int platform_load(struct chip *chip, struct failure *failure)
{
	struct bus_owner *owner = chip->options.owner;
	uint32_t stored[EPROM_CONFIG_BYTES / 4];
	void *file = NULL;
	size_t length;
	int error = eprom_read_platform(chip, (uint8_t *)stored, &length, failure);

	if (error || parse(chip, stored, length))
		return error;
	if (owner->ops->read_firmware(owner, "hfi1_platform.dat", &file, &length, failure) ||
	    !parse(chip, file, length))
		chip_report(chip, "neither the EPROM nor hfi1_platform.dat holds a valid platform "
				  "configuration; the link will train untuned");
	free(file);
	return 0;
}
