/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "rules.h"

#include "hfi1u/regs/asic.h"
#include "hfi1u/regs/dc8051.h"
#include "hfi1u/regs/link.h"
#include "hfi1u/regs/misc.h"
#include "hfi1u/regs/receive.h"
#include "hfi1u/regs/sdma.h"

// clang-format off
#define ONE(name) { #name, name, 1, 1, 1 }
#define EACH(name, count) { #name, name(0), count, name(1) - name(0), 1 }
#define SPAN(first, last) { #first, first, 1, 1, (last) - (first) + 1 }
#define RECEIVE_CONTEXTS(name) EACH(name, RXE_NUM_CONTEXTS)
#define SEND_CONTEXTS_OF(name) EACH(name, TXE_NUM_CONTEXTS)
#define ENGINES(name) EACH(name, TXE_NUM_SDMA_ENGINES)
#define FLOWS(context) RCV_TID_FLOW_TABLE(context, 0)
#define VERSION_QUERY(receiver) SBUS_ADDRESS(receiver, 3)

#define ALL UINT64_MAX
#define LID_1_OR_2 0x3

static const char other_lid[] = "the two ports have LIDs 1 and 2";
static const char address[] = "an address in the driver's own memory";
static const char numbering[] = "the drivers use different contexts, alike";
static const char sizes[] = "each driver divides the adapter's memories in its own way";
static const char position[] = "follows the traffic";
static const char routing[] = "each driver has its own vectors, and unmasks only the sources that it uses";
static const char rsm[] = "receive-side mapping serves IPoIB alone";
static const char counter[] = "hfi1u clears a counter by remembering its value";
static const char version[] = "only asks a SerDes for its firmware's version, to print it";
static const char polling[] = "hfi1u polls its engines, which raise no interrupt";
static const char checks[] =
	"all clients are one trust domain and send on every VL, so only malformed packets are refused";

const struct exception exceptions[] = {
	{ ONE(DCC_CFG_PORT_CONFIG1), SOME_BITS, LID_1_OR_2, other_lid },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CHECK_SLID), SOME_BITS, LID_1_OR_2, other_lid },
	{ ENGINES(SEND_DMA_CHECK_SLID), SOME_BITS, LID_1_OR_2, other_lid },

	{ EACH(CCE_INT_MAP, CCE_NUM_INT_MAP_CSRS), SOME_BITS, ALL, routing },
	{ EACH(CCE_INT_MASK, CCE_NUM_INT_CSRS), SOME_BITS, ALL, routing },
	{ EACH(CCE_INT_CLEAR, CCE_NUM_INT_CSRS), SOME_BITS, ALL, routing },
	{ EACH(CCE_INT_FORCE, CCE_NUM_INT_CSRS), NOT_SET, 0,
	  "for a packet that came as its interrupt was cleared, which hfi1u finds by polling again" },

	{ SPAN(SBUS_ADDRESS(0xfd, 0), SBUS_ADDRESS(0xfd, 7)), NOT_SET, 0, version },
	{ EACH(VERSION_QUERY, 0x27), NOT_SET, 0, version },

	{ ONE(DCC_ERR_PORTRCV_ERR_CNT), NOT_SET, 0, counter },
	{ ONE(RCV_COUNTER_ARRAY32(RCV_BUF_OVFL_CNT)), NOT_SET, 0, counter },
	{ ONE(COMMAND_ADDRESS(HCMD_WRITE_LCB_CSR, 0)), NOT_SET, 0, counter },
	{ ONE(DC_DC8051_CFG_EXT_DEV_0), NOT_SET, 0, counter },

	{ ONE(RCV_CTRL), SOME_BITS, RCV_CTRL_RCV_RSM_ENABLE, rsm },
	{ SPAN(RCV_RSM_CFG(0), RCV_RSM_MATCH(3)), NOT_SET, 0, rsm },
	{ EACH(RCV_RSM_MAP_TABLE, RXE_NUM_MAP_CSRS), SOME_BITS, ALL, rsm },
	{ EACH(RCV_QP_MAP_TABLE, RXE_NUM_MAP_CSRS), SOME_BITS, ALL,
	  "a slot is steered to a process when it is granted one" },

	{ RECEIVE_CONTEXTS(RCV_CTXT_CTRL), ANY_INSTANCE,
	  RCV_CTXT_CTRL_DONT_DROP_EGR_FULL | RCV_CTXT_CTRL_DONT_DROP_RHQ_FULL |
	  RCV_CTXT_CTRL_TID_FLOW_ENABLE | RCV_CTXT_CTRL_TAIL_UPD | RCV_CTXT_CTRL_EGR_BUF_SIZE,
	  "a stopped process must not stall the port, and every lane has flows and smaller buffers" },
	{ RECEIVE_CONTEXTS(RCV_EGR_CTRL), ANY_INSTANCE, ALL, sizes },
	{ RECEIVE_CONTEXTS(RCV_TID_CTRL), ANY_INSTANCE, ALL, sizes },
	{ RECEIVE_CONTEXTS(RCV_HDR_ADDR), ANY_INSTANCE, ALL, address },
	{ RECEIVE_CONTEXTS(RCV_HDR_TAIL_ADDR), ANY_INSTANCE, ALL, address },
	{ RECEIVE_CONTEXTS(RCV_KEY_CTRL), ANY_INSTANCE, 0, numbering },
	{ RECEIVE_CONTEXTS(RCV_HDR_CNT), ANY_INSTANCE, 0, numbering },
	{ RECEIVE_CONTEXTS(RCV_HDR_ENT_SIZE), ANY_INSTANCE, 0, numbering },
	{ RECEIVE_CONTEXTS(RCV_HDR_SIZE), ANY_INSTANCE, 0, numbering },
	{ RECEIVE_CONTEXTS(RCV_AVAIL_TIME_OUT), ANY_INSTANCE, ALL,
	  "hfi1u does not delay an interrupt to gather packets" },
	{ RECEIVE_CONTEXTS(RCV_HDR_HEAD), ANY_INSTANCE, ALL, position },
	{ RECEIVE_CONTEXTS(RCV_EGR_INDEX_HEAD), ANY_INSTANCE, ALL, position },
	{ EACH(RCV_ARRAY, RXE_NUM_RCV_ARRAY_ENTRIES), SOME_BITS,
	  RCV_ARRAY_RT_ADDR | RCV_ARRAY_RT_BUF_SIZE, address },
	{ { "RCV_TID_FLOW_TABLE", FLOWS(0), RXE_NUM_CONTEXTS, FLOWS(1) - FLOWS(0), 8 * RXE_NUM_TID_FLOWS },
	  SOME_BITS, ALL, "an idle flow is invalid, where hfi1.ko gives it the reserved generation" },

	{ ONE(SEND_PIO_INIT_CTXT), SOME_BITS, SEND_PIO_INIT_CTXT_PIO_CTXT_NUM, numbering },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CTRL), ANY_INSTANCE,
	  SEND_CTXT_CTRL_CTXT_BASE | SEND_CTXT_CTRL_CTXT_DEPTH, sizes },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CREDIT_CTRL), ANY_INSTANCE, SEND_CTXT_CREDIT_CTRL_THRESHOLD, sizes },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CREDIT_RETURN_ADDR), ANY_INSTANCE, ALL, address },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CREDIT_FORCE), NOT_SET, 0, "written only when credits run short" },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CHECK_ENABLE), ANY_INSTANCE, ~SEND_CHECK_ENABLE, checks },
	{ { "SEND_CTXT_CHECK_VL", SEND_CTXT_CHECK_VL(0), TXE_NUM_CONTEXTS, SEND_CTXT_STRIDE,
	    SEND_CTXT_CHECK_SLID(0) - SEND_CTXT_CHECK_VL(0) }, NOT_SET, 0, checks },
	{ SEND_CONTEXTS_OF(SEND_CTXT_CHECK_OPCODE), NOT_SET, 0, checks },

	{ ENGINES(SEND_DMA_CTRL), ANY_INSTANCE, SEND_DMA_CTRL_SDMA_INT_ENABLE, polling },
	{ ENGINES(SEND_DMA_RELOAD_CNT), ANY_INSTANCE, ALL, polling },
	{ ENGINES(SEND_DMA_DESC_CNT), ANY_INSTANCE, ALL, polling },
	{ ENGINES(SEND_DMA_BASE_ADDR), ANY_INSTANCE, ALL, address },
	{ ENGINES(SEND_DMA_HEAD_ADDR), ANY_INSTANCE, ALL, address },
	{ ENGINES(SEND_DMA_LEN_GEN), ANY_INSTANCE, SEND_DMA_LEN_GEN_DESCRIPTORS, sizes },
	{ ENGINES(SEND_DMA_TAIL), ANY_INSTANCE, ALL, position },
	{ ENGINES(SEND_DMA_ENG_ERR_CLEAR), SOME_BITS, ~SEND_DMA_ENG_ERR_HEADER_REQUEST_FIFO_UNC,
	  "hfi1u clears every error, where hfi1.ko clears one" },
	{ ENGINES(SEND_DMA_CHECK_ENABLE), ANY_INSTANCE, ~SEND_CHECK_ENABLE, checks },
	{ ENGINES(SEND_DMA_CHECK_OPCODE), NOT_SET, 0, checks },
};
const size_t exception_count = ARRAY_SIZE(exceptions);

