/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The platform configuration: the board's port, its signal losses, and presets for cables. */
#pragma once

#include "hfi1u/failure.h"

#define PLATFORM_MAGIC "APO="

struct chip;

/* A setting for an active cable's module, which is otherwise left as it is. */
struct cable_preset {
	bool apply;
	uint8_t value;
};

struct platform {
	/* Losses, in dB at 25 Gb/s. */
	uint8_t local_loss;
	uint8_t remote_loss;
	uint8_t default_cable_loss;
	uint8_t highest_power_class;
	/* For active cables without and with a programmable equaliser. */
	struct transmit_preset {
		uint8_t precursor, attenuation, postcursor; /* of our own SerDes */
		struct cable_preset clock_recovery, equalisation;
	} transmit[2];
	struct receive_preset {
		struct cable_preset clock_recovery, emphasis, amplitude;
	} receive;
};

/* From the EPROM, or else hfi1_platform.dat. With neither, the port's type stays unknown. */
int platform_load(struct chip *chip, struct failure *failure);
