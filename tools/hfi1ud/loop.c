/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "loop.h"

#include <limits.h>

static int epoll_fd;
static bool stopping;
static struct list timers = { &timers, &timers }; /* soonest first */

int loop_open(struct failure *failure)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		return fail(failure, errno, "cannot make the event loop: %m; raise `ulimit -n`");
	return 0;
}

static struct timer *next_timer(void)
{
	return list_is_empty(&timers) ? NULL : list_first(&timers, struct timer, link);
}

static void run_expired_timers(void)
{
	uint64_t now = clock_now();
	struct timer *timer;

	while ((timer = next_timer()) && timer->deadline <= now) {
		timer_stop(timer);
		timer->expired(timer);
	}
}

static int milliseconds_to_sleep(void)
{
	const struct timer *timer = next_timer();
	uint64_t now = clock_now();

	if (!timer)
		return -1;
	return MIN(div_round_up(MAX(timer->deadline, now) - now, MILLISECOND), INT_MAX);
}

void loop_run(void)
{
	while (!stopping) {
		/* One event at a time, so that none can refer to a watch that was just freed. */
		struct epoll_event event;

		if (epoll_wait(epoll_fd, &event, 1, milliseconds_to_sleep()) == 1) {
			struct watch *watch = event.data.ptr;

			watch->ready(watch, event.events);
		}
		run_expired_timers();
	}
}

void loop_stop(void)
{
	stopping = true;
}

static int control_watch(int operation, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(epoll_fd, operation, watch->fd, &event);
}

int watch_add(struct watch *watch, uint32_t events, struct failure *failure)
{
	if (control_watch(EPOLL_CTL_ADD, watch, events))
		return fail(failure, errno,
			    "the daemon cannot watch another descriptor: %m; raise "
			    "fs.epoll.max_user_watches");
	return 0;
}

void watch_change(struct watch *watch, uint32_t events)
{
	control_watch(EPOLL_CTL_MOD, watch, events);
}

void watch_remove(struct watch *watch)
{
	control_watch(EPOLL_CTL_DEL, watch, 0);
}

void timer_init(struct timer *timer, void (*expired)(struct timer *timer))
{
	list_init(&timer->link);
	timer->expired = expired;
}

void timer_start(struct timer *timer, uint64_t deadline)
{
	timer_stop(timer);
	timer->deadline = deadline;

	/* A new deadline is usually the latest, so the search begins at the end. */
	struct list *later = &timers;
	while (later->previous != &timers &&
	       container_of(later->previous, struct timer, link)->deadline > deadline)
		later = later->previous;
	list_append(later, &timer->link);
}

void timer_stop(struct timer *timer)
{
	list_remove(&timer->link);
}
