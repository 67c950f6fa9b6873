/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Linux gives the values here without explanation, and so must we. */
#include "lcb.h"

#include "hfi1u/regs/dc8051.h"
#include "state.h"

#define SKIP_STALL_COUNT 0x110
#define CLOCK_COUNTER 8
#define LOOPBACK_LIMIT (100 * MILLISECOND)

static void prepare_loopback(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_LANE_WIDTH, 0);
	chip_write(chip, DC_LCB_CFG_REINIT_AS_SLAVE, 0);
	chip_write(chip, DC_LCB_CFG_CNT_FOR_SKIP_STALL, SKIP_STALL_COUNT);
}

static void enter_loopback(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_LOOPBACK, DC_LCB_CFG_LOOPBACK_CCLK);
	chip_write_now(chip, DC_LCB_CFG_TX_FIFOS_RESET, 0);
}

void lcb_set_up(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_TX_FIFOS_RESET, 1);
	prepare_loopback(chip);
	chip_write(chip, DC_LCB_CFG_CLK_CNTR, CLOCK_COUNTER);
	enter_loopback(chip);
}

void lcb_take(struct chip *chip)
{
	chip_write(chip, DC_DC8051_CFG_CSR_ACCESS_SEL,
		   DC_DC8051_CFG_CSR_ACCESS_SEL_DCC | DC_DC8051_CFG_CSR_ACCESS_SEL_LCB);
	chip_write(chip, DC_LCB_ERR_EN, UINT64_MAX);
}

void lcb_give_to_8051(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_TX_FIFOS_RESET, 0);
	chip_write(chip, DC_LCB_ERR_EN, 0);
	chip_write(chip, DC_DC8051_CFG_CSR_ACCESS_SEL, DC_DC8051_CFG_CSR_ACCESS_SEL_DCC);
}

/* chip.c:lcb_shutdown */
void lcb_hold_in_reset(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_RUN, 0);
	chip_write(chip, DC_LCB_CFG_TX_FIFOS_RESET, 1);
	chip_write_now(chip, DCC_CFG_RESET,
		       chip_read(chip, DCC_CFG_RESET) | DCC_CFG_RESET_RESET_LCB |
			       DCC_CFG_RESET_RESET_RX_FPE);
}

void lcb_release_reset(struct chip *chip)
{
	chip_write(chip, DCC_CFG_RESET, DCC_CFG_RESET_ENABLE_CCLK_BCC);
}

void lcb_reset(struct chip *chip)
{
	uint64_t running = chip_read(chip, DCC_CFG_RESET);

	lcb_hold_in_reset(chip);
	chip_delay(MICROSECOND);
	chip_write(chip, DCC_CFG_RESET, running);
}

/* The state falls when link transfer stops, so start it in loopback and stop it again. */
void lcb_force_logical_state_down(struct chip *chip)
{
	chip_write(chip, DC_LCB_CFG_TX_FIFOS_RESET, 1);
	chip_write(chip, DC_LCB_CFG_IGNORE_LOST_RCLK, 1);
	prepare_loopback(chip);
	enter_loopback(chip);
	chip_delay(3 * MICROSECOND);
	chip_write(chip, DC_LCB_CFG_ALLOW_LINK_UP, 1);
	chip_write(chip, DC_LCB_CFG_RUN, 1);
	chip_await(chip, DC_LCB_STS_LINK_TRANSFER_ACTIVE, 1, 1, LOOPBACK_LIMIT);

	chip_write(chip, DC_LCB_CFG_TX_FIFOS_RESET, 1);
	chip_write(chip, DC_LCB_CFG_ALLOW_LINK_UP, 0);
	chip_write(chip, DC_LCB_CFG_IGNORE_LOST_RCLK, 0);
}
