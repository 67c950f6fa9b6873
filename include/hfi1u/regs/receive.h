/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The receive block (RXE), from Linux's hfi1/chip_registers.h, common.h and tid_rdma.c. */
#pragma once

#include "hfi1u/regs/core.h"

#define RXE_NUM_CONTEXTS 160
#define RXE_NUM_TID_FLOWS 32
#define RXE_NUM_RSM_INSTANCES 4
#define RXE_NUM_PARTITION_KEYS 16
#define RXE_NUM_RCV_ARRAY_ENTRIES 65536

/*
 * The receive header flags, little-endian, in the last 8 bytes of a header queue entry. The header
 * ends where they begin (driver.c:hfi1_setup_ib_header). Any payload, with its pad but without the
 * ICRC, is in an eager or expected buffer.
 */
#define RHF_BYTES 8
#define RHF_PKT_LEN BITS(11, 0) /* in dwords, from the LRH to the ICRC */
#define RHF_RCV_TYPE BITS(14, 12)
#define RHF_USE_EGR_BFR BIT(15)
#define RHF_EGR_INDEX BITS(26, 16)
#define RHF_DC_INFO BIT(27) /* bit 4 of the SC */
#define RHF_RCV_SEQ BITS(31, 28)
#define RHF_MAX_SEQ 13               /* and the first is 1 */
#define RHF_EGR_OFFSET BITS(43, 32)  /* in RCV_BUF_BLOCK_SIZE */
#define RHF_HDRQ_OFFSET BITS(52, 44) /* of the header in the entry, in dwords */
#define RHF_K_HDR_LEN_ERR BIT(53)
#define RHF_DC_UNC_ERR BIT(54)
#define RHF_DC_ERR BIT(55)
#define RHF_RCV_TYPE_ERR BITS(58, 56)
#define RHF_TID_ERR BIT(59) /* the payload had nowhere to go */
#define RHF_LEN_ERR BIT(60)
#define RHF_ECC_ERR BIT(61)
#define RHF_ICRC_ERR BIT(63)
#define RHF_ERROR BITS(63, 53)

#define RHF_RCV_TYPE_EXPECTED 0 /* KDETH, placed through the RcvArray */
#define RHF_RCV_TYPE_EAGER 1    /* KDETH, with TIDCTRL 0 */
#define RHF_RCV_TYPE_IB 2
#define RHF_RCV_TYPE_ERROR 3
#define RHF_RCV_TYPE_BYPASS 4

/* Values of RHF_RCV_TYPE_ERR, for the types EXPECTED and ERROR. */
#define RHF_RTE_EXPECTED_FLOW_SEQ_ERR 2
#define RHF_RTE_EXPECTED_FLOW_GEN_ERR 4
#define RHF_RTE_ERROR_OP_CODE_ERR 1
#define RHF_RTE_ERROR_KHDR_MIN_LEN_ERR 2
#define RHF_RTE_ERROR_KHDR_HCRC_ERR 3
#define RHF_RTE_ERROR_KHDR_KVER_ERR 4
#define RHF_RTE_ERROR_CONTEXT_ERR 5
#define RHF_RTE_ERROR_KHDR_TID_ERR 6

#define RCV_BUF_BLOCK_SIZE 64

#define RCV_CTRL (RXE_BLOCK + 0x0)
#define RCV_CTRL_RCV_PORT_ENABLE BIT(0)
#define RCV_CTRL_RCV_QP_MAP_ENABLE BIT(1)
#define RCV_CTRL_RCV_PARTITION_KEY_ENABLE BIT(2)
#define RCV_CTRL_RCV_BYPASS_ENABLE BIT(4)
#define RCV_CTRL_RCV_RSM_ENABLE BIT(5)
#define RCV_CTRL_RCV_EXTENDED_PSN_ENABLE BIT(6)
#define RCV_CTRL_RX_RBUF_INIT BIT(9)

#define RCV_STATUS (RXE_BLOCK + 0x8)
#define RCV_STATUS_RX_PKT_IN_PROGRESS BIT(0)
#define RCV_STATUS_RX_RBUF_PKT_PENDING BIT(6)
#define RCV_STATUS_RX_RBUF_INIT_DONE BIT(9)

#define RCV_CONTEXTS (RXE_BLOCK + 0x10)
#define RCV_ARRAY_CNT (RXE_BLOCK + 0x18)

#define RCV_BTH_QP (RXE_BLOCK + 0x28)
#define RCV_BTH_QP_KDETH_QP BITS(23, 16)

/* The contexts for multicast, bypass and VL15 packets. */
#define RCV_MULTICAST (RXE_BLOCK + 0x30)
#define RCV_BYPASS (RXE_BLOCK + 0x38)
#define RCV_VL15 (RXE_BLOCK + 0x48)
#define RCV_STEERED_CONTEXT BITS(7, 0)
#define RCV_BYPASS_HDR_SIZE BITS(20, 16)

