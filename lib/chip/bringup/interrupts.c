/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "interrupts.h"

#include "cable.h"
#include "chip/layout.h"
#include "dc8051.h"
#include "hfi1u/regs/receive.h"
#include "hfi1u/regs/sdma.h"
#include "lanes.h"
#include "state.h"

#include <inttypes.h>

#define IS_DCC_ERR IS_DC(0)
#define IS_LCB_ERR IS_DC(1)
#define IS_DC8051 IS_DC(2)

/* An error that is still there after so many clears is masked (hfi1/chip.c:MAX_CLEAR_COUNT). */
#define MOST_CLEARS 20

/* Those that freeze the chip: parity and uncorrectable errors (chip.c:ALL_RXE_FREEZE_ERR, ...). */
#define RECEIVE_FREEZE_ERRORS 0x9eabf7bfffebb540
#define PIO_FREEZE_ERRORS 0xf3fed9ffe
#define SDMA_FREEZE_ERRORS 0x7
#define EGRESS_FREEZE_ERRORS 0x3ff0000e988
/* A packet was dropped because the link is down or not active, or by an engine's checks. */
#define EGRESS_DISCARDS (BITS(5, 4) | BITS(31, 16))
/* The signature engine holds these high, and firmware.c deals with them. */
#define SIGNATURE_ERRORS (MISC_ERR_STATUS_KEY_MISMATCH_ERR | MISC_ERR_STATUS_FW_AUTH_FAILED_ERR)

/* PortErrorAction has a bit for each code of these two kinds of error. */
#define ERROR_CODE BITS(3, 0)
#define FIRST_RECEIVE_ACTION 0
#define FIRST_CONFIGURATION_ACTION 16
#define UNSUPPORTED_VL_MARKER 4
#define UNSUPPORTED_VL_MARKER_ALIAS 8

static uint64_t absorb_egress_errors(struct chip *chip, uint64_t errors)
{
	if (errors & EGRESS_DISCARDS) {
		chip->counts[PORT_XMIT_DISCARDS]++;
		chip_write(chip, SEND_EGRESS_ERR_INFO, chip_read(chip, SEND_EGRESS_ERR_INFO));
	}
	return errors & ~EGRESS_DISCARDS;
}

static void bounce_if_asked(struct chip *chip, uint32_t first_action, uint32_t first_reason,
			    uint64_t code)
{
	if (code < 16 && chip->port.config.error_actions & BIT(first_action + code))
		link_bounce(chip, first_reason + code);
}

/* Returns true if the error is the first of its kind. */
static bool record_first(uint8_t *record, uint64_t code)
{
	if (*record & PORT_ERROR_IS_NEW)
		return false;
	*record = PORT_ERROR_IS_NEW | field_get(ERROR_CODE, code);
	return true;
}

/* chip.c:handle_dcc_err. The hardware counts these, and a hostile peer can cause them at will. */
static uint64_t absorb_port_errors(struct chip *chip, uint64_t errors)
{
	struct port_errors *first = &chip->port.errors;

	if (errors & DCC_ERR_FLG_UNCORRECTABLE_ERR)
		record_first(&first->uncorrectable, chip_read(chip, DCC_ERR_INFO_UNCORRECTABLE));
	if (errors & DCC_ERR_FLG_RCVPORT_ERR) {
		uint64_t code = chip_read(chip, DCC_ERR_INFO_PORTRCV);

		if (record_first(&first->receive, code)) {
			first->flits[0] = chip_read(chip, DCC_ERR_INFO_PORTRCV_HDR0);
			first->flits[1] = chip_read(chip, DCC_ERR_INFO_PORTRCV_HDR1);
		}
		bounce_if_asked(chip, FIRST_RECEIVE_ACTION, LINK_DOWN_RCV_ERROR_0, code);
	}
	if (errors & DCC_ERR_FLG_FMCONFIG_ERR) {
		uint64_t code = chip_read(chip, DCC_ERR_INFO_FMCONFIG);

		record_first(&first->configuration, code);
		bounce_if_asked(chip, FIRST_CONFIGURATION_ACTION, LINK_DOWN_BAD_HEAD_DIST,
				code == UNSUPPORTED_VL_MARKER_ALIAS ? UNSUPPORTED_VL_MARKER : code);
	}
	return errors & DCC_ERR_FLG_UNCORRECTABLE_ERR;
}

static const struct error_group {
	const char *name;
	uint32_t source;
	uint32_t status, mask, clear;
	uint64_t enabled;
	uint64_t freezing;
	/* Deals with the errors that are part of normal life, and returns the rest. */
	uint64_t (*absorb)(struct chip *chip, uint64_t errors);
} groups[] = {
#define REGISTERS(prefix) prefix##_STATUS, prefix##_MASK, prefix##_CLEAR
	{ "CCE", IS_CCE_ERR, REGISTERS(CCE_ERR), UINT64_MAX, 0, NULL },
	{ "receive", IS_RXE_ERR, REGISTERS(RCV_ERR), UINT64_MAX, RECEIVE_FREEZE_ERRORS, NULL },
	{ "MISC", IS_MISC_ERR, REGISTERS(MISC_ERR), ~SIGNATURE_ERRORS, 0, NULL },
	{ "PIO", IS_PIO_ERR, REGISTERS(SEND_PIO_ERR), UINT64_MAX, PIO_FREEZE_ERRORS, NULL },
	{ "SDMA", IS_SDMA_ERR, REGISTERS(SEND_DMA_ERR), UINT64_MAX, SDMA_FREEZE_ERRORS, NULL },
	{ "egress", IS_EGRESS_ERR, REGISTERS(SEND_EGRESS_ERR), UINT64_MAX, EGRESS_FREEZE_ERRORS,
	  absorb_egress_errors },
	{ "send", IS_TXE_ERR, REGISTERS(SEND_ERR), UINT64_MAX, 0, NULL },
	{ "DCC", IS_DCC_ERR, DCC_ERR_FLG, DCC_ERR_FLG_EN, DCC_ERR_FLG_CLR, UINT64_MAX, 0,
	  absorb_port_errors },
	{ "LCB", IS_LCB_ERR, DC_LCB_ERR_FLG, DC_LCB_ERR_EN, DC_LCB_ERR_CLR, 0, 0, NULL },
#undef REGISTERS
};

