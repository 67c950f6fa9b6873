/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The host's part in each step of training a link. link.c decides when they are due. */
#pragma once

#include "hfi1u/failure.h"

struct chip;

/* Tells the 8051 what this port can do, and starts Polling. */
int training_begin(struct chip *chip, struct failure *failure);
/* Agrees on credits and the CRC with the neighbour, and lets the link go up. */
int training_verify_capabilities(struct chip *chip, struct failure *failure);
/* Fills in the port's link, once it is up. */
int training_read_outcome(struct chip *chip, struct failure *failure);
/* Reads which lanes still work. */
int training_read_widths(struct chip *chip, struct failure *failure);
/* Says why training failed. It always returns an error. */
int training_explain_failure(struct chip *chip, struct failure *failure);
