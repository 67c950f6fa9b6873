/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The send block (TXE) and its PIO contexts, from Linux's hfi1/chip_registers.h and chip.h. */
#pragma once

#include "hfi1u/regs/core.h"

#define TXE_NUM_CONTEXTS 160
#define TXE_NUM_DATA_VL 8
#define TXE_PIO_MEMORY_BYTES 0x100000

/* The per-buffer control word, little-endian, which leads every packet on PIO and SDMA alike. */
#define PBC_BYTES 8
#define PBC_LENGTH_DWS BITS(11, 0) /* with the PBC, without the ICRC */
#define PBC_VL BITS(15, 12)
#define PBC_FECN BIT(22)
#define PBC_TEST_BAD_ICRC BIT(23)
#define PBC_INSERT_BYPASS_ICRC BIT(24)
#define PBC_CREDIT_RETURN BIT(25)
#define PBC_INSERT_HCRC BITS(27, 26)
#define PBC_IHCRC_LKDETH 0 /* a KDETH packet without a GRH */
#define PBC_IHCRC_GKDETH 1
#define PBC_IHCRC_NONE 2 /* every other packet */
#define PBC_PACKET_BYPASS BIT(28)
#define PBC_TEST_EBP BIT(29)
#define PBC_DC_INFO BIT(30) /* bit 4 of the SC */
#define PBC_INTR BIT(31)
#define PBC_STATIC_RATE_CONTROL_COUNT BITS(47, 32)

/*
 * A context's window is a ring of as many blocks as it has credits. A packet's first block goes to
 * the same place in the start-of-packet alias (pio_copy.c:pio_copy).
 */
#define PIO_BLOCK_SIZE 64
#define PIO_MAX_BLOCKS 1024
#define PIO_WINDOW_SIZE 0x10000
#define PIO_SOP_DISTANCE 0x1000000
#define PIO_WINDOW(context) (0x2000000 + PIO_WINDOW_SIZE * (context))
#define PIO_SOP_WINDOW(context) (PIO_WINDOW(context) + PIO_SOP_DISTANCE)

/* The credit-return word, and its place after the return address (pio.c:cr_group_addresses). */
#define CR_OFFSET(context) (8 * ((context) % 8))
#define CR_COUNTER BITS(10, 0) /* blocks freed since the context was initialised */
#define CR_STATUS BIT(11)      /* halted */
#define CR_CREDIT_RETURN_DUE_TO_PBC BIT(12)
#define CR_CREDIT_RETURN_DUE_TO_THRESHOLD BIT(13)
#define CR_CREDIT_RETURN_DUE_TO_ERR BIT(14)
#define CR_CREDIT_RETURN_DUE_TO_FORCE BIT(15)

#define SEND_CTRL (TXE_BLOCK + 0x0)
#define SEND_CTRL_SEND_ENABLE BIT(0)
#define SEND_CTRL_VL_ARBITER_ENABLE BIT(1)
#define SEND_CTRL_CM_RESET BIT(2)
#define SEND_CTRL_UNSUPPORTED_VL BITS(10, 3)

#define SEND_CONTEXTS (TXE_BLOCK + 0x10)
#define SEND_DMA_ENGINES (TXE_BLOCK + 0x18)
#define SEND_PIO_MEM_SIZE (TXE_BLOCK + 0x20)
#define SEND_DMA_MEM_SIZE (TXE_BLOCK + 0x28)
#define SEND_HIGH_PRIORITY_LIMIT (TXE_BLOCK + 0x30)

/* Empties a disabled context, zeroes its counters and ends its halt (pio.c:sc_enable). */
#define SEND_PIO_INIT_CTXT (TXE_BLOCK + 0x38)
#define SEND_PIO_INIT_CTXT_PIO_ALL_CTXT_INIT BIT(0)
#define SEND_PIO_INIT_CTXT_PIO_SINGLE_CTXT_INIT BIT(1)
#define SEND_PIO_INIT_CTXT_PIO_INIT_IN_PROGRESS BIT(2)
#define SEND_PIO_INIT_CTXT_PIO_INIT_ERR BIT(3)
#define SEND_PIO_INIT_CTXT_PIO_CTXT_NUM BITS(15, 8)

