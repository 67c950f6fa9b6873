/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * There are two layouts (hfi1/eprom.c). The old one has the configuration right after the first
 * segment. In the new one, that segment ends with a directory, and every segment starts with a ROM.
 */
#include "eprom.h"

#include "asic.h"
#include "state.h"

#include <string.h>

#define SEGMENT_BYTES (128 * 1024U)
#define FOOTER_MAGIC "eprm"
#define FOOTER_VERSION 1
#define PLATFORM_FILE 2

struct directory_entry {
	uint32_t type;
	uint32_t offset;
	uint32_t size;
};

/* The entries come just before it. */
struct directory_footer {
	uint32_t rom_size;
	uint16_t entries;
	uint16_t version;
	char magic[4];
};

static void command(struct chip *chip, enum eprom_command code, uint32_t address)
{
	chip_write(chip, ASIC_EEP_ADDR_CMD,
		   field_put(ASIC_EEP_ADDR_CMD_COMMAND, code) |
			   field_put(ASIC_EEP_ADDR_CMD_EP_ADDR, address));
}

static void read_bytes(struct chip *chip, uint32_t address, void *bytes, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		uint32_t page[EP_PAGE_SIZE / 4];
		uint32_t skip = (address + done) % EP_PAGE_SIZE;
		uint32_t part = MIN(length - done, EP_PAGE_SIZE - skip);

		command(chip, EP_CMD_READ_DATA, address + done - skip);
		for (size_t i = 0; i < ARRAY_SIZE(page); i++)
			page[i] = chip_read(chip, ASIC_EEP_DATA);
		command(chip, EP_CMD_NOP, 0);
		memcpy((uint8_t *)bytes + done, (uint8_t *)page + skip, part);
		done += part;
	}
}

/* A file that reaches the directory, or its segment's end, goes on after the next segment's ROM. */
static size_t read_file(struct chip *chip, const struct directory_entry *entry, uint32_t directory,
			uint32_t rom_size, uint8_t *config)
{
	uint32_t address = entry->offset;
	uint32_t done = 0;

	if (entry->size > EPROM_CONFIG_BYTES || address > ASIC_EEP_ADDR_CMD_EP_ADDR ||
	    (address >= directory && address < SEGMENT_BYTES))
		return 0;
	while (done < entry->size) {
		uint32_t next_segment = align_down(address, SEGMENT_BYTES) + SEGMENT_BYTES;
		uint32_t end = address < directory ? directory : next_segment;
		uint32_t part = MIN(entry->size - done, end - address);

		read_bytes(chip, address, config + done, part);
		done += part;
		address = next_segment + rom_size;
	}
	return done;
}

static size_t read_listed_config(struct chip *chip, const struct directory_footer *footer,
				 uint8_t *config)
{
	uint32_t size = sizeof(*footer) + footer->entries * sizeof(struct directory_entry);

	if (footer->version != FOOTER_VERSION || (uint64_t)footer->rom_size + size > SEGMENT_BYTES)
		return 0;
	for (uint32_t i = 0; i < footer->entries; i++) {
		struct directory_entry entry;

		read_bytes(chip, SEGMENT_BYTES - size + i * sizeof(entry), &entry, sizeof(entry));
		if (entry.type == PLATFORM_FILE)
			return read_file(chip, &entry, SEGMENT_BYTES - size, footer->rom_size,
					 config);
	}
	return 0;
}

static size_t read_config(struct chip *chip, uint8_t *config)
{
	struct directory_footer footer;

	read_bytes(chip, SEGMENT_BYTES - sizeof(footer), &footer, sizeof(footer));
	if (memcmp(footer.magic, FOOTER_MAGIC, sizeof(footer.magic)) == 0)
		return read_listed_config(chip, &footer, config);
	read_bytes(chip, SEGMENT_BYTES, config, EPROM_CONFIG_BYTES);
	return memcmp(config, PLATFORM_MAGIC, strlen(PLATFORM_MAGIC)) == 0 ? EPROM_CONFIG_BYTES : 0;
}

int eprom_read_platform(struct chip *chip, uint8_t config[EPROM_CONFIG_BYTES], size_t *length,
			struct failure *failure)
{
	int error = asic_acquire(chip, CR_EPROM, failure);

	if (error)
		return error;
	chip_write(chip, ASIC_EEP_CTL_STAT, ASIC_EEP_CTL_STAT_EP_RESET);
	chip_write(chip, ASIC_EEP_CTL_STAT, field_put(ASIC_EEP_CTL_STAT_RATE_SPI, EP_SPEED_FULL));
	command(chip, EP_CMD_RELEASE_POWERDOWN_NOID, 0);
	*length = read_config(chip, config);
	return asic_release(chip, CR_EPROM, failure);
}
