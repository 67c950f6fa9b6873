/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts lib/mad's two agents between each node's control lane and its chip. */
#pragma once

#include "mad/performance.h"
#include "mad/subnet.h"

struct node;

struct agents {
	struct subnet_agent subnet;
	struct performance_agent performance;
	uint32_t link_ups; /* the port's, when last looked at */
};

void agents_open(struct node *node);
/* After the port has changed. */
void agents_follow_port(struct node *node);
