/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the preload's rdma_cm device and the daemon say on a CONTROL_CM connection: control
 * messages of these kinds, each answered before the next. A connection carries no state. A channel
 * is a pipe, readable while it has events, and a command names it by bringing its read end along.
 */
#pragma once

#include <stdint.h>

#define UCM_MAX_COMMAND 512
#define UCM_MAX_RESPONSE 512
/* Six path records, the most that librdmacm sets. */
#define UCM_MAX_OPTION 432

enum ucm_message_kind {
	/*
	 * Brings the inode of the client's network namespace as a uint64_t, and a NETLINK_ROUTE
	 * socket made there. The reply brings the channel.
	 */
	UCM_OPEN = 1,
	/* Brings a ucm_request and the channel; for MIGRATE_ID, the old channel too. */
	UCM_COMMAND,
};

struct ucm_request {
	uint32_t command; /* of rdma/rdma_user_cm.h, as are the sizes */
	uint16_t in;
	uint16_t out;
	uint8_t body[UCM_MAX_COMMAND];  /* zero beyond @in */
	uint8_t option[UCM_MAX_OPTION]; /* what SET_OPTION points to */
};

/* An error that the kernel would give is in here. One that needs words is a refusal instead. */
struct ucm_reply {
	int32_t error;
	uint32_t size;
	uint8_t response[UCM_MAX_RESPONSE];
};
