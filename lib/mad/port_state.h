/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The port's logical and physical state, which PortInfo and PortStateInfo both carry. */
#pragma once

#include "attribute.h"

struct port_states {
	uint8_t reserved0;
	uint8_t flags;
	uint8_t reserved1;
	uint8_t states;
};

struct port_states port_states_get(struct exchange *exchange);
/* Comes last in a Set, since the other fields decide whether the port may be armed. */
enum mad_status port_states_set(struct exchange *exchange, struct port_states wanted);
