/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The link control block, which the host and the 8051 take turns to own. */
#pragma once

#include "hfi1u/regs/link.h"

struct chip;

/* Clocks the block from the chip until the link first trains (hfi1/chip.c:init_lcb). */
void lcb_set_up(struct chip *chip);

void lcb_take(struct chip *chip);
void lcb_give_to_8051(struct chip *chip);

void lcb_hold_in_reset(struct chip *chip);
void lcb_release_reset(struct chip *chip);
void lcb_reset(struct chip *chip);

/* For a logical state that outlives the physical link (chip.c:force_logical_link_state_down). */
void lcb_force_logical_state_down(struct chip *chip);
