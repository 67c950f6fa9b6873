/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A node: one adapter, with its one port, as the daemon owns it. Nodes last until it exits. */
#pragma once

#include "attach/board.h"
#include "bus/owner.h"

struct node {
	uint32_t number;
	struct bus_owner *owner;
	struct bus *bus;             /* the daemon's own view, as client 0 */
	struct bus_channel *channel; /* for the loop's thread */
	struct board *board;         /* has the GUID and the port's current settings */
};

/* Finds the node that a request names. A model fabric gains the node if it is new. */
int node_get(uint32_t number, struct node **node, struct failure *failure);

/* NULL if there is no such node yet. */
struct node *node_find(uint32_t number);

/* Tells clients, and the sysfs tree, of new settings. */
void node_publish_port(struct node *node, const struct port_settings *port);
