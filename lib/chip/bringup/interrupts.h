/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where interrupt sources go, and what the owner does about its own: errors, cable and heat. */
#pragma once

#include <stdint.h>

struct chip;

/* Clears whatever is pending, and lets each block raise its errors. */
void interrupts_reset(struct chip *chip);
/* Unmasks the owner's sources. */
void interrupts_enable(struct chip *chip);
void interrupts_handle(struct chip *chip);

void interrupts_route(struct chip *chip, uint32_t source, uint32_t vector);
void interrupts_mask(struct chip *chip, uint32_t source);
