/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The steps of hfi1/chip.c:thermal_init. Nothing else depends on them, so its sleeps are timers. */
#include "thermal.h"

#include "asic.h"
#include "state.h"

#define POLLING_STOP_TIME (100 * MILLISECOND)
#define CONVERSION_TIME (22 * MILLISECOND)
#define CLOCK_DIVIDER 50 /* from 100 MHz to 2 MHz */

void thermal_start(struct chip *chip)
{
	chip->thermal_due = NEVER;
	if (chip_read(chip, ASIC_CFG_SCRATCH) & CR_THERM_INIT)
		return;
	chip_write(chip, ASIC_CFG_THERM_POLL_EN, 0);
	chip->thermal_due = clock_now() + POLLING_STOP_TIME;
}

static int start_converting(struct chip *chip, struct failure *failure)
{
	static const struct {
		enum sbus_command command;
		uint8_t address;
		uint32_t data;
	} steps[] = {
		{ RESET_SBUS_RECEIVER, 0, 0 },
		{ WRITE_SBUS_RECEIVER, THERMAL_CONTROL, THERMAL_CONTROL_RESET },
		{ WRITE_SBUS_RECEIVER, THERMAL_CLOCK_DIVIDER, CLOCK_DIVIDER },
		{ WRITE_SBUS_RECEIVER, THERMAL_MODE, SBUS_THERM_MONITOR_MODE },
		{ WRITE_SBUS_RECEIVER, THERMAL_CONTROL, THERMAL_CONTROL_CONVERT },
	};
	int error = asic_acquire(chip, CR_SBUS, failure);

	if (error)
		return error;
	for (size_t i = 0; i < ARRAY_SIZE(steps) && !error; i++)
		error = sbus_execute(chip, steps[i].command, SBUS_THERMAL, steps[i].address,
				     steps[i].data, failure);
	chip->thermal_is_converting = true;
	chip->thermal_due = error ? NEVER : clock_now() + CONVERSION_TIME;
	return asic_release(chip, CR_SBUS, failure) ?: error;
}

static int start_polling(struct chip *chip, struct failure *failure)
{
	chip_write(chip, ASIC_CFG_THERM_POLL_EN, 1);
	return asic_set_flag(chip, CR_THERM_INIT, failure);
}

uint64_t thermal_service(struct chip *chip)
{
	struct failure failure;

	if (clock_now() < chip->thermal_due)
		return chip->thermal_due;
	chip->thermal_due = NEVER;
	if ((chip->thermal_is_converting ? start_polling : start_converting)(chip, &failure))
		chip_report(chip, "no protection against overheating: %s", failure.text);
	return chip->thermal_due;
}
