/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes the chip's tables agree with the port's config. */
#pragma once

#include <stdint.h>

struct chip;

void configure_defaults(struct chip *chip);
/* Restores what the fabric manager's choices for the last link no longer decide. */
void configure_new_link(struct chip *chip);
/* Returns when the LED next changes. */
uint64_t configure_blink_beacon(struct chip *chip);
