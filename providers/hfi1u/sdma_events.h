/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The events that describe a packet given to an SDMA engine. */
#pragma once

#include "qp.h"
#include "trace/trace.h"

static inline bool sdma_events_enabled(void)
{
	return trace_any_enabled(hfi1_sdma_request, hfi1_sdma_user_tid_info);
}

/* For the lane's frame, which has just been queued with @length bytes in @fragments pieces. */
COLD void sdma_events_emit(const struct qp *qp, uint32_t fragments, uint32_t length);
