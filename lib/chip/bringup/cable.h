/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The QSFP module at our end of the cable: its pins, and its memory as SFF-8636 lays it out. */
#pragma once

#include "hfi1u/failure.h"

/* Places in the port's copy of the memory. Upper page N is at 128 * (N + 1). */
#define CABLE_STATUS 2
#define CABLE_STATUS_FLAT_MEMORY BIT(2) /* there is only page 0 */
#define CABLE_PAGE_3(offset) (3 * 128 + (offset))

struct chip;

/* Has plugging and unplugging interrupt. */
void cable_watch(struct chip *chip);
void cable_handle_interrupt(struct chip *chip);

/* Fails with ENOMEDIUM if the port needs a cable and has none. */
int cable_check_present(struct chip *chip, struct failure *failure);
void cable_reset(struct chip *chip);
/* Whether the module has had time to start since it was plugged in or reset. */
bool cable_is_awake(struct chip *chip);

/* Copies the module's memory to the port, if that has not been done since it woke. */
int cable_identify(struct chip *chip, struct failure *failure);
/* Writes to the module and to the port's copy. */
int cable_write(struct chip *chip, uint32_t place, uint8_t byte, struct failure *failure);
