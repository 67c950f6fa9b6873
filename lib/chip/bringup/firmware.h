/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The signed firmware of the fabric SerDes and the 8051. That of the SBus master and the PCIe
 * SerDes serves only the change to Gen3, which is left to hfi1.ko.
 */
#pragma once

#include "hfi1u/failure.h"
#include "hfi1u/regs/misc.h"

struct chip;

struct firmware {
	const char *name;
	struct firmware_prefix *prefix; /* of the whole file */
	size_t code_length;
};

int firmware_load_all(struct chip *chip, struct failure *failure);
/* Only loading them anew resets the SerDes (hfi1/firmware.c:fabric_serdes_reset). */
int firmware_reset_serdes(struct chip *chip, struct failure *failure);
void firmware_free(struct firmware *firmware);
