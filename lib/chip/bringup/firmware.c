/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sequences are those of hfi1/firmware.c. The adapter, not the host, checks signatures. */
#include "firmware.h"

#include "asic.h"
#include "dc8051.h"
#include "state.h"

#include <stdlib.h>
#include <string.h>

#define RSA_LIMIT (100 * MILLISECOND)
#define DC8051_CODE_BYTES (DC_DC8051_CFG_RAM_ACCESS_CTRL_ADDRESS + 1)
#define REINSTALL "install it again from Intel's hfi1 firmware (linux-firmware)"

static bool header_is_valid(const struct css_header *css)
{
	return css->module_type == CSS_MODULE_TYPE && css->header_len == CSS_HEADER_LEN &&
	       css->header_version == CSS_HEADER_VERSION &&
	       css->module_vendor == CSS_MODULE_VENDOR && css->key_size == RSA_KEY_SIZE / 4 &&
	       css->modulus_size == RSA_KEY_SIZE / 4 && css->exponent_size == 1;
}

static int read_file(struct chip *chip, const char *name, struct firmware *firmware,
		     struct failure *failure)
{
	const size_t unsigned_bytes = sizeof(struct firmware_prefix) - CSS_HEADER_LEN * 4;
	struct bus_owner *owner = chip->options.owner;
	size_t length, promised;
	void *image;
	int error = owner->ops->read_firmware(owner, name, &image, &length, failure);

	if (error)
		return error;
	firmware->name = name;
	firmware->prefix = image;
	if (length <= sizeof(*firmware->prefix))
		return fail(failure, ENOEXEC, "%s is cut short, at %zu bytes; " REINSTALL, name,
			    length);
	if (!header_is_valid(&firmware->prefix->css))
		return fail(failure, ENOEXEC, "%s is not signed HFI firmware; " REINSTALL, name);
	promised = firmware->prefix->css.size * (size_t)4 + unsigned_bytes;
	if (length != promised)
		return fail(failure, ENOEXEC,
			    "%s has %zu bytes where its header says %zu; " REINSTALL, name, length,
			    promised);
	firmware->code_length = length - sizeof(*firmware->prefix);
	return 0;
}

void firmware_free(struct firmware *firmware)
{
	free(firmware->prefix);
}

/* Up to @size bytes of code as a little-endian number, padded with zeros at the file's end. */
static uint64_t code_at(const struct firmware *firmware, size_t position, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, (const uint8_t *)(firmware->prefix + 1) + position,
	       MIN(size, firmware->code_length - position));
	return word;
}

/* With a @stride of 0, the bytes stream through one register. */
static void write_bytes(struct chip *chip, uint32_t offset, uint32_t stride, const void *bytes,
			size_t length)
{
	for (size_t done = 0; done < length; done += 8, offset += stride) {
		uint64_t word;

		memcpy(&word, (const uint8_t *)bytes + done, 8);
		chip_write(chip, offset, word);
	}
}

/* The chip hashes all the code that is written between this and authenticate(). */
static void begin_authentication(struct chip *chip, const struct firmware_prefix *prefix)
{
	write_bytes(chip, MISC_CFG_RSA_MODULUS, 8, prefix->modulus, sizeof(prefix->modulus));
	write_bytes(chip, MISC_CFG_RSA_R2, 8, prefix->r2, sizeof(prefix->r2));
	write_bytes(chip, MISC_CFG_RSA_MU, 8, prefix->mu, sizeof(prefix->mu));
	write_bytes(chip, MISC_CFG_SHA_PRELOAD, 0, &prefix->css, sizeof(prefix->css));
}

static enum rsa_status rsa_status(struct chip *chip)
{
	return chip_read_field(chip, MISC_CFG_FW_CTRL, MISC_CFG_FW_CTRL_RSA_STATUS);
}

static int authenticate(struct chip *chip, const struct firmware *firmware, struct failure *failure)
{
	/* Done and failed have this bit in common. */
	const uint64_t finished = field_put(MISC_CFG_FW_CTRL_RSA_STATUS, RSA_STATUS_DONE);
	bool in_time;

	write_bytes(chip, MISC_CFG_RSA_SIGNATURE, 8, firmware->prefix->signature, RSA_KEY_SIZE);
	chip_write(chip, MISC_CFG_RSA_CMD, RSA_CMD_INIT);
	if (rsa_status(chip) != RSA_STATUS_IDLE)
		return fail(failure, EBUSY,
			    "the adapter's signature engine is stuck; " POWER_CYCLE);
	chip_write(chip, MISC_CFG_RSA_CMD, RSA_CMD_START);
	in_time = chip_await(chip, MISC_CFG_FW_CTRL, finished, finished, RSA_LIMIT);

	/* This clears the errors of earlier runs. Those of this run stay. */
	chip_write(chip, MISC_ERR_CLEAR,
		   MISC_ERR_STATUS_FW_AUTH_FAILED_ERR | MISC_ERR_STATUS_KEY_MISMATCH_ERR);
	if (!in_time)
		return fail(failure, ETIMEDOUT,
			    "the adapter never finished checking %s; " POWER_CYCLE, firmware->name);
	if (rsa_status(chip) != RSA_STATUS_DONE)
		return fail(failure, EKEYREJECTED, "the adapter rejected the %s of %s; " REINSTALL,
			    chip_read(chip, MISC_ERR_STATUS) & MISC_ERR_STATUS_KEY_MISMATCH_ERR
				    ? "key"
				    : "signature",
			    firmware->name);
	return 0;
}

