/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The MISC block, which authenticates firmware, and the signed files that it takes. Names and
 * offsets are those of hfi1/chip_registers.h and firmware.c.
 */
#pragma once

#include "hfi1u/compiler.h"

#define MISC 0x500000
#define MISC_END 0x600000

#define RSA_KEY_SIZE 256

/* Arrays of RSA_KEY_SIZE bytes. */
#define MISC_CFG_RSA_R2 (MISC + 0x0000)
#define MISC_CFG_RSA_SIGNATURE (MISC + 0x0200)
#define MISC_CFG_RSA_MODULUS (MISC + 0x0400)
/* Takes the CSS header as a stream of writes. */
#define MISC_CFG_SHA_PRELOAD (MISC + 0x0a00)
#define MISC_CFG_RSA_CMD (MISC + 0x0a08)
#define MISC_CFG_RSA_MU (MISC + 0x0a10)

#define MISC_CFG_FW_CTRL (MISC + 0x1000)
#define MISC_CFG_FW_CTRL_ENABLE_SPICO BIT(0)
#define MISC_CFG_FW_CTRL_FW_8051_LOADED BIT(1)
#define MISC_CFG_FW_CTRL_RSA_STATUS BITS(3, 2)

#define MISC_ERR_STATUS (MISC + 0x2000)
#define MISC_ERR_STATUS_KEY_MISMATCH_ERR BIT(4)
#define MISC_ERR_STATUS_FW_AUTH_FAILED_ERR BIT(5)
#define MISC_ERR_MASK (MISC + 0x2008)
#define MISC_ERR_CLEAR (MISC + 0x2010)

enum rsa_command {
	RSA_CMD_INIT = 1,
	RSA_CMD_START = 2,
};

enum rsa_status {
	RSA_STATUS_IDLE,
	RSA_STATUS_ACTIVE,
	RSA_STATUS_DONE,
	RSA_STATUS_FAILED,
};

#define CSS_MODULE_TYPE 6
#define CSS_HEADER_LEN 161
#define CSS_HEADER_VERSION 0x10000
#define CSS_MODULE_VENDOR 0x8086

/* Little-endian; lengths and sizes are in dwords. */
struct css_header {
	uint32_t module_type;
	uint32_t header_len;
	uint32_t header_version;
	uint32_t module_id;
	uint32_t module_vendor;
	uint32_t date;
	uint32_t size; /* of the file without r2 and mu, which are added after signing */
	uint32_t key_size;
	uint32_t modulus_size;
	uint32_t exponent_size;
	uint32_t reserved[22];
};

/* What precedes the code in a firmware file (firmware.c:augmented_firmware_file). */
struct firmware_prefix {
	struct css_header css;
	uint8_t modulus[RSA_KEY_SIZE];
	uint8_t exponent[4];
	uint8_t signature[RSA_KEY_SIZE];
	uint8_t r2[RSA_KEY_SIZE];
	uint8_t mu[8];
};

_Static_assert(offsetof(struct firmware_prefix, r2) == CSS_HEADER_LEN * 4, "signed header");
_Static_assert(sizeof(struct firmware_prefix) == 908, "augmented header");