#define RCV_ERR_INFO (RXE_BLOCK + 0x50)
#define RCV_ERR_INFO_RCV_EXCESS_BUFFER_OVERRUN_SC BITS(4, 0)
#define RCV_ERR_INFO_RCV_EXCESS_BUFFER_OVERRUN BIT(5)
#define RCV_ERR_STATUS (RXE_BLOCK + 0x60)
#define RCV_ERR_STATUS_RX_RCV_QP_MAP_TABLE_UNC_ERR BIT(6)
#define RCV_ERR_MASK (RXE_BLOCK + 0x68)
#define RCV_ERR_CLEAR (RXE_BLOCK + 0x70)

/* A table of 256 bytes: the context for each value of QPN bits 8:1. */
#define RXE_NUM_MAP_CSRS 32
#define RCV_QP_MAP_TABLE(index) (RXE_BLOCK + 0x100 + 8 * (index))

/* Four 16-bit keys in each. */
#define RCV_PARTITION_KEY(index) (RXE_BLOCK + 0x200 + 8 * (index))

#define RXE_NUM_32_BIT_COUNTERS 24
#define RCV_COUNTER_ARRAY32(index) (RXE_BLOCK + 0x400 + 8 * (index))
#define RCV_LENGTH_ERR_CNT 0
#define RCV_SHORT_ERR_CNT 2
#define RCV_ICRC_ERR_CNT 6
#define RCV_EBP_CNT 9
#define RCV_BUF_OVFL_CNT 10
#define RCV_TID_FULL_ERR_CNT 18
#define RCV_TID_VALID_ERR_CNT 19
#define RCV_TID_FLOW_GEN_MISMATCH_CNT 20
#define RCV_CONTEXT_EGR_STALL 22
#define RCV_TID_FLOW_SEQ_MISMATCH_CNT 23

#define RXE_NUM_64_BIT_COUNTERS 2
#define RCV_COUNTER_ARRAY64(index) (RXE_BLOCK + 0x500 + 8 * (index))
#define RCV_DATA_PKT_CNT 0
#define RCV_DWORD_CNT 1

/*
 * Receive side mapping (chip.c:add_rsm_rule). An offset counts 64 for each big-endian quadword of
 * the packet, plus a bit's number in that quadword.
 */
#define RCV_RSM_CFG(rule) (RXE_BLOCK + 0x600 + 8 * (rule))
#define RCV_RSM_CFG_ENABLE(rule) BIT(rule)
#define RCV_RSM_CFG_OFFSET BITS(39, 32)
#define RCV_RSM_CFG_PACKET_TYPE BITS(62, 60)
#define RCV_RSM_SELECT(rule) (RXE_BLOCK + 0x700 + 8 * (rule))
#define RCV_RSM_SELECT_FIELD1_OFFSET BITS(8, 0)
#define RCV_RSM_SELECT_FIELD2_OFFSET BITS(24, 16)
#define RCV_RSM_SELECT_INDEX1_OFFSET BITS(40, 32)
#define RCV_RSM_SELECT_INDEX1_WIDTH BITS(47, 44)
#define RCV_RSM_SELECT_INDEX2_OFFSET BITS(56, 48)
#define RCV_RSM_SELECT_INDEX2_WIDTH BITS(63, 60)
#define RCV_RSM_MATCH(rule) (RXE_BLOCK + 0x800 + 8 * (rule))
#define RCV_RSM_MATCH_MASK1 BITS(7, 0)
#define RCV_RSM_MATCH_VALUE1 BITS(15, 8)
#define RCV_RSM_MATCH_MASK2 BITS(23, 16)
#define RCV_RSM_MATCH_VALUE2 BITS(31, 24)
#define RCV_RSM_MAP_TABLE(index) (RXE_BLOCK + 0x900 + 8 * (index))

#define RCV_CTXT_STRIDE 0x100
#define RCV_CTXT(context, offset) (RXE_BLOCK + 0x100000 + RCV_CTXT_STRIDE * (context) + (offset))

/* Enabling restarts the header queue, the RHF sequence and the eager buffers. */
#define RCV_CTXT_CTRL(context) RCV_CTXT(context, 0x0)
#define RCV_CTXT_CTRL_ENABLE BIT(0)
#define RCV_CTXT_CTRL_ONE_PACKET_PER_EGR_BUFFER BIT(1)
#define RCV_CTXT_CTRL_DONT_DROP_EGR_FULL BIT(2)
#define RCV_CTXT_CTRL_DONT_DROP_RHQ_FULL BIT(3)
#define RCV_CTXT_CTRL_TID_FLOW_ENABLE BIT(4)
#define RCV_CTXT_CTRL_INTR_AVAIL BIT(5)
#define RCV_CTXT_CTRL_TAIL_UPD BIT(6)
#define RCV_CTXT_CTRL_EGR_BUF_SIZE BITS(10, 8) /* a size code */

#define RCV_CTXT_STATUS(context) RCV_CTXT(context, 0x8)