static int download_serdes(struct chip *chip, struct failure *failure)
{
	const struct firmware *firmware = &chip->serdes_firmware;
	uint8_t all_lanes = SBUS_FABRIC_SERDES_BROADCAST(chip->hfi);
	int error;

	begin_authentication(chip, firmware->prefix);
	sbus_post(chip, all_lanes, SERDES_CONTROL,
		  SERDES_CONTROL_SPICO_HOLD | SERDES_CONTROL_RESET);
	chip_delay(MICROSECOND);
	sbus_post(chip, all_lanes, SERDES_CONTROL, SERDES_CONTROL_SPICO_HOLD);
	sbus_post(chip, all_lanes, SERDES_IMEM_CONTROL, SERDES_IMEM_CONTROL_OVERRIDE);
	for (size_t position = 0; position < firmware->code_length; position += 4)
		sbus_post(chip, all_lanes, SERDES_IMEM_BURST, code_at(firmware, position, 4));
	sbus_post(chip, all_lanes, SERDES_IMEM_CONTROL, 0);
	sbus_post(chip, all_lanes, SERDES_ECC, SERDES_ECC_ON);
	error = authenticate(chip, firmware, failure);
	if (error)
		return error;
	sbus_post(chip, all_lanes, SERDES_CONTROL, SERDES_CONTROL_SPICO_ENABLE);
	sbus_post(chip, all_lanes, SERDES_INTERRUPT_DISABLE, 0);
	return 0;
}

static void join_broadcast_groups(struct chip *chip)
{
	uint32_t groups =
		field_put(SERDES_BROADCAST_GROUP_1, SBUS_ALL_FABRIC_SERDES_BROADCAST) |
		field_put(SERDES_BROADCAST_GROUP_2, SBUS_FABRIC_SERDES_BROADCAST(chip->hfi));

	for (int lane = NUM_FABRIC_SERDES - 1; lane >= 0; lane--)
		sbus_post(chip, SBUS_FABRIC_SERDES(chip->hfi, lane), SERDES_BROADCAST, groups);
}

static int load_serdes(struct chip *chip, bool first_time, struct failure *failure)
{
	int error = asic_acquire(chip, CR_SBUS, failure);

	if (error)
		return error;
	sbus_enter_fast_mode(chip);
	if (first_time)
		join_broadcast_groups(chip);
	error = download_serdes(chip, failure);
	sbus_leave_fast_mode(chip);
	return asic_release(chip, CR_SBUS, failure) ?: error;
}

int firmware_reset_serdes(struct chip *chip, struct failure *failure)
{
	return load_serdes(chip, false, failure);
}

static int download_8051(struct chip *chip, const struct firmware *firmware,
			 struct failure *failure)
{
	int error = 0;

	if (firmware->code_length > DC8051_CODE_BYTES)
		return fail(failure, EFBIG, "%s does not fit the 8051's memory; " REINSTALL,
			    firmware->name);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_SETUP,
		   DC_DC8051_CFG_RAM_ACCESS_SETUP_RAM_SEL |
			   DC_DC8051_CFG_RAM_ACCESS_SETUP_AUTO_INCR_ADDR);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_CTRL, DC_DC8051_CFG_RAM_ACCESS_CTRL_WRITE_ENA);
	for (size_t position = 0; position < firmware->code_length && !error; position += 8) {
		chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_WR_DATA, code_at(firmware, position, 8));
		error = dc8051_await_memory(chip, failure);
	}
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_CTRL, 0);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_SETUP, 0);
	return error;
}

static int load_8051(struct chip *chip, const struct firmware *firmware, struct failure *failure)
{
	int error;

	chip_write(chip, DC_DC8051_CFG_RST, DC_DC8051_CFG_RST_M8051W | DC_DC8051_CFG_RST_MEMORIES);
	chip_write(chip, DC_DC8051_CFG_RST, DC_DC8051_CFG_RST_M8051W);
	begin_authentication(chip, firmware->prefix);
	chip_write(chip, MISC_CFG_FW_CTRL, 0);
	error = download_8051(chip, firmware, failure);
	if (error)
		return error;
	chip_write(chip, MISC_CFG_FW_CTRL, MISC_CFG_FW_CTRL_FW_8051_LOADED);
	return authenticate(chip, firmware, failure) ?: dc8051_boot(chip, failure);
}

int firmware_load_all(struct chip *chip, struct failure *failure)
{
	struct firmware dc8051 = { 0 };
	int error = read_file(chip, "hfi1_fabric.fw", &chip->serdes_firmware, failure)
			    ?: read_file(chip, "hfi1_dc8051.fw", &dc8051, failure)
			    ?: load_serdes(chip, true, failure)
			    ?: load_8051(chip, &dc8051, failure);

	firmware_free(&dc8051);
	return error;
}
