/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a function reset to the chip-wide settings that never change. */
#pragma once

#include "hfi1u/failure.h"

struct chip;

/* Stops all sending, receiving and interrupts. */
void reset_quiesce(struct chip *chip);

/* Checks the chip's sizes, resets the link block, and clears what a function reset does not. */
int reset_chip(struct chip *chip, struct failure *failure);

void reset_set_globals(struct chip *chip);