const struct ordering orderings[] = {
	{ SPAN(SBUS_ADDRESS(SBUS_THERMAL, 0), SBUS_ADDRESS(SBUS_THERMAL, 0xff)), SEQUENCE_THERMAL },
	{ ONE(ASIC_CFG_THERM_POLL_EN), SEQUENCE_THERMAL },

	{ ONE(CCE_DC_CTRL), SEQUENCE_LINK },
	{ SPAN(SBUS_ADDRESS(0, 0), SBUS_ADDRESS(0xff, 0xff)), SEQUENCE_LINK },
	{ SPAN(MISC_CFG_RSA_R2, MISC_CFG_FW_CTRL), SEQUENCE_LINK },
	{ SPAN(DC_DC8051_CFG_RAM_ACCESS_SETUP, DC_DC8051_CFG_RAM_ACCESS_WR_DATA), SEQUENCE_LINK },
	{ ONE(DC_DC8051_CFG_RST), SEQUENCE_LINK },
	{ ONE(DC_DC8051_CFG_CSR_ACCESS_SEL), SEQUENCE_LINK },
	{ SPAN(COMMAND_ADDRESS(0, 0), COMMAND_ADDRESS(0xff, 0xffff)), SEQUENCE_LINK },
	{ SPAN(CABLE_ADDRESS(0, 0), CABLE_ADDRESS(3, 0xff)), SEQUENCE_LINK },
	{ SPAN(DC_LCB_CFG_RUN, DC_LCB_CFG_ALLOW_LINK_UP), SEQUENCE_LINK },
	{ ONE(DCC_CFG_RESET), SEQUENCE_LINK },
	{ SPAN(SEND_CM_CTRL, SEND_CM_GLOBAL_CREDIT), SEQUENCE_LINK },
	{ SPAN(SEND_CM_REMOTE_AU_TABLE0_TO3, SEND_CM_REMOTE_AU_TABLE4_TO7), SEQUENCE_LINK },
};
const size_t ordering_count = ARRAY_SIZE(orderings);
// clang-format on
