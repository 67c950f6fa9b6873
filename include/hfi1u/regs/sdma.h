/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The SDMA engines and their descriptors, from Linux's hfi1/chip_registers.h and sdma.h. */
#pragma once

#include "hfi1u/regs/send.h"

#define TXE_NUM_SDMA_ENGINES 16
#define TXE_SDMA_MEMORY_BYTES 401408
#define SDMA_BLOCK_SIZE 64
#define SDMA_MAX_PACKET_DESCRIPTORS 64
#define SDMA_MAX_PACKET_BYTES (16 * 1024 - 1)

/* A descriptor is two little-endian words. */
#define SDMA_DESC_BYTES 16
#define SDMA_DESC0_PHY_ADDR BITS(47, 0)
#define SDMA_DESC0_BYTE_COUNT BITS(61, 48)
#define SDMA_DESC0_LAST_DESC BIT(62)
#define SDMA_DESC0_FIRST_DESC BIT(63)
#define SDMA_DESC1_HEAD_TO_HOST BIT(0)
#define SDMA_DESC1_INT_REQ BIT(1)
#define SDMA_DESC1_GENERATION BITS(3, 2) /* the ring's lap, modulo 4 */
#define SDMA_DESC1_HEADER_DWS BITS(7, 4)
#define SDMA_DESC1_HEADER_INDEX BITS(12, 8)
#define SDMA_DESC1_HEADER_MODE BITS(15, 13)
#define SDMA_DESC1_HEADER_UPDATE1 BITS(63, 32)

/* Automatic header generation: what a packet's first descriptor does with a stored header. */
#define SDMA_AHG_HEADERS 32
#define SDMA_AHG_NO_AHG 0
#define SDMA_AHG_COPY 1          /* stores this descriptor's bytes, PBC included */
#define SDMA_AHG_APPLY_UPDATE1 2 /* puts HEADER_DWS stored dwords first, after one edit */
#define SDMA_AHG_APPLY_UPDATE2 3 /* the next descriptor is four more edits */
#define SDMA_AHG_APPLY_UPDATE3 4 /* the next two are eight more */

/* An edit: FIELD_LEN bits (0 means 16) at bit FIELD_START of little-endian dword INDEX. */
#define SDMA_AHG_VALUE BITS(15, 0)
#define SDMA_AHG_INDEX BITS(19, 16)
#define SDMA_AHG_FIELD_LEN BITS(23, 20)
#define SDMA_AHG_FIELD_START BITS(28, 24)
#define SDMA_AHG_UPDATE_ENABLE BIT(31)

#define SEND_DMA_STRIDE 0x100
#define SEND_DMA(engine, offset) (TXE_BLOCK + 0x200000 + SEND_DMA_STRIDE * (engine) + (offset))

/* An engine starts with HALT, then CLEANUP, then ENABLE (sdma.c:sdma_action_table). */
#define SEND_DMA_CTRL(engine) SEND_DMA(engine, 0x0)
#define SEND_DMA_CTRL_SDMA_ENABLE BIT(0)
#define SEND_DMA_CTRL_SDMA_HALT BIT(1)
#define SEND_DMA_CTRL_SDMA_CLEANUP BIT(2) /* zeroes the head and the tail */
#define SEND_DMA_CTRL_SDMA_INT_ENABLE BIT(3)

#define SEND_DMA_STATUS(engine) SEND_DMA(engine, 0x8)
#define SEND_DMA_STATUS_ENG_HALTED BIT(56)
#define SEND_DMA_STATUS_ENG_CLEANED_UP BIT(57)

#define SEND_DMA_BASE_ADDR(engine) SEND_DMA(engine, 0x10)

/* Setting GENERATION_CHECK from 0 loads the generation (sdma.c:sdma_setlengen). */
#define SEND_DMA_LEN_GEN(engine) SEND_DMA(engine, 0x18)
#define SEND_DMA_LEN_GEN_DESCRIPTORS BITS(15, 0) /* a multiple of 64 */
#define SEND_DMA_LEN_GEN_GENERATION BITS(17, 16)
#define SEND_DMA_LEN_GEN_GENERATION_CHECK BIT(18)

