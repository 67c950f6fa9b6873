/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An I2C master on the QSFP pins, for the module's 256-byte window. The caller holds the chain. */
#pragma once

#include "hfi1u/compiler.h"

struct chip;

/* Both return false if the module did not acknowledge. */
bool i2c_read(struct chip *chip, uint8_t offset, uint8_t *bytes, size_t length);
bool i2c_write(struct chip *chip, uint8_t offset, uint8_t byte);
