/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory that all processes of a fabric share: one file, with the wires after this state. */
#pragma once

#include "model/fabric.h"
#include "model/faults.h"
#include "model/host.h"

#include <stdatomic.h>

/* Enough for every lane of an adapter to talk to every other. */
#define FABRIC_WIRES 16384

/* A receive context or a client anywhere in the fabric: its node, then its number there. */
#define PLACE_NODE BITS(11, 8)
#define PLACE_NUMBER BITS(7, 0)
#define PLACES (MODEL_MAX_NODES << 8)

static inline uint32_t place_of(uint32_t node, uint32_t number)
{
	return field_put(PLACE_NODE, node) | number;
}

/* A wire's claim is one word, so that no process can die with it half made. It is 0 when free. */
#define CLAIM_CONTEXT BITS(11, 0)
#define CLAIM_CLIENT BITS(23, 12)
#define CLAIM_TAKEN BIT(24)
#define CLAIM_CLOSED BIT(25) /* the receiver is to free the wire once it is empty */

/* An MSI-X vector, as a futex. */
enum vector_state {
	VECTOR_QUIET,
	VECTOR_FIRED,
	VECTOR_AWAITED,
};

struct fabric_node {
	struct model_adapter adapter;
	struct {
		_Atomic uint32_t state;
	} CACHE_ALIGNED vectors[BUS_MAX_CLIENTS];
	/* Rises when a wire to the context is claimed or closed. */
	_Atomic uint32_t wire_changes[RXE_NUM_CONTEXTS];
};

struct fabric {
	uint32_t node_count;
	_Atomic uint32_t last_identity;
	_Atomic uint32_t wires_used; /* none beyond these has ever been claimed */
	/* Odd while the daemon writes @faults. */
	_Atomic uint32_t faults_version CACHE_ALIGNED;
	struct model_faults faults;
	_Atomic uint32_t claims[FABRIC_WIRES] CACHE_ALIGNED;
	struct fabric_node nodes[MODEL_MAX_NODES];
};

/* Maps the fabric's state, and reserves addresses for all its wires. */
int fabric_map(int fd, struct fabric **fabric, struct failure *failure);
void fabric_unmap(struct fabric *fabric);
size_t fabric_bytes(void);

void fabric_signal(struct fabric *fabric, uint32_t node, uint32_t vector);

/* Raises a receive context's interrupt, for the price of one load if it is raised already. */
static inline void fabric_interrupt_context(struct fabric *fabric, uint32_t place)
{
	uint32_t node = field_get(PLACE_NODE, place);
	uint32_t source = IS_RCVAVAIL(field_get(PLACE_NUMBER, place));

	if (unlikely(!model_is_raised(&fabric->nodes[node].adapter, source)))
		fabric_signal(fabric, node, model_latch(&fabric->nodes[node].adapter, source));
}

struct wire;

/* These two return NULL when there is no wire left, or no room to map it. */
struct wire *fabric_claim_wire(struct fabric *fabric, uint32_t client, uint32_t context,
			       uint32_t *index);
struct wire *fabric_open_wire(struct fabric *fabric, uint32_t index);
/* By the sender, or by the daemon once the sender has gone. */
void fabric_close_wire(struct fabric *fabric, uint32_t index);
/* By the receiver, once the wire is closed and empty. */
void fabric_free_wire(struct fabric *fabric, uint32_t index);
