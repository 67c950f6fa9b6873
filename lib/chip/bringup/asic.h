/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What an HFI shares with the other on its ASIC: the locks between them, and the SBus. */
#pragma once

#include "hfi1u/failure.h"
#include "hfi1u/regs/asic.h"

struct chip;

/* @resource is CR_SBUS, CR_EPROM, or the CR_I2C bit of this HFI. */
int asic_acquire(struct chip *chip, uint64_t resource, struct failure *failure);
int asic_release(struct chip *chip, uint64_t resource, struct failure *failure);
/* Drops whatever an earlier driver of this HFI still held. */
int asic_release_all(struct chip *chip, struct failure *failure);
/* Sets a flag that stays until the power goes, such as CR_THERM_INIT. */
int asic_set_flag(struct chip *chip, uint64_t flag, struct failure *failure);

/* Writes need CR_SBUS. Between these two calls they are posted, without a handshake. */
void sbus_enter_fast_mode(struct chip *chip);
void sbus_leave_fast_mode(struct chip *chip);
void sbus_post(struct chip *chip, uint8_t receiver, uint8_t address, uint32_t data);

/* One request outside fast mode. */
int sbus_execute(struct chip *chip, enum sbus_command command, uint8_t receiver, uint8_t address,
		 uint32_t data, struct failure *failure);
