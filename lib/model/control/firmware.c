/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The MISC block, which authenticates firmware, and placeholder files for it to accept. A
 * placeholder's signature is a checksum of its header and code, so a driver that downloads a byte
 * wrongly, or takes the steps out of order, is refused as it would be by RSA.
 */
#include "blocks.h"
#include "hfi1u/regs/misc.h"

#include <stdlib.h>
#include <string.h>

/* Arbitrary, and different, so that they cannot stand in for each other. */
#define PLACEHOLDER_MODULUS 0x1111111111111111ULL
#define PLACEHOLDER_R2 0x2222222222222222ULL
#define PLACEHOLDER_MU 0x3333333333333333ULL

struct placeholder {
	struct firmware_prefix prefix;
	char code[64]; /* the file's name */
};

static uint64_t digest_dword(uint64_t digest, uint32_t dword)
{
	return (digest + dword + 1) * 0x9e3779b97f4a7c15ULL;
}

static uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t length)
{
	for (size_t offset = 0; offset < length; offset += 4) {
		uint32_t dword;

		memcpy(&dword, (const char *)bytes + offset, 4);
		digest = digest_dword(digest, dword);
	}
	return digest;
}

static void put_quadword(uint8_t *to, uint64_t value)
{
	memcpy(to, &value, sizeof(value));
}

static void sign(struct placeholder *file)
{
	struct firmware_prefix *prefix = &file->prefix;
	uint64_t digest;

	prefix->css = (struct css_header){
		.module_type = CSS_MODULE_TYPE,
		.header_len = CSS_HEADER_LEN,
		.header_version = CSS_HEADER_VERSION,
		.module_vendor = CSS_MODULE_VENDOR,
		.size = CSS_HEADER_LEN + sizeof(file->code) / 4,
		.key_size = RSA_KEY_SIZE / 4,
		.modulus_size = RSA_KEY_SIZE / 4,
		.exponent_size = 1,
	};
	put_quadword(prefix->modulus, PLACEHOLDER_MODULUS);
	put_quadword(prefix->r2, PLACEHOLDER_R2);
	put_quadword(prefix->mu, PLACEHOLDER_MU);
	digest = digest_bytes(0, &prefix->css, sizeof(prefix->css));
	put_quadword(prefix->signature, digest_bytes(digest, file->code, sizeof(file->code)));
}

int model_firmware_image(const char *name, void **image, size_t *length, struct failure *failure)
{
	const char *suffix = strrchr(name, '.');
	struct placeholder *file;

	if (!suffix || strcmp(suffix, ".fw") != 0)
		return fail(failure, ENOENT, "the model has no firmware file %s", name);
	file = calloc(1, sizeof(*file));
	if (!file)
		return fail(failure, ENOMEM, "cannot make %s: %m", name);
	memcpy(file->code, name, strnlen(name, sizeof(file->code)));
	sign(file);
	*image = file;
	*length = sizeof(*file);
	return 0;
}

void misc_digest(struct model_misc *misc, uint32_t dword)
{
	misc->digest = digest_dword(misc->digest, dword);
}

static void set_rsa_status(struct model_misc *misc, enum rsa_status status)
{
	misc->firmware_control &= ~MISC_CFG_FW_CTRL_RSA_STATUS;
	misc->firmware_control |= field_put(MISC_CFG_FW_CTRL_RSA_STATUS, status);
}

static uint64_t authentication_errors(const struct model_misc *misc)
{
	if (misc->modulus != PLACEHOLDER_MODULUS)
		return MISC_ERR_STATUS_KEY_MISMATCH_ERR;
	if (misc->r2 != PLACEHOLDER_R2 || misc->mu != PLACEHOLDER_MU ||
	    misc->signature != misc->digest)
		return MISC_ERR_STATUS_FW_AUTH_FAILED_ERR;
	return 0;
}

static void judge_code(uint32_t *code, bool authentic)
{
	if (*code == MODEL_CODE_DOWNLOADED)
		*code = authentic ? MODEL_CODE_AUTHENTIC : MODEL_CODE_NONE;
}

static void authenticate(struct model_host *host)
{
	struct model_control *control = &host->adapter->control;
	struct model_misc *misc = &control->misc;

	misc->errors = authentication_errors(misc);
	misc->digest = 0;
	set_rsa_status(misc, misc->errors ? RSA_STATUS_FAILED : RSA_STATUS_DONE);
	for (uint32_t lane = 0; lane < NUM_FABRIC_SERDES; lane++)
		judge_code(&control->asic.serdes[lane].code, !misc->errors);
	if (misc->firmware_control & MISC_CFG_FW_CTRL_FW_8051_LOADED)
		judge_code(&control->dc.dc8051.code, !misc->errors);
	if (misc->errors & misc->error_mask)
		model_raise(host, IS_MISC_ERR);
}

/* The engine holds its errors high until it is initialised again (firmware.c:run_rsa). */
static void run_rsa_command(struct model_host *host, uint64_t command)
{
	struct model_misc *misc = &host->adapter->control.misc;

	if (command == RSA_CMD_INIT) {
		set_rsa_status(misc, RSA_STATUS_IDLE);
		misc->errors = 0;
	} else if (command == RSA_CMD_START &&
		   field_get(MISC_CFG_FW_CTRL_RSA_STATUS, misc->firmware_control) ==
			   RSA_STATUS_IDLE) {
		authenticate(host);
	}
}

uint64_t misc_read(const struct model_misc *misc, uint32_t offset)
{
	switch (offset) {
	case MISC_CFG_FW_CTRL:
		return misc->firmware_control;
	case MISC_ERR_STATUS:
		return misc->errors;
	case MISC_ERR_MASK:
		return misc->error_mask;
	default:
		return 0;
	}
}

void misc_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	struct model_misc *misc = &host->adapter->control.misc;

	switch (offset) {
	case MISC_CFG_RSA_R2:
		misc->r2 = value;
		break;
	case MISC_CFG_RSA_SIGNATURE:
		misc->signature = value;
		break;
	case MISC_CFG_RSA_MODULUS:
		misc->modulus = value;
		break;
	case MISC_CFG_RSA_MU:
		misc->mu = value;
		break;
	case MISC_CFG_SHA_PRELOAD:
		misc->digest = digest_bytes(misc->digest, &value, sizeof(value));
		break;
	case MISC_CFG_RSA_CMD:
		run_rsa_command(host, value);
		break;
	case MISC_CFG_FW_CTRL:
		misc->firmware_control &= MISC_CFG_FW_CTRL_RSA_STATUS;
		misc->firmware_control |= value & ~MISC_CFG_FW_CTRL_RSA_STATUS;
		break;
	case MISC_ERR_MASK:
		misc->error_mask = value;
		break;
	}
}
