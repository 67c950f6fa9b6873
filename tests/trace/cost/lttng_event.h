/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The send_complete event, as LTTng-UST declares one. Its headers read this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER cost
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_event.h"

#if !defined(COST_LTTNG_EVENT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define COST_LTTNG_EVENT_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(cost, send_complete,
	LTTNG_UST_TP_ARGS(uint32_t, qpn, uint64_t, wr_id, uint32_t, status, uint32_t, idx),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint32_t, qpn, qpn)
		lttng_ust_field_integer(uint64_t, wr_id, wr_id)
		lttng_ust_field_integer(uint32_t, status, status)
		lttng_ust_field_integer(uint32_t, idx, idx)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
