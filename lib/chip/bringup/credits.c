/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "credits.h"

#include "hfi1u/regs/send.h"
#include "state.h"

#define RETURN_INTERVAL 100 /* hfi1/hfi.h:HFI1_CREDIT_RETURN_RATE */
#define RETURN_LIMIT SECOND
#define RESET_LIMIT (10 * MILLISECOND)

#define for_each_vl(vl)                         \
	for (uint32_t(vl) = 0; (vl) < PORT_VLS; \
	     (vl) = (vl) == PORT_DATA_VLS - 1 ? PORT_MANAGEMENT_VL : (vl) + 1)

/* The credits that each of the eight return codes stands for (chip.c:assign_cm_au_table). */
static void write_return_codes(struct chip *chip, uint32_t first_half, uint8_t vcu)
{
	uint64_t unit = BIT(vcu);

	chip_write(chip, first_half, BIT(16) | 2 * unit << 32 | 4 * unit << 48);
	chip_write(chip, first_half + 8,
		   8 * unit | 16 * unit << 16 | 32 * unit << 32 | 64 * unit << 48);
}

static void set_total(struct chip *chip, uint32_t credits)
{
	chip_write_field(chip, SEND_CM_GLOBAL_CREDIT, SEND_CM_GLOBAL_CREDIT_TOTAL_CREDIT_LIMIT,
			 credits);
}

static void set_overall_shared(struct chip *chip, uint16_t credits)
{
	chip_write_field(chip, SEND_CM_GLOBAL_CREDIT, SEND_CM_GLOBAL_CREDIT_SHARED_LIMIT, credits);
}

static void set_vl(struct chip *chip, uint32_t vl, uint16_t dedicated, uint16_t shared)
{
	chip_write(chip, SEND_CM_CREDIT_VL(vl),
		   field_put(SEND_CM_CREDIT_VL_DEDICATED_LIMIT, dedicated) |
			   field_put(SEND_CM_CREDIT_VL_SHARED_LIMIT, shared));
}

void credits_set_up(struct chip *chip)
{
	write_return_codes(chip, SEND_CM_LOCAL_AU_TABLE0_TO3, 0);
	chip_write(chip, SEND_CM_TIMER_CTRL, RETURN_INTERVAL);
}

void credits_agree_units(struct chip *chip, uint8_t vau)
{
	chip_write(chip, SEND_CM_GLOBAL_CREDIT, field_put(SEND_CM_GLOBAL_CREDIT_AU, vau));
	set_vl(chip, PORT_MANAGEMENT_VL, 0, 0);
}

void credits_agree_returns(struct chip *chip, uint8_t vcu)
{
	write_return_codes(chip, SEND_CM_REMOTE_AU_TABLE0_TO3, vcu);
}

void credits_open_vl15(struct chip *chip, uint16_t credits)
{
	set_total(chip, credits);
	set_vl(chip, PORT_MANAGEMENT_VL, credits, 0);
	chip->port.config.credits.dedicated[PORT_MANAGEMENT_VL] = credits;
}

void credits_forget(struct chip *chip)
{
	for_each_vl(vl) set_vl(chip, vl, 0, 0);
	chip_write(chip, SEND_CM_GLOBAL_CREDIT, 0);
	chip_write_field(chip, SEND_CTRL, SEND_CTRL_CM_RESET, 1);
	if (!chip_await(chip, SEND_CTRL, SEND_CTRL_CM_RESET, 0, RESET_LIMIT))
		chip_report(chip, "the credit manager did not reset; " POWER_CYCLE);
	chip->port.config.credits = (struct port_credits){ 0 };
}

static uint32_t total_of(const struct port_credits *credits)
{
	uint32_t total = credits->overall_shared;

	for_each_vl(vl) total += credits->dedicated[vl];
	return total;
}

/* Waits until no VL uses more than its limit. Credits that never return were lost on the link. */
static void await_return(struct chip *chip)
{
	uint64_t over_limit = 0;

	for_each_vl(vl) over_limit |= SEND_CM_CREDIT_USED_STATUS_RETURN_CREDIT_STATUS(vl);
	if (!chip_await(chip, SEND_CM_CREDIT_USED_STATUS, over_limit, 0, RETURN_LIMIT)) {
		chip_report(chip, "the neighbour did not return credits; bouncing the link");
		link_bounce(chip, LINK_DOWN_NONE);
	}
}

/*
 * Space is taken from one VL, and has come back, before it is given to another: shared space
 * first, then dedicated (chip.c:set_buffer_control). The total is never below the sum of the parts.
 */
void credits_change(struct chip *chip, const struct port_credits *wanted)
{
	struct port_credits *current = &chip->port.config.credits;

	set_total(chip, MAX(total_of(current), total_of(wanted)));
	if (wanted->overall_shared < current->overall_shared)
		set_overall_shared(chip, 0);
	for_each_vl(vl)
	{
		if (wanted->dedicated[vl] != current->dedicated[vl] ||
		    wanted->shared[vl] != current->shared[vl])
			set_vl(chip, vl, current->dedicated[vl], 0);
	}
	await_return(chip);
	for_each_vl(vl)
	{
		if (wanted->dedicated[vl] < current->dedicated[vl])
			set_vl(chip, vl, wanted->dedicated[vl], 0);
	}
	await_return(chip);
	for_each_vl(vl)
	{
		if (wanted->dedicated[vl] > current->dedicated[vl])
			set_vl(chip, vl, wanted->dedicated[vl], 0);
	}
	for_each_vl(vl) set_vl(chip, vl, wanted->dedicated[vl], wanted->shared[vl]);
	set_overall_shared(chip, wanted->overall_shared);
	set_total(chip, total_of(wanted));
	*current = *wanted;
}
