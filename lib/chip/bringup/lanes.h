/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the owner does to every lane and engine at once, whoever holds them. */
#pragma once

struct chip;

/* Waits until the packets that are queued have left. */
void lanes_drain_all(struct chip *chip);
void lanes_stop_all(struct chip *chip);

/* Recovers from a freeze, after causing one if need be. Everything is left stopped. */
void lanes_freeze_and_thaw(struct chip *chip);
/* Tells holders to start again after a freeze, if the link can take their packets. */
void lanes_allow_restart(struct chip *chip);
