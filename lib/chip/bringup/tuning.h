/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sets the SerDes, and an active cable's module, to suit the channel before it trains. */
#pragma once

#include "hfi1u/failure.h"

struct chip;

/*
 * Powers an active cable, which then needs @delay before tuning_apply(). Fails with EMEDIUMTYPE if
 * the port cannot use it.
 */
int tuning_power_cable(struct chip *chip, uint64_t *delay, struct failure *failure);
int tuning_apply(struct chip *chip, struct failure *failure);
/* Turns an active cable's transmitters off, so that the neighbour sees the link go. */
void tuning_darken_cable(struct chip *chip);
