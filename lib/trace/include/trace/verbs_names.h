/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Names of the verbs enumerations that traces and stats show, as array initialisers. */
#pragma once

#include <infiniband/verbs.h>

#define VERBS_NAME(prefix, name) [prefix##name] = #name

#define QP_STATE_NAMES                                                                           \
	VERBS_NAME(IBV_QPS_, RESET), VERBS_NAME(IBV_QPS_, INIT), VERBS_NAME(IBV_QPS_, RTR),      \
		VERBS_NAME(IBV_QPS_, RTS), VERBS_NAME(IBV_QPS_, SQD), VERBS_NAME(IBV_QPS_, SQE), \
		VERBS_NAME(IBV_QPS_, ERR)

#define QP_TYPE_NAMES                                                                 \
	VERBS_NAME(IBV_QPT_, RC), VERBS_NAME(IBV_QPT_, UC), VERBS_NAME(IBV_QPT_, UD), \
		VERBS_NAME(IBV_QPT_, XRC_SEND), VERBS_NAME(IBV_QPT_, XRC_RECV)

#define WR_OPCODE_NAMES                                                                    \
	VERBS_NAME(IBV_WR_, RDMA_WRITE), VERBS_NAME(IBV_WR_, RDMA_WRITE_WITH_IMM),         \
		VERBS_NAME(IBV_WR_, SEND), VERBS_NAME(IBV_WR_, SEND_WITH_IMM),             \
		VERBS_NAME(IBV_WR_, RDMA_READ), VERBS_NAME(IBV_WR_, ATOMIC_CMP_AND_SWP),   \
		VERBS_NAME(IBV_WR_, ATOMIC_FETCH_AND_ADD), VERBS_NAME(IBV_WR_, LOCAL_INV), \
		VERBS_NAME(IBV_WR_, BIND_MW), VERBS_NAME(IBV_WR_, SEND_WITH_INV)

#define WC_STATUS_NAMES                                                                     \
	VERBS_NAME(IBV_WC_, SUCCESS), VERBS_NAME(IBV_WC_, LOC_LEN_ERR),                     \
		VERBS_NAME(IBV_WC_, LOC_QP_OP_ERR), VERBS_NAME(IBV_WC_, LOC_PROT_ERR),      \
		VERBS_NAME(IBV_WC_, WR_FLUSH_ERR), VERBS_NAME(IBV_WC_, MW_BIND_ERR),        \
		VERBS_NAME(IBV_WC_, BAD_RESP_ERR), VERBS_NAME(IBV_WC_, LOC_ACCESS_ERR),     \
		VERBS_NAME(IBV_WC_, REM_INV_REQ_ERR), VERBS_NAME(IBV_WC_, REM_ACCESS_ERR),  \
		VERBS_NAME(IBV_WC_, REM_OP_ERR), VERBS_NAME(IBV_WC_, RETRY_EXC_ERR),        \
		VERBS_NAME(IBV_WC_, RNR_RETRY_EXC_ERR), VERBS_NAME(IBV_WC_, REM_ABORT_ERR), \
		VERBS_NAME(IBV_WC_, FATAL_ERR), VERBS_NAME(IBV_WC_, RESP_TIMEOUT_ERR),      \
		VERBS_NAME(IBV_WC_, GENERAL_ERR)