/* Head and tail are indexes into the ring. The head is written back as a 64-bit word. */
#define SEND_DMA_TAIL(engine) SEND_DMA(engine, 0x20)
#define SEND_DMA_HEAD(engine) SEND_DMA(engine, 0x28)
#define SEND_DMA_HEAD_ADDR(engine) SEND_DMA(engine, 0x30)
#define SEND_DMA_PRIORITY_THLD(engine) SEND_DMA(engine, 0x38)
#define SEND_DMA_IDLE_CNT(engine) SEND_DMA(engine, 0x40)
/* Clock ticks from an empty ring to IS_SDMA_IDLE; 0 means never. */
#define SEND_DMA_RELOAD_CNT(engine) SEND_DMA(engine, 0x48)
/* Descriptors until IS_SDMA_PROGRESS; 0 means never. */
#define SEND_DMA_DESC_CNT(engine) SEND_DMA(engine, 0x50)
#define SEND_DMA_DESC_CNT_CNT BITS(15, 0)
#define SEND_DMA_DESC_FETCHED_CNT(engine) SEND_DMA(engine, 0x58)

#define SEND_DMA_ENG_ERR_STATUS(engine) SEND_DMA(engine, 0x60)
#define SEND_DMA_ENG_ERR_MASK(engine) SEND_DMA(engine, 0x68)
#define SEND_DMA_ENG_ERR_CLEAR(engine) SEND_DMA(engine, 0x70)
#define SEND_DMA_ENG_ERR_WRONG_DW BIT(0)
#define SEND_DMA_ENG_ERR_GEN_MISMATCH BIT(1)
#define SEND_DMA_ENG_ERR_TOO_LONG BIT(2)
#define SEND_DMA_ENG_ERR_TAIL_OUT_OF_BOUNDS BIT(3)
#define SEND_DMA_ENG_ERR_FIRST_DESC BIT(4)
#define SEND_DMA_ENG_ERR_MEM_READ BIT(5)
#define SEND_DMA_ENG_ERR_HALT BIT(6)
#define SEND_DMA_ENG_ERR_LENGTH_MISMATCH BIT(7)
#define SEND_DMA_ENG_ERR_PACKET_DESC_OVERFLOW BIT(8)
#define SEND_DMA_ENG_ERR_HEADER_SELECT BIT(10)
#define SEND_DMA_ENG_ERR_HEADER_ADDRESS BIT(11)
#define SEND_DMA_ENG_ERR_HEADER_LENGTH BIT(12)
#define SEND_DMA_ENG_ERR_TIMEOUT BIT(13)
#define SEND_DMA_ENG_ERR_HEADER_REQUEST_FIFO_UNC BIT(18)

/* With the SEND_CHECK_ fields of send.h. */
#define SEND_DMA_CHECK_ENABLE(engine) SEND_DMA(engine, 0x80)
#define SEND_DMA_CHECK_VL(engine) SEND_DMA(engine, 0x88)
#define SEND_DMA_CHECK_JOB_KEY(engine) SEND_DMA(engine, 0x90)
#define SEND_DMA_CHECK_PARTITION_KEY(engine) SEND_DMA(engine, 0x98)
#define SEND_DMA_CHECK_SLID(engine) SEND_DMA(engine, 0xa0)
#define SEND_DMA_CHECK_OPCODE(engine) SEND_DMA(engine, 0xa8)

/* The engine's share of SDMA memory, in blocks. The widths are inferred. */
#define SEND_DMA_MEMORY(engine) SEND_DMA(engine, 0xb0)
#define SEND_DMA_MEMORY_SDMA_MEMORY_INDEX BITS(15, 0)
#define SEND_DMA_MEMORY_SDMA_MEMORY_CNT BITS(31, 16)
