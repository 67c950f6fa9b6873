/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The lines are open-drain: enabling an output pulls it low (hfi1/qsfp.c:hfi1_setsda). */
#include "i2c.h"

#include "hfi1u/regs/asic.h"
#include "state.h"

#define MODULE_ADDRESS 0xa0
#define READING 1
#define HALF_PERIOD (5 * MICROSECOND)
#define STRETCH_LIMIT (100 * MILLISECOND)

static void set_line(struct chip *chip, uint64_t line, bool high)
{
	uint32_t pulls = ASIC_QSFP_OE(chip->hfi);

	chip_write_now(chip, pulls, (chip_read(chip, pulls) & ~line) | (high ? 0 : line));
	chip_delay(HALF_PERIOD);
}

/* The module may hold the clock low until it is ready. */
static bool raise_clock(struct chip *chip)
{
	set_line(chip, QSFP_I2CCLK, true);
	return chip_await(chip, ASIC_QSFP_IN(chip->hfi), QSFP_I2CCLK, QSFP_I2CCLK, STRETCH_LIMIT);
}

/*
 * Clocks out the nine bits of a byte and its acknowledgement, and replaces them with what was on
 * the wire. Sending a one leaves that bit to the module.
 */
static bool exchange(struct chip *chip, uint32_t *bits)
{
	uint32_t seen = 0;

	for (int bit = 8; bit >= 0; bit--) {
		set_line(chip, QSFP_I2CDAT, *bits & BIT(bit));
		if (!raise_clock(chip))
			return false;
		seen = seen << 1 | chip_read_field(chip, ASIC_QSFP_IN(chip->hfi), QSFP_I2CDAT);
		set_line(chip, QSFP_I2CCLK, false);
	}
	*bits = seen;
	return true;
}

static bool send_byte(struct chip *chip, uint8_t byte)
{
	uint32_t bits = byte << 1 | 1;

	return exchange(chip, &bits) && !(bits & 1);
}

static bool receive_byte(struct chip *chip, uint8_t *byte, bool last)
{
	uint32_t bits = UINT8_MAX << 1 | last;
	bool clocked = exchange(chip, &bits);

	*byte = bits >> 1;
	return clocked;
}

/* Data falls while the clock is high. */
static bool start(struct chip *chip, uint8_t address)
{
	set_line(chip, QSFP_I2CDAT, true);
	if (!raise_clock(chip))
		return false;
	set_line(chip, QSFP_I2CDAT, false);
	set_line(chip, QSFP_I2CCLK, false);
	return send_byte(chip, address);
}

/* Data rises while the clock is high. */
static void stop(struct chip *chip)
{
	set_line(chip, QSFP_I2CDAT, false);
	raise_clock(chip);
	set_line(chip, QSFP_I2CDAT, true);
}

bool i2c_read(struct chip *chip, uint8_t offset, uint8_t *bytes, size_t length)
{
	bool good = start(chip, MODULE_ADDRESS) && send_byte(chip, offset) &&
		    start(chip, MODULE_ADDRESS | READING);

	for (size_t i = 0; good && i < length; i++)
		good = receive_byte(chip, &bytes[i], i + 1 == length);
	stop(chip);
	return good;
}

bool i2c_write(struct chip *chip, uint8_t offset, uint8_t byte)
{
	bool good = start(chip, MODULE_ADDRESS) && send_byte(chip, offset) && send_byte(chip, byte);

	stop(chip);
	return good;
}
