/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the platform configuration in a card's EPROM. */
#pragma once

#include "hfi1u/failure.h"

#define EPROM_CONFIG_BYTES 4096

struct chip;

/* Sets @length to 0 if there is none. */
int eprom_read_platform(struct chip *chip, uint8_t config[EPROM_CONFIG_BYTES], size_t *length,
			struct failure *failure);
