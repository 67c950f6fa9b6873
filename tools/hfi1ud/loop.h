/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The daemon's event loop. All of the daemon's work runs in its callbacks, on one thread, and none
 * of them may block. A callback may add, remove or free any watch or timer, its own included.
 */
#pragma once

#include "hfi1u/clock.h"
#include "hfi1u/failure.h"
#include "hfi1u/list.h"

#include <sys/epoll.h>

/* Embed it, and recover the owner with container_of(). Level-triggered. */
struct watch {
	int fd;
	void (*ready)(struct watch *watch, uint32_t events);
};

struct timer {
	struct list link;
	uint64_t deadline;
	void (*expired)(struct timer *timer);
};

int loop_open(struct failure *failure);
/* Runs callbacks until one of them calls loop_stop(). */
void loop_run(void);
void loop_stop(void);

/* @events are epoll's. */
int watch_add(struct watch *watch, uint32_t events, struct failure *failure);
void watch_change(struct watch *watch, uint32_t events);
/* Leaves the descriptor open. */
void watch_remove(struct watch *watch);

void timer_init(struct timer *timer, void (*expired)(struct timer *timer));
/* Fires once, within a millisecond after clock_now() reaches @deadline. Moves a running timer. */
void timer_start(struct timer *timer, uint64_t deadline);
/* Harmless on a timer that is not running. */
void timer_stop(struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
	return list_is_linked(&timer->link);
}
