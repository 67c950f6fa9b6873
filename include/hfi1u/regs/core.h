/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * BAR0's layout, and its core block (CCE): revision, freeze and interrupts. Names and values are
 * those of Linux's hfi1/chip_registers.h and chip.h. Every register is 64 bits wide; a field is a
 * mask, for field_get() and field_put().
 */
#pragma once

#include "hfi1u/compiler.h"

#define BAR0_SIZE 0x4000000

/* Where each block of registers starts. */
#define CCE_BLOCK 0x0
#define ASIC_BLOCK 0x400000
#define MISC_BLOCK 0x500000
#define DC_BLOCK 0x600000
#define DEBUG_BLOCK 0x700000
#define RXE_BLOCK 0x1000000
#define TXE_BLOCK 0x1800000

#define CCE_REVISION 0x0
#define CCE_REVISION_CHIP_REV_MINOR BITS(7, 0)
#define CCE_REVISION_CHIP_REV_MAJOR BITS(15, 8)
#define CCE_REVISION_SW BITS(31, 24)
#define CCE_REVISION_BOARD_ID_LOWER_NIBBLE BITS(35, 32)

#define CCE_REVISION2 0x8
#define CCE_REVISION2_HFI_ID BIT(0)
#define CCE_REVISION2_IMPL_CODE BITS(15, 8)
#define CCE_REVISION2_IMPL_REVISION BITS(31, 16)
#define ICODE_RTL_SILICON 0

#define CCE_CTRL 0x10
#define CCE_CTRL_SPC_FREEZE BIT(8)
#define CCE_CTRL_SPC_UNFREEZE BIT(9)
#define CCE_CTRL_RXE_RESUME BIT(11)
#define CCE_CTRL_TXE_RESUME BIT(13)

#define CCE_STATUS 0x18
#define CCE_STATUS_ALL_FROZE BITS(3, 0)  /* SDMA, RXE, TXE and PIO */
#define CCE_STATUS_ALL_PAUSED BITS(7, 4) /* likewise */

#define CCE_NUM_SCRATCH 4
#define CCE_SCRATCH(index) (0x20 + 8 * (index))

/*
 * Every group of error registers is a status, a mask and a clear register, in this order. A status
 * bit that is also in the mask raises the group's interrupt source.
 */
#define CCE_ERR_STATUS 0x40
#define CCE_ERR_MASK 0x48
#define CCE_ERR_CLEAR 0x50

#define CCE_NUM_32_BIT_COUNTERS 3
#define CCE_COUNTER_ARRAY32(index) (0x60 + 8 * (index))

#define CCE_DC_CTRL 0xb8
#define CCE_DC_CTRL_DC_RESET BIT(0)

#define CCE_PCIE_CTRL 0xc0

#define CCE_NUM_MSIX_VECTORS 256
#define CCE_MSIX_TABLE 0x100000
#define CCE_MSIX_PBA 0x110000
#define CCE_MSIX_INT_GRANTED 0x110200
#define CCE_MSIX_VEC_CLR_WITHOUT_INT 0x110400

/* One byte for each interrupt source: its MSI-X vector. */
#define CCE_NUM_INT_MAP_CSRS 96
#define CCE_INT_MAP(index) (0x110500 + 8 * (index))

/*
 * One bit for each source. A source signals its vector when its status bit becomes set while its
 * mask bit is set, and not again until the bit has been cleared (chip.c:__hfi1_rcd_eoi_intr).
 */
#define CCE_NUM_INT_CSRS 12
#define CCE_INT_STATUS(index) (0x110800 + 8 * (index))
#define CCE_INT_MASK(index) (0x110900 + 8 * (index))
#define CCE_INT_CLEAR(index) (0x110a00 + 8 * (index))
#define CCE_INT_FORCE(index) (0x110b00 + 8 * (index))
#define CCE_INT_BLOCKED(index) (0x110c00 + 8 * (index))

#define CCE_NUM_32_BIT_INT_COUNTERS 6
#define CCE_INT_COUNTER_ARRAY32(index) (0x110d00 + 8 * (index))

/* Interrupt sources. */
#define NUM_INTERRUPT_SOURCES 768
#define IS_CCE_ERR 0
#define IS_RXE_ERR 1
#define IS_MISC_ERR 2
#define IS_PIO_ERR 4
#define IS_SDMA_ERR 5
#define IS_EGRESS_ERR 6
#define IS_TXE_ERR 7
#define IS_SDMAENG_ERR(engine) (16 + (engine))
#define IS_SENDCTXT_ERR(context) (32 + (context))
#define IS_SDMA(engine) (192 + (engine))          /* a descriptor asked for it */
#define IS_SDMA_PROGRESS(engine) (208 + (engine)) /* SendDmaDescCnt ran out */
#define IS_SDMA_IDLE(engine) (224 + (engine))     /* the ring emptied */
#define IS_PBC 240
#define IS_GPIO_ASSERT 241
#define IS_QSFP1 242
#define IS_QSFP2 243
#define IS_TCRIT 244
#define IS_DC(index) (248 + (index))
#define IS_RCVAVAIL(context) (256 + (context))
#define IS_RCVURGENT(context) (416 + (context))
#define IS_SENDCREDIT(context) (576 + (context))

/* Where a source is in the status, mask, clear and force registers. */
#define INT_INDEX(source) ((source) / 64)
#define INT_BIT(source) BIT((source) % 64)

/* Where entry @index is in a table of bytes: the interrupt map, the QP map or the RSM map. */
#define BYTE_TABLE_INDEX(index) ((index) / 8)
#define BYTE_TABLE_FIELD(index) (0xffULL << 8 * ((index) % 8))