#define SEND_PIO_ERR_STATUS (TXE_BLOCK + 0x40)
#define SEND_PIO_ERR_MASK (TXE_BLOCK + 0x48)
#define SEND_PIO_ERR_CLEAR (TXE_BLOCK + 0x50)
#define SEND_DMA_ERR_STATUS (TXE_BLOCK + 0x60)
#define SEND_DMA_ERR_MASK (TXE_BLOCK + 0x68)
#define SEND_DMA_ERR_CLEAR (TXE_BLOCK + 0x70)
#define SEND_EGRESS_ERR_STATUS (TXE_BLOCK + 0x80)
#define SEND_EGRESS_ERR_MASK (TXE_BLOCK + 0x88)
#define SEND_EGRESS_ERR_CLEAR (TXE_BLOCK + 0x90)
#define SEND_ERR_STATUS (TXE_BLOCK + 0xe0)
#define SEND_ERR_MASK (TXE_BLOCK + 0xe8)
#define SEND_ERR_CLEAR (TXE_BLOCK + 0xf0)

#define SEND_BTH_QP (TXE_BLOCK + 0xa0)
#define SEND_BTH_QP_KDETH_QP BITS(23, 16)

#define SEND_STATIC_RATE_CONTROL (TXE_BLOCK + 0xa8)

/* A table of 32 bytes: the VL of each SC. */
#define SEND_SC2VLT(index) (TXE_BLOCK + 0xb0 + 8 * (index))

/* The longest packet of each VL, in dwords: VLs 0-3 in the first, 4-7 and 15 in the second. */
#define SEND_LEN_CHECK0 (TXE_BLOCK + 0xd0)
#define SEND_LEN_CHECK1 (TXE_BLOCK + 0xd8)
#define SEND_LEN_CHECK_LEN_VL(vl) (0xfffULL << 12 * ((vl) % 4))
#define SEND_LEN_CHECK1_LEN_VL15 BITS(59, 48)

#define VL_ARB_TABLE_SIZE 16
#define SEND_LOW_PRIORITY_LIST(index) (TXE_BLOCK + 0x100 + 8 * (index))
#define SEND_HIGH_PRIORITY_LIST(index) (TXE_BLOCK + 0x180 + 8 * (index))
#define SEND_PRIORITY_LIST_WEIGHT BITS(7, 0)
#define SEND_PRIORITY_LIST_VL BITS(18, 16)

#define SEND_CONTEXT_SET_CTRL(set) (TXE_BLOCK + 0x200 + 8 * (set))

#define TXE_NUM_32_BIT_COUNTER 7
#define SEND_COUNTER_ARRAY32(index) (TXE_BLOCK + 0x300 + 8 * (index))
#define SEND_UNSUP_VL_ERR_CNT 0
#define SEND_LEN_ERR_CNT 1
#define SEND_MAX_MIN_LEN_ERR_CNT 2
#define SEND_UNDERRUN_CNT 3
#define SEND_FLOW_STALL_CNT 4
#define SEND_DROPPED_PKT_CNT 5
#define SEND_HEADERS_ERR_CNT 6

#define TXE_NUM_64_BIT_COUNTER 30
#define SEND_COUNTER_ARRAY64(index) (TXE_BLOCK + 0x400 + 8 * (index))
#define SEND_DATA_PKT_CNT 0
#define SEND_DWORD_CNT 1
#define SEND_WAIT_CNT 2
#define SEND_DATA_VL0_CNT 3
#define SEND_DATA_PKT_VL0_CNT 12
#define SEND_WAIT_VL0_CNT 21

