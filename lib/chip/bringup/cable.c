/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "cable.h"

#include "asic.h"
#include "i2c.h"
#include "state.h"

#include <string.h>

#define HALF_PAGE 128
#define PAGE_SELECT 127
#define OPTIONS 195
#define OPTIONS_PAGE_1 BIT(6)
#define OPTIONS_PAGE_2 BIT(7)
/* Latched until read: temperature, supply voltage, and the lanes' light and bias. */
#define ALARMS 6

/* SFF-8679's times, as hfi1/chip.c:wait_for_qsfp_init and qsfp.c:qsfp_write apply them. */
#define INRUSH_TIME (500 * MILLISECOND)
#define START_LIMIT (2 * SECOND)
#define RESET_PULSE (10 * MICROSECOND)
#define WRITE_TIME (5 * MILLISECOND)

static bool is_present(struct chip *chip)
{
	return !(chip_read(chip, ASIC_QSFP_IN(chip->hfi)) & QSFP_MODPRST_N);
}

/* A pin interrupts when it goes high, after inversion. */
static void watch_pins(struct chip *chip, uint64_t pins)
{
	chip_write(chip, ASIC_QSFP_INVERT(chip->hfi),
		   QSFP_INT_N | (is_present(chip) ? 0 : QSFP_MODPRST_N));
	chip_write(chip, ASIC_QSFP_CLEAR(chip->hfi), QSFP_INT_N);
	chip_write(chip, ASIC_QSFP_MASK(chip->hfi), pins);
}

/* A module that is starting raises its interrupt for no fault, so that pin is ignored. */
static void forget_module(struct chip *chip)
{
	watch_pins(chip, QSFP_MODPRST_N);
	memset(chip->port.cable, 0, sizeof(chip->port.cable));
	chip->port.cable_is_known = false;
	chip->link.cable_is_tuned = false;
	chip->link.cable_reset_at = clock_now();
}

void cable_watch(struct chip *chip)
{
	chip_write(chip, ASIC_QSFP_CLEAR(chip->hfi), QSFP_INT_N | QSFP_MODPRST_N);
	forget_module(chip);
}

int cable_check_present(struct chip *chip, struct failure *failure)
{
	enum port_type type = chip->port.identity.type;

	if (type == PORT_TYPE_DISCONNECTED)
		return fail(failure, ENOMEDIUM,
			    "this port of the chip is not wired to a connector; use the other");
	if ((type == PORT_TYPE_QSFP || type == PORT_TYPE_VARIABLE) && !is_present(chip))
		return fail(failure, ENOMEDIUM, "the port has no cable; plug one in");
	return 0;
}

void cable_reset(struct chip *chip)
{
	forget_module(chip);
	chip_write_now(chip, ASIC_QSFP_OUT(chip->hfi), QSFP_ALL_PINS & ~QSFP_RESET_N);
	chip_delay(RESET_PULSE);
	chip_write(chip, ASIC_QSFP_OUT(chip->hfi), QSFP_ALL_PINS);
}

/* A module interrupts when it has started, but plain copper has no such pin. */
bool cable_is_awake(struct chip *chip)
{
	uint64_t age = clock_now() - chip->link.cable_reset_at;

	return chip->port.cable_is_known || age > INRUSH_TIME + START_LIMIT ||
	       (age > INRUSH_TIME && !(chip_read(chip, ASIC_QSFP_IN(chip->hfi)) & QSFP_INT_N));
}

static bool write_and_rest(struct chip *chip, uint8_t offset, uint8_t byte)
{
	bool good = i2c_write(chip, offset, byte);

	chip_delay(WRITE_TIME);
	return good;
}

/* Moves bytes, all in one half page, between the module and the port's copy. */
static int transfer(struct chip *chip, uint32_t place, size_t length, bool writing,
		    struct failure *failure)
{
	uint64_t chain = CR_I2C1 << chip->hfi;
	uint8_t offset = place < HALF_PAGE ? place : HALF_PAGE + place % HALF_PAGE;
	uint8_t *bytes = &chip->port.cable[place];
	int error = asic_acquire(chip, chain, failure);
	bool good;

	if (error)
		return error;
	good = (place < HALF_PAGE || write_and_rest(chip, PAGE_SELECT, place / HALF_PAGE - 1)) &&
	       (writing ? write_and_rest(chip, offset, *bytes)
			: i2c_read(chip, offset, bytes, length));
	error = asic_release(chip, chain, failure);
	if (!good)
		return fail(failure, EIO, "the cable does not answer; reseat or replace it");
	return error;
}

static bool has_half_page(const uint8_t *memory, uint32_t index)
{
	if (index < 2)
		return true;
	if (memory[CABLE_STATUS] & CABLE_STATUS_FLAT_MEMORY)
		return false;
	return index == 4 || memory[OPTIONS] & (index == 2 ? OPTIONS_PAGE_1 : OPTIONS_PAGE_2);
}

/* qsfp.c:refresh_qsfp_cache */
int cable_identify(struct chip *chip, struct failure *failure)
{
	if (chip->port.cable_is_known)
		return 0;
	for (uint32_t index = 0; index < PORT_CABLE_BYTES / HALF_PAGE; index++) {
		int error = has_half_page(chip->port.cable, index)
				    ? transfer(chip, index * HALF_PAGE, HALF_PAGE, false, failure)
				    : 0;

		if (error)
			return error;
	}
	chip->port.cable_is_known = true;
	watch_pins(chip, QSFP_MODPRST_N | QSFP_INT_N);
	return 0;
}

int cable_write(struct chip *chip, uint32_t place, uint8_t byte, struct failure *failure)
{
	chip->port.cable[place] = byte;
	return transfer(chip, place, 1, true, failure);
}

/* chip.c:handle_qsfp_error_conditions */
static void report_alarms(struct chip *chip)
{
	static const char *const subjects[] = {
		"temperature",
		"supply voltage",
		NULL, /* the vendor's */
		"received power on lane 1 or 2",
		"received power on lane 3 or 4",
		"bias on lane 1 or 2",
		"bias on lane 3 or 4",
		"transmitted power on lane 1 or 2",
		"transmitted power on lane 3 or 4",
	};
	const uint8_t *alarms = &chip->port.cable[ALARMS];
	struct failure failure;

	if (transfer(chip, ALARMS, 16, false, &failure)) {
		chip_report(chip, "%s", failure.text);
		return;
	}
	/* Only heat matters without a link. Its low bits are not alarms. */
	for (size_t i = 0; i < (chip->port.state == PORT_DOWN ? 1 : ARRAY_SIZE(subjects)); i++) {
		if (subjects[i] && alarms[i] & (i < 2 ? 0xf0 : 0xff))
			chip_report(chip, "the cable's %s is out of range; check or replace it",
				    subjects[i]);
	}
}

/* chip.c:handle_qsfp_int */
void cable_handle_interrupt(struct chip *chip)
{
	uint64_t pins = chip_read(chip, ASIC_QSFP_STATUS(chip->hfi));

	chip_write(chip, ASIC_QSFP_CLEAR(chip->hfi), pins);
	if (pins & QSFP_MODPRST_N) {
		forget_module(chip);
		link_cable_changed(chip);
	} else if (pins & QSFP_INT_N && chip->port.cable_is_known) {
		report_alarms(chip);
	}
}
