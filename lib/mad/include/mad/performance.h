/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The performance management agent: the port's counters, for the fabric manager's monitoring. */
#pragma once

#include "chip/port.h"
#include "mad/mad.h"

/* Clearing a counter only moves its zero. All zero is a new agent. */
struct performance_agent {
	struct port_counters zero;
};

/* Answers a MAD of the performance class. A Set may edit @port's errors. */
enum mad_verdict performance_agent_answer(struct performance_agent *agent, struct port *port,
					  const struct port_counters *counters, struct mad *mad);

/* Clears the counters that begin again with each link (hfi1/mad.c:clear_linkup_counters). */
void performance_agent_note_link_up(struct performance_agent *agent,
				    const struct port_counters *counters);