/* A context's shares of the RcvArray. All four fields count groups of entries. */
#define RCV_ARRAY_GROUP 8
#define RCV_EGR_CTRL(context) RCV_CTXT(context, 0x10)
#define RCV_EGR_CTRL_EGR_BASE_INDEX BITS(12, 0)
#define RCV_EGR_CTRL_EGR_CNT BITS(40, 32)
#define RCV_TID_CTRL(context) RCV_CTXT(context, 0x18)
#define RCV_TID_CTRL_TID_BASE_INDEX BITS(12, 0)
#define RCV_TID_CTRL_TID_PAIR_CNT BITS(40, 32)

#define RCV_KEY_CTRL(context) RCV_CTXT(context, 0x20)
#define RCV_KEY_CTRL_JOB_KEY_VALUE BITS(15, 0)
#define RCV_KEY_CTRL_JOB_KEY_ENABLE BIT(33)

#define RCV_HDR_ADDR(context) RCV_CTXT(context, 0x28)

#define RCV_HDR_CNT(context) RCV_CTXT(context, 0x30)
#define RCV_HDR_CNT_CNT BITS(8, 0)
#define RCV_HDR_CNT_UNIT 32 /* entries */

#define RCV_HDR_ENT_SIZE(context) RCV_CTXT(context, 0x38)
#define RCV_HDR_ENT_SIZE_2_DWORDS 1
#define RCV_HDR_ENT_SIZE_16_DWORDS 2
#define RCV_HDR_ENT_SIZE_32_DWORDS 4

/* The dwords after a KDETH packet's BTH that count as header. */
#define RCV_HDR_SIZE(context) RCV_CTXT(context, 0x40)
#define RCV_HDR_SIZE_HDR_SIZE BITS(4, 0)

#define RCV_HDR_TAIL_ADDR(context) RCV_CTXT(context, 0x48)

#define RCV_AVAIL_TIME_OUT(context) RCV_CTXT(context, 0x50)
#define RCV_AVAIL_TIME_OUT_TIME_OUT_RELOAD BITS(7, 0)

#define RCV_HDR_OVFL_CNT(context) RCV_CTXT(context, 0x58)

/* A write without WRITE_ENABLE is ignored; size code 0 makes the entry invalid. */
#define RCV_ARRAY(entry) (RXE_BLOCK + 0x200000 + 8 * (entry))
#define RCV_ARRAY_RT_ADDR BITS(35, 0)      /* in pages */
#define RCV_ARRAY_RT_BUF_SIZE BITS(39, 36) /* a size code */
#define RCV_ARRAY_RT_WRITE_ENABLE BIT(63)
#define RCV_ARRAY_PAGE_SIZE 4096

/* Size codes run from 1 (4 KiB) to 10 (2 MiB), doubling (chip.c:encoded_size). */
#define RCV_MAX_SIZE_CODE 10
#define RCV_SIZE_CODE(bytes) (__builtin_ctzll(bytes) - 11)
#define RCV_SIZE_CODE_BYTES(code) (2048U << (code))

#define RCV_USER_STRIDE 0x1000
#define RCV_USER(context, offset) (RXE_BLOCK + 0x300000 + RCV_USER_STRIDE * (context) + (offset))

/* The header queue's head and tail count dwords. It is full with one entry unused. */
#define RCV_HDR_TAIL(context) RCV_USER(context, 0x0)
#define RCV_HDR_HEAD(context) RCV_USER(context, 0x8)
#define RCV_HDR_HEAD_HEAD BITS(18, 0)
#define RCV_HDR_HEAD_COUNTER                                                 \
	BITS(39, 32) /* packets before IS_RCVAVAIL, unless the time runs out \
		      */

/* The oldest eager buffer that software still uses. The adapter never advances into it. */
#define RCV_EGR_INDEX_HEAD(context) RCV_USER(context, 0x18)
#define RCV_EGR_INDEX_HEAD_HEAD BITS(10, 0)

/* PSN is the next one expected. Writing a STATUS bit clears it (tid_rdma.c:kern_set_hw_flow). */
#define RCV_TID_FLOW_TABLE(context, flow) RCV_USER(context, 0x800 + 8 * (flow))
#define RCV_TID_FLOW_SEQ BITS(10, 0)
#define RCV_TID_FLOW_GEN BITS(30, 11)
#define RCV_TID_FLOW_PSN BITS(30, 0)
#define RCV_TID_FLOW_CTRL_FLOW_VALID BIT(32)
#define RCV_TID_FLOW_CTRL_HDR_SUPP_EN BIT(33)
#define RCV_TID_FLOW_CTRL_KEEP_AFTER_SEQ_ERR BIT(34)
#define RCV_TID_FLOW_CTRL_KEEP_ON_GEN_ERR BIT(35)
#define RCV_TID_FLOW_CTRL_KEEP_PAYLOAD_ON_GEN_ERR BIT(36)
#define RCV_TID_FLOW_STATUS_SEQ_MISMATCH BIT(37)
#define RCV_TID_FLOW_STATUS_GEN_MISMATCH BIT(38)
