/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "reset.h"

#include "chip/layout.h"
#include "credits.h"
#include "hfi1u/regs/asic.h"
#include "hfi1u/regs/link.h"
#include "hfi1u/regs/receive.h"
#include "hfi1u/regs/sdma.h"
#include "state.h"

#include <inttypes.h>

#define BYPASS_HEADER_DWORDS 4

static int check_sizes(struct chip *chip, struct failure *failure)
{
	static const struct {
		uint32_t offset;
		uint32_t expected;
		const char *what;
	} sizes[] = {
		{ SEND_CONTEXTS, TXE_NUM_CONTEXTS, "send contexts" },
		{ RCV_CONTEXTS, RXE_NUM_CONTEXTS, "receive contexts" },
		{ SEND_DMA_ENGINES, CHIP_ENGINES, "SDMA engines" },
		{ SEND_PIO_MEM_SIZE, TXE_PIO_MEMORY_BYTES, "bytes of PIO memory" },
		{ RCV_ARRAY_CNT, RXE_NUM_RCV_ARRAY_ENTRIES, "RcvArray entries" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint64_t size = chip_read(chip, sizes[i].offset);

		if (size != sizes[i].expected)
			return fail(failure, ENOTSUP,
				    "the adapter has %" PRIu64 " %s, not %u; use hfi1.ko for it, "
				    "and report this line",
				    size, sizes[i].what, sizes[i].expected);
	}
	return 0;
}

void reset_quiesce(struct chip *chip)
{
	chip_write(chip, SEND_CTRL, 0);
	for (uint32_t context = 0; context < TXE_NUM_CONTEXTS; context++)
		chip_write(chip, SEND_CTXT_CTRL(context), 0);
	for (uint32_t engine = 0; engine < CHIP_ENGINES; engine++)
		chip_write(chip, SEND_DMA_CTRL(engine), 0);
	chip_write(chip, RCV_CTRL, 0);
	for (uint32_t index = 0; index < CCE_NUM_INT_CSRS; index++)
		chip_write(chip, CCE_INT_MASK(index), 0);
}

/* These have no reset value, and need good parity (chip.c:write_uninitialized_csrs_and_memories).
 */
static void clear_memories(struct chip *chip)
{
	for (uint32_t index = 0; index < CCE_NUM_INT_MAP_CSRS; index++)
		chip_write(chip, CCE_INT_MAP(index), 0);
	for (uint32_t context = 0; context < TXE_NUM_CONTEXTS; context++)
		chip_write(chip, SEND_CTXT_CREDIT_RETURN_ADDR(context), 0);
	for (uint32_t context = 0; context < RXE_NUM_CONTEXTS; context++) {
		chip_write(chip, RCV_HDR_ADDR(context), 0);
		chip_write(chip, RCV_HDR_TAIL_ADDR(context), 0);
		for (uint32_t flow = 0; flow < RXE_NUM_TID_FLOWS; flow++)
			chip_write(chip, RCV_TID_FLOW_TABLE(context, flow), 0);
	}
	for (uint32_t entry = 0; entry < RXE_NUM_RCV_ARRAY_ENTRIES; entry++)
		chip_write(chip, RCV_ARRAY(entry), RCV_ARRAY_RT_WRITE_ENABLE);
	for (uint32_t index = 0; index < RXE_NUM_MAP_CSRS; index++) {
		chip_write(chip, RCV_QP_MAP_TABLE(index), 0);
		chip_write(chip, RCV_RSM_MAP_TABLE(index), 0);
	}
}

/* chip.c:init_chip, less the function reset, which the bus did when it was opened. */
int reset_chip(struct chip *chip, struct failure *failure)
{
	int error = check_sizes(chip, failure);

	if (error)
		return error;
	reset_quiesce(chip);
	chip_write_now(chip, CCE_DC_CTRL, CCE_DC_CTRL_DC_RESET);
	chip_write(chip, CCE_DC_CTRL, 0);
	chip_write(chip, DCC_CFG_LED_CNTRL, DCC_CFG_LED_CNTRL_LED_CNTRL);
	/* A function reset drives every pin low, which holds the cables in reset. */
	chip_write(chip, ASIC_QSFP_OUT(0), QSFP_ALL_PINS);
	chip_write(chip, ASIC_QSFP_OUT(1), QSFP_ALL_PINS);
	clear_memories(chip);
	return 0;
}

/* chip.c:init_rxe. Multicast and bypass packets go to context 0 from reset. */
static void set_receive_globals(struct chip *chip)
{
	chip_write(chip, RCV_CTRL,
		   RCV_CTRL_RCV_QP_MAP_ENABLE | RCV_CTRL_RCV_PARTITION_KEY_ENABLE |
			   RCV_CTRL_RCV_BYPASS_ENABLE | RCV_CTRL_RCV_EXTENDED_PSN_ENABLE);
	chip_write(chip, RCV_VL15, CHIP_CONTROL_LANE);
	chip_write_field(chip, RCV_BYPASS, RCV_BYPASS_HDR_SIZE, BYPASS_HEADER_DWORDS);
	chip_write(chip, RCV_BTH_QP, field_put(RCV_BTH_QP_KDETH_QP, CHIP_KDETH_PREFIX));
}

/* chip.c:init_txe and sdma.c:init_sdma_regs. */
static void set_send_globals(struct chip *chip)
{
	uint64_t share = chip_read(chip, SEND_DMA_MEM_SIZE) / SDMA_BLOCK_SIZE / CHIP_ENGINES;

	credits_set_up(chip);
	chip_write(chip, SEND_HIGH_PRIORITY_LIMIT, 0);
	chip_write(chip, SEND_BTH_QP, field_put(SEND_BTH_QP_KDETH_QP, CHIP_KDETH_PREFIX));
	for (uint32_t engine = 0; engine < CHIP_ENGINES; engine++)
		chip_write(chip, SEND_DMA_MEMORY(engine),
			   field_put(SEND_DMA_MEMORY_SDMA_MEMORY_CNT, share) |
				   field_put(SEND_DMA_MEMORY_SDMA_MEMORY_INDEX, share * engine));
	chip_write(chip, SEND_CTRL, SEND_CTRL_SEND_ENABLE);
}

void reset_set_globals(struct chip *chip)
{
	set_receive_globals(chip);
	set_send_globals(chip);
}