/* The credit manager: link-level credits. */
#define SEND_CM_CTRL (TXE_BLOCK + 0x500)
#define SEND_CM_CTRL_RESETCSR 0x20
#define SEND_CM_CTRL_FORCE_CREDIT_MODE BIT(3)
#define SEND_CM_GLOBAL_CREDIT (TXE_BLOCK + 0x508)
#define SEND_CM_GLOBAL_CREDIT_RESETCSR 0x94000030000
#define SEND_CM_GLOBAL_CREDIT_SHARED_LIMIT BITS(15, 0)
#define SEND_CM_GLOBAL_CREDIT_AU BITS(18, 16)
#define SEND_CM_GLOBAL_CREDIT_TOTAL_CREDIT_LIMIT BITS(47, 32)
#define SEND_CM_CREDIT_USED_STATUS (TXE_BLOCK + 0x510)
#define SEND_CM_CREDIT_USED_STATUS_RETURN_CREDIT_STATUS(vl) BIT(48 + (vl))
#define SEND_CM_TIMER_CTRL (TXE_BLOCK + 0x518)
#define SEND_CM_LOCAL_AU_TABLE0_TO3 (TXE_BLOCK + 0x520)
#define SEND_CM_LOCAL_AU_TABLE4_TO7 (TXE_BLOCK + 0x528)
#define SEND_CM_REMOTE_AU_TABLE0_TO3 (TXE_BLOCK + 0x530)
#define SEND_CM_REMOTE_AU_TABLE4_TO7 (TXE_BLOCK + 0x538)
#define SEND_CM_CREDIT_VL(vl) (TXE_BLOCK + 0x600 + 8 * (vl)) /* 0-7 and 15 */
#define SEND_CM_CREDIT_VL_DEDICATED_LIMIT BITS(15, 0)
#define SEND_CM_CREDIT_VL_SHARED_LIMIT BITS(31, 16)

#define SEND_EGRESS_CTXT_STATUS(context) (TXE_BLOCK + 0x800 + 8 * (context))
#define SEND_EGRESS_SEND_DMA_STATUS(engine) (TXE_BLOCK + 0xe00 + 8 * (engine))
#define SEND_EGRESS_STATUS_PACKET_OCCUPANCY BITS(13, 0)
#define SEND_EGRESS_CTXT_STATUS_HALT_STATUS BIT(16)

/* Which send checks have failed, as SEND_CHECK_ bits. Writing a bit clears it. */
#define SEND_EGRESS_ERR_INFO (TXE_BLOCK + 0xf00)
#define SEND_EGRESS_ERR_SOURCE (TXE_BLOCK + 0xf08)

#define SEND_CTXT_STRIDE 0x100
#define SEND_CTXT(context, offset) (TXE_BLOCK + 0x100000 + SEND_CTXT_STRIDE * (context) + (offset))

#define SEND_CTXT_CTRL(context) SEND_CTXT(context, 0x0)
#define SEND_CTXT_CTRL_CTXT_ENABLE BIT(0)
#define SEND_CTXT_CTRL_CTXT_BASE BITS(45, 32)  /* in PIO memory, in blocks */
#define SEND_CTXT_CTRL_CTXT_DEPTH BITS(58, 48) /* in blocks */

#define SEND_CTXT_STATUS(context) SEND_CTXT(context, 0x8)
#define SEND_CTXT_STATUS_CTXT_HALTED BIT(0)

#define SEND_CTXT_CREDIT_CTRL(context) SEND_CTXT(context, 0x10)
#define SEND_CTXT_CREDIT_CTRL_THRESHOLD BITS(10, 0)
#define SEND_CTXT_CREDIT_CTRL_EARLY_RETURN BIT(16)
#define SEND_CTXT_CREDIT_CTRL_CREDIT_INTR BIT(17) /* every return raises IS_SENDCREDIT */

#define SEND_CTXT_CREDIT_STATUS(context) SEND_CTXT(context, 0x18)
#define SEND_CTXT_CREDIT_STATUS_LAST_RETURNED_COUNTER BITS(10, 0)
#define SEND_CTXT_CREDIT_STATUS_CURRENT_FREE_COUNTER BITS(42, 32)

#define SEND_CTXT_CREDIT_RETURN_ADDR(context) SEND_CTXT(context, 0x20)
#define SEND_CTXT_CREDIT_RETURN_ADDR_ADDRESS BITS(47, 6)

/* Credits return when the bit goes from 0 to 1 (pio.c:sc_return_credits). */
#define SEND_CTXT_CREDIT_FORCE(context) SEND_CTXT(context, 0x28)
#define SEND_CTXT_CREDIT_FORCE_FORCE_RETURN BIT(0)

