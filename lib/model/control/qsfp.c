/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The QSFP connector's pins, and the module behind them: an I2C slave with SFF-8636's memory. An
 * optical module stays dark until the driver has raised its power and left its transmitters on.
 */
#include "blocks.h"

#include <string.h>

#define I2C_ADDRESS 0xa0
#define I2C_READING 1
#define HALF_PAGE 128
#define PAGE_3(offset) (3 * HALF_PAGE + (offset))

#define STATUS 2
#define TX_DISABLE 86
#define POWER_CONTROL 93
#define POWER_FOR_CLASS_5 0x5
#define PAGE_SELECT 127

static const uint8_t copper[MODEL_MODULE_BYTES] = {
	[0] = 0x11,   [STATUS] = 0x04, /* QSFP28, with one upper page */
	[128] = 0x11, [147] = 0xa0,    /* passive copper */
	[189] = 12,                    /* dB of loss */
	[222] = 103,                   /* 25.75 Gb/s */
};

static const uint8_t optical[MODEL_MODULE_BYTES] = {
	[0] = 0x11,           [128] = 0x11,
	[129] = 0xcd, /* power class 5, and clock recovery both ways */
	[193] = 0x0f, /* every kind of equaliser */
	[194] = 0xc0, /* clock recovery can be switched */
	[222] = 103,          [PAGE_3(224)] = 0x73, /* the equalisers' limits */
	[PAGE_3(225)] = 0x07,                       /* the amplitudes on offer */
	[PAGE_3(241)] = 0x0f,                       /* adaptive equalisation starts on */
};

enum i2c_phase {
	I2C_IDLE,
	I2C_ADDRESSED, /* the byte under way is the address */
	I2C_OFFSET,
	I2C_WRITE,
	I2C_READ,
};

static bool is_plugged_in(const struct model_control *control)
{
	return control->cable != MODEL_CABLE_BACKPLANE && !control->unplugged;
}

static bool is_awake(const struct model_control *control)
{
	return is_plugged_in(control) && csr_get(&control->asic, ASIC_QSFP_OUT(0)) & QSFP_RESET_N;
}

bool qsfp_carries_signal(const struct model_control *control)
{
	const uint8_t *memory = control->module.memory;

	if (control->cable != MODEL_CABLE_OPTICAL)
		return !control->unplugged;
	return is_awake(control) && !memory[TX_DISABLE] &&
	       memory[POWER_CONTROL] == POWER_FOR_CLASS_5;
}

/* Both I2C lines are pulled up, and either side may pull one down. */
uint64_t qsfp_pins(const struct model_control *control)
{
	uint64_t low = csr_get(&control->asic, ASIC_QSFP_OE(0)) & (QSFP_I2CCLK | QSFP_I2CDAT);

	if (is_plugged_in(control))
		low |= QSFP_MODPRST_N;
	if (control->module.pulls_data)
		low |= QSFP_I2CDAT;
	if (control->module.interrupts)
		low |= QSFP_INT_N;
	return QSFP_ALL_PINS & ~low;
}

static uint8_t *next_byte(struct model_module *module)
{
	uint8_t offset = module->offset++;
	uint32_t page = offset < HALF_PAGE ? 0 : module->memory[PAGE_SELECT] % 4;

	return &module->memory[page * HALF_PAGE + offset];
}

/* After a byte's eighth bit. Returns whether to acknowledge it. */
static bool take_byte(struct model_module *module)
{
	switch (module->phase) {
	case I2C_ADDRESSED:
		module->phase = module->byte & I2C_READING ? I2C_READ : I2C_OFFSET;
		if ((module->byte & ~I2C_READING) != I2C_ADDRESS)
			module->phase = I2C_IDLE;
		return module->phase != I2C_IDLE;
	case I2C_OFFSET:
		module->offset = module->byte;
		module->phase = I2C_WRITE;
		return true;
	case I2C_WRITE:
		*next_byte(module) = module->byte;
		return true;
	default:
		return false;
	}
}

/* One shift register serves both ways: its top bit goes out as the wire's bit comes in. */
static void clock_rises(struct model_module *module, bool data)
{
	if (module->bits++ < 8)
		module->byte = module->byte << 1 | data;
	else if (module->phase == I2C_READ && data)
		module->phase = I2C_IDLE; /* the host wants no more */
}

static void clock_falls(struct model_module *module)
{
	if (module->bits == 8) {
		module->pulls_data = take_byte(module);
		return;
	}
	if (module->bits > 8) {
		module->bits = 0;
		if (module->phase == I2C_READ) {
			module->interrupts &= module->offset != STATUS;
			module->byte = *next_byte(module);
		}
	}
	module->pulls_data = module->phase == I2C_READ && !(module->byte & BIT(7));
}

static void follow_bus(struct model_module *module, uint64_t before, uint64_t now)
{
	if (before & now & QSFP_I2CCLK && (before ^ now) & QSFP_I2CDAT) {
		module->phase = now & QSFP_I2CDAT ? I2C_IDLE : I2C_ADDRESSED;
		module->bits = 0;
	} else if (now & ~before & QSFP_I2CCLK) {
		clock_rises(module, now & QSFP_I2CDAT);
	} else if (before & ~now & QSFP_I2CCLK) {
		clock_falls(module);
	}
}

/* A module that has started says so by its interrupt, which plain copper lacks. */
static void follow_power(struct model_control *control)
{
	struct model_module *module = &control->module;
	bool is_optical = control->cable == MODEL_CABLE_OPTICAL;

	if (module->is_awake == is_awake(control))
		return;
	*module = (struct model_module){ .is_awake = is_awake(control),
					 .interrupts = is_optical && is_awake(control) };
	memcpy(module->memory, is_optical ? optical : copper, sizeof(module->memory));
}

void qsfp_settle(struct model_host *host)
{
	struct model_control *control = &host->adapter->control;
	struct model_asic *asic = &control->asic;

	follow_power(control);
	if (control->module.is_awake)
		follow_bus(&control->module, asic->qsfp_pins, qsfp_pins(control));
	asic->qsfp_pins = qsfp_pins(control);

	/* Inferred from chip.c:handle_qsfp_int: a pin is latched as it rises, after inversion. */
	uint64_t levels = asic->qsfp_pins ^ csr_get(asic, ASIC_QSFP_INVERT(0));
	uint64_t risen = levels & ~asic->qsfp_levels & (QSFP_INT_N | QSFP_MODPRST_N);

	asic->qsfp_levels = levels;
	*CSR(asic, ASIC_QSFP_STATUS(0)) |= risen;
	if (risen & csr_get(asic, ASIC_QSFP_MASK(0)))
		model_raise(host, IS_QSFP1);
}
