/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stands in for hfi1ud and lib/attach: brings the cards up, and hands out their lanes. */
#pragma once

#include "attach/attach.h"

/* Once in a process. */
void daemon_start(void);

/* attach_close() undoes it. The client can have @lanes in all. */
struct attachment *daemon_attach(uint32_t node, uint32_t lanes, struct lane_grant *first_lane);

/* Replaces the faults that providers act out. With @no_engines, others have leased them all. */
void daemon_set_faults(const struct driver_faults *faults, bool no_engines);

/* Freezes a card and thaws it. Its clients restart their lanes at their next device_watch(). */
void daemon_freeze(uint32_t node);