#define SEND_CTXT_ERR_STATUS(context) SEND_CTXT(context, 0x40)
#define SEND_CTXT_ERR_MASK(context) SEND_CTXT(context, 0x48)
#define SEND_CTXT_ERR_CLEAR(context) SEND_CTXT(context, 0x50)
#define SEND_CTXT_ERR_PIO_INCONSISTENT_SOP BIT(0)
#define SEND_CTXT_ERR_PIO_DISALLOWED_PACKET BIT(1)
#define SEND_CTXT_ERR_PIO_WRITE_CROSSES_BOUNDARY BIT(2)
#define SEND_CTXT_ERR_PIO_WRITE_OVERFLOW BIT(3)
#define SEND_CTXT_ERR_PIO_WRITE_OUT_OF_BOUNDS BIT(4)

/* Send checks. SDMA engines have the same six registers, with the same fields. */
#define SEND_CTXT_CHECK_ENABLE(context) SEND_CTXT(context, 0x80)
#define SEND_CHECK_ENABLE BIT(0)
#define SEND_CHECK_VL BIT(1)
#define SEND_CHECK_JOB_KEY BIT(2)
#define SEND_CHECK_PARTITION_KEY BIT(3)
#define SEND_CHECK_SLID BIT(4)
#define SEND_CHECK_OPCODE BIT(5)
#define SEND_CHECK_VL_MAPPING BIT(6)
#define SEND_CHECK_BYPASS_VL_MAPPING BIT(7)
#define SEND_CHECK_DISALLOW_RAW BIT(8)
#define SEND_CHECK_DISALLOW_RAW_IPV6 BIT(9)
#define SEND_CHECK_DISALLOW_GRH BIT(10)
#define SEND_CHECK_DISALLOW_BYPASS BIT(11)
#define SEND_CHECK_DISALLOW_KDETH_PACKETS BIT(12)
#define SEND_CHECK_DISALLOW_NON_KDETH_PACKETS BIT(13)
#define SEND_CHECK_DISALLOW_TOO_SMALL_IB_PACKETS BIT(14)
#define SEND_CHECK_DISALLOW_TOO_SMALL_BYPASS_PACKETS BIT(15)
#define SEND_CHECK_DISALLOW_PBC_TEST BIT(16)
#define SEND_CHECK_DISALLOW_BAD_PKT_LEN BIT(17)
#define SEND_CHECK_DISALLOW_TOO_LONG_IB_PACKETS BIT(18)
#define SEND_CHECK_DISALLOW_TOO_LONG_BYPASS_PACKETS BIT(19)
#define SEND_CHECK_DISALLOW_PBC_STATIC_RATE_CONTROL BIT(20)
#define SEND_CHECK_DISALLOW_BYPASS_BAD_PKT_LEN BIT(21)

/* A set bit forbids that VL (pio.c:sc_alloc). */
#define SEND_CTXT_CHECK_VL(context) SEND_CTXT(context, 0x88)

#define SEND_CTXT_CHECK_JOB_KEY(context) SEND_CTXT(context, 0x90)
#define SEND_CHECK_JOB_KEY_VALUE BITS(15, 0)
#define SEND_CHECK_JOB_KEY_MASK BITS(31, 16)
#define SEND_CHECK_JOB_KEY_ALLOW_PERMISSIVE BIT(32)

#define SEND_CTXT_CHECK_PARTITION_KEY(context) SEND_CTXT(context, 0x98)
#define SEND_CHECK_PARTITION_KEY_VALUE BITS(15, 0)

#define SEND_CTXT_CHECK_SLID(context) SEND_CTXT(context, 0xa0)
#define SEND_CHECK_SLID_VALUE BITS(15, 0)
#define SEND_CHECK_SLID_MASK BITS(31, 16)

#define SEND_CTXT_CHECK_OPCODE(context) SEND_CTXT(context, 0xa8)
#define SEND_CHECK_OPCODE_VALUE BITS(7, 0)
#define SEND_CHECK_OPCODE_MASK BITS(15, 8)
