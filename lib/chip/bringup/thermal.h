/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starts the sensor behind the over-temperature interrupt, once for each power-on. */
#pragma once

#include <stdint.h>

struct chip;

void thermal_start(struct chip *chip);
/* Returns when it next has work. */
uint64_t thermal_service(struct chip *chip);
