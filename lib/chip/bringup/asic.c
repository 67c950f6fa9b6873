/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The protocols are those of hfi1/firmware.c, which may be driving the other HFI. */
#include "asic.h"

#include "state.h"

#define MUTEX_LIMIT (10 * MILLISECOND)
#define RESOURCE_LIMIT (4 * SECOND)
#define SBUS_LIMIT (100 * MICROSECOND)

static bool try_mutex(struct chip *chip)
{
	uint64_t deadline = clock_now() + MUTEX_LIMIT;

	do {
		chip_write(chip, ASIC_CFG_MUTEX, BIT(chip->hfi));
		if (chip_read_field(chip, ASIC_CFG_MUTEX, ASIC_CFG_MUTEX_USER) == BIT(chip->hfi))
			return true;
		chip_delay(MILLISECOND);
	} while (clock_now() < deadline);
	return false;
}

/* Changes the record of who holds what, unless a bit of @busy is set: then returns EBUSY. */
static int update_holders(struct chip *chip, uint64_t busy, uint64_t clear, uint64_t set,
			  struct failure *failure)
{
	uint64_t holders;

	/* The mutex is held for a few accesses only, so one that stays held has lost its holder. */
	if (!try_mutex(chip)) {
		chip_write(chip, ASIC_CFG_MUTEX, 0);
		if (!try_mutex(chip))
			return fail(failure, EIO, "the adapter's mutex is stuck; " POWER_CYCLE);
	}
	holders = chip_read(chip, ASIC_CFG_SCRATCH);
	if (!(holders & busy))
		chip_write_now(chip, ASIC_CFG_SCRATCH, (holders & ~clear) | set);
	chip_write(chip, ASIC_CFG_MUTEX, 0);
	if (holders & busy)
		return fail(
			failure, EBUSY,
			"the adapter's other port keeps hold of a shared bus; reload its driver");
	return 0;
}

int asic_acquire(struct chip *chip, uint64_t resource, struct failure *failure)
{
	/* On a card, the two I2C chains cannot be used at once. */
	uint64_t rivals = resource & (CR_I2C1 | CR_I2C2) ? CR_I2C1 | CR_I2C2 : resource;
	uint64_t busy = field_put(CR_DYN(!chip->hfi), rivals);
	uint64_t deadline = clock_now() + RESOURCE_LIMIT;

	for (;;) {
		int error = update_holders(chip, busy, 0, field_put(CR_DYN(chip->hfi), resource),
					   failure);

		if (error != EBUSY || clock_now() > deadline)
			return error;
		chip_delay(MILLISECOND);
	}
}

int asic_release(struct chip *chip, uint64_t resource, struct failure *failure)
{
	return update_holders(chip, 0, field_put(CR_DYN(chip->hfi), resource), 0, failure);
}

int asic_release_all(struct chip *chip, struct failure *failure)
{
	return update_holders(chip, 0, CR_DYN(chip->hfi), 0, failure);
}

int asic_set_flag(struct chip *chip, uint64_t flag, struct failure *failure)
{
	return update_holders(chip, 0, 0, flag, failure);
}

static void sbus_request(struct chip *chip, enum sbus_command command, uint8_t receiver,
			 uint8_t address, uint32_t data)
{
	chip_write(chip, ASIC_CFG_SBUS_REQUEST,
		   field_put(ASIC_CFG_SBUS_REQUEST_COMMAND, command) |
			   field_put(ASIC_CFG_SBUS_REQUEST_RECEIVER_ADDR, receiver) |
			   field_put(ASIC_CFG_SBUS_REQUEST_DATA_ADDR, address) |
			   field_put(ASIC_CFG_SBUS_REQUEST_DATA_IN, data));
}

static bool sbus_is_idle(struct chip *chip)
{
	uint64_t counters = chip_read(chip, ASIC_STS_SBUS_COUNTERS);

	return field_get(ASIC_STS_SBUS_COUNTERS_EXECUTE_CNT, counters) ==
	       field_get(ASIC_STS_SBUS_COUNTERS_RCV_DATA_VALID_CNT, counters);
}

void sbus_enter_fast_mode(struct chip *chip)
{
	chip_write(chip, ASIC_CFG_SBUS_EXECUTE, ASIC_CFG_SBUS_EXECUTE_FAST_MODE);
}

void sbus_leave_fast_mode(struct chip *chip)
{
	uint64_t deadline = clock_now() + SBUS_LIMIT;

	while (!sbus_is_idle(chip) && clock_now() < deadline)
		chip_delay(MICROSECOND);
	chip_write(chip, ASIC_CFG_SBUS_EXECUTE, 0);
}

void sbus_post(struct chip *chip, uint8_t receiver, uint8_t address, uint32_t data)
{
	sbus_request(chip, WRITE_SBUS_RECEIVER, receiver, address, data);
}

int sbus_execute(struct chip *chip, enum sbus_command command, uint8_t receiver, uint8_t address,
		 uint32_t data, struct failure *failure)
{
	const uint64_t answered = ASIC_STS_SBUS_RESULT_DONE | ASIC_STS_SBUS_RESULT_RCV_DATA_VALID;
	bool done;

	sbus_leave_fast_mode(chip);
	sbus_request(chip, command, receiver, address, data);
	chip_write(chip, ASIC_CFG_SBUS_EXECUTE, ASIC_CFG_SBUS_EXECUTE_EXECUTE);
	/* The valid bit can be missed, but the counters do not miss it (sbus_request_slow). */
	done = chip_await(chip, ASIC_STS_SBUS_RESULT, answered, answered, SBUS_LIMIT) ||
	       (chip_read(chip, ASIC_STS_SBUS_RESULT) & ASIC_STS_SBUS_RESULT_DONE &&
		sbus_is_idle(chip));
	chip_write(chip, ASIC_CFG_SBUS_EXECUTE, 0);
	if (!done ||
	    !chip_await(chip, ASIC_STS_SBUS_RESULT, ASIC_STS_SBUS_RESULT_DONE, 0, SBUS_LIMIT))
		return fail(failure, ETIMEDOUT, "SBus receiver %#x does not answer; " POWER_CYCLE,
			    receiver);
	return 0;
}