void interrupts_reset(struct chip *chip)
{
	for (uint32_t index = 0; index < CCE_NUM_INT_CSRS; index++)
		chip_write(chip, CCE_INT_CLEAR(index), UINT64_MAX);
	for (const struct error_group *group = groups; group < groups + ARRAY_SIZE(groups);
	     group++) {
		chip_write(chip, group->clear, UINT64_MAX);
		chip_write(chip, group->mask, group->enabled);
	}
	chip_write(chip, DC_DC8051_ERR_CLR, UINT64_MAX);
	chip_write(chip, DC_DC8051_ERR_EN, UINT64_MAX);
	for (uint32_t context = 0; context < TXE_NUM_CONTEXTS; context++) {
		chip_write(chip, SEND_CTXT_ERR_CLEAR(context), UINT64_MAX);
		chip_write(chip, SEND_CTXT_ERR_MASK(context), UINT64_MAX);
	}
	for (uint32_t engine = 0; engine < CHIP_ENGINES; engine++) {
		chip_write(chip, SEND_DMA_ENG_ERR_CLEAR(engine), UINT64_MAX);
		chip_write(chip, SEND_DMA_ENG_ERR_MASK(engine), UINT64_MAX);
	}
}

void interrupts_route(struct chip *chip, uint32_t source, uint32_t vector)
{
	chip_write_field(chip, CCE_INT_MAP(BYTE_TABLE_INDEX(source)), BYTE_TABLE_FIELD(source),
			 vector);
	chip_write(chip, CCE_INT_CLEAR(INT_INDEX(source)), INT_BIT(source));
	chip_write_field(chip, CCE_INT_MASK(INT_INDEX(source)), INT_BIT(source), 1);
}

void interrupts_mask(struct chip *chip, uint32_t source)
{
	chip_write_field(chip, CCE_INT_MASK(INT_INDEX(source)), INT_BIT(source), 0);
}

void interrupts_enable(struct chip *chip)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		interrupts_route(chip, groups[i].source, 0);
	interrupts_route(chip, IS_DC8051, 0);
	interrupts_route(chip, IS_QSFP1 + chip->hfi, 0);
	interrupts_route(chip, IS_TCRIT, 0);
}

/* A group interrupts again only once it has been empty. Returns the errors that it had. */
static uint64_t clear_errors(struct chip *chip, const struct error_group *group)
{
	uint64_t enabled = chip_read(chip, group->mask);
	uint64_t seen = 0;

	for (int clears = 0;; clears++) {
		uint64_t errors = chip_read(chip, group->status) & enabled;

		if (!errors)
			return seen;
		if (clears == MOST_CLEARS) {
			chip_write(chip, group->mask, enabled & ~errors);
			return seen;
		}
		chip_write(chip, group->clear, errors);
		seen |= group->absorb ? group->absorb(chip, errors) : errors;
	}
}

/* chip.c:handle_temp_err */
static void overheated(struct chip *chip)
{
	struct failure why;

	failure_set(&why, EIO,
		    "the adapter overheated and was shut down; improve its cooling, then restart "
		    "hfi1ud");
	interrupts_mask(chip, IS_TCRIT);
	chip_write(chip, CCE_CTRL, CCE_CTRL_SPC_FREEZE);
	link_kill(chip, &why);
}

/* Lanes' sources share these registers, and are their holders' to clear. */
static bool take_source(struct chip *chip, const uint64_t *status, uint32_t source)
{
	if (!(status[INT_INDEX(source)] & INT_BIT(source)))
		return false;
	chip_write(chip, CCE_INT_CLEAR(INT_INDEX(source)), INT_BIT(source));
	return true;
}

void interrupts_handle(struct chip *chip)
{
	const uint64_t status[] = {
		[INT_INDEX(IS_CCE_ERR)] = chip_read(chip, CCE_INT_STATUS(INT_INDEX(IS_CCE_ERR))),
		[INT_INDEX(IS_DC8051)] = chip_read(chip, CCE_INT_STATUS(INT_INDEX(IS_DC8051))),
	};
	bool frozen = false;

	for (const struct error_group *group = groups; group < groups + ARRAY_SIZE(groups);
	     group++) {
		uint64_t errors =
			take_source(chip, status, group->source) ? clear_errors(chip, group) : 0;

		if (errors)
			chip_report(chip, "hardware error: %s %#" PRIx64, group->name, errors);
		frozen |= (errors & group->freezing) != 0;
	}
	if (frozen && chip->link.phase != LINK_STOPPED) {
		chip_report(chip, "the chip froze; restarting every context and engine");
		lanes_freeze_and_thaw(chip);
	}
	if (take_source(chip, status, IS_DC8051))
		dc8051_collect_news(chip);
	if (take_source(chip, status, IS_QSFP1 + chip->hfi))
		cable_handle_interrupt(chip);
	if (take_source(chip, status, IS_TCRIT) && chip->link.phase != LINK_STOPPED)
		overheated(chip);
}
