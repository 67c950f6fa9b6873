/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Link-level flow control: how much of the neighbour's buffer each VL may fill. */
#pragma once

#include "chip/port.h"

struct chip;

void credits_set_up(struct chip *chip);
/* At VerifyCap, with the neighbour's allocation and credit units. Nothing may be sent yet. */
void credits_agree_units(struct chip *chip, uint8_t vau);
void credits_agree_returns(struct chip *chip, uint8_t vcu);
/* At link-up, so that the fabric manager can be answered. */
void credits_open_vl15(struct chip *chip, uint16_t credits);
/* Safe while packets flow. */
void credits_change(struct chip *chip, const struct port_credits *wanted);
void credits_forget(struct chip *chip);
