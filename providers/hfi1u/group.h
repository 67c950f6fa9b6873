/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A group is a set of lanes under one lock, polled together. Every QP, CQ and SRQ belongs to one,
 * and objects that touch each other to the same one, so a verb on the data path takes a single
 * lock.
 *
 * Each lane begins as a group of its own. A CQ or SRQ waits in the lobby, a group with no lanes,
 * until its first QP. A QP that ties objects of two groups together merges them for good.
 */
#pragma once

#include "biased_lock.h"
#include "hfi1u/list.h"

struct board;
struct device;
struct lane;

/* What the progress thread remembers of a group between visits. No other thread reads it. */
struct group_watch {
	uint64_t looked_at;
	uint64_t next_visit;
	uint64_t next_tick;
	uint64_t worked_at;
	uint64_t application_seen_at;
	uint64_t cq_armed_at;
	uint64_t interval;
	uint32_t polls; /* as the group counted them then */
	bool deserted;  /* nobody had polled for a while */
	bool standing_by;
	bool armed;
};

struct group {
	struct biased_lock lock;
	/* The progress thread could not get in, so the next poll runs the timers for it. */
	atomic_bool tick_wanted;
	/* The progress thread sleeps with no short deadline, so new work must wake it. */
	bool unwatched;
	struct lane *lanes;
	/* The application's polls and the packets that they took. It wraps. */
	_Atomic uint32_t polls;
	uint32_t idle_polls;
	_Atomic uint32_t armed_cqs; /* changed under the lock */
	struct device *device;
	const struct board *board; /* for its faults; never NULL */

	struct group_watch watch CACHE_ALIGNED;
};

/* An object's place in a group. @group changes only under the device's mutex and its own lock. */
struct member {
	struct group *_Atomic group;
	struct list link; /* in the device's members */
	/* Set for a CQ while it is armed, and counted in its group's armed_cqs. */
	bool armed;
};

static ALWAYS_INLINE struct group *member_lock(struct member *member)
{
	for (;;) {
		struct group *group = atomic_load_explicit(&member->group, memory_order_acquire);

		biased_lock(&group->lock);
		if (likely(atomic_load_explicit(&member->group, memory_order_relaxed) == group))
			return group;
		biased_unlock(&group->lock);
	}
}

/* For a caller that holds the lock. */
static inline struct group *member_group(const struct member *member)
{
	return atomic_load_explicit(&member->group, memory_order_relaxed);
}

static inline bool group_is_armed(const struct group *group)
{
	return atomic_load_explicit(&group->armed_cqs, memory_order_relaxed);
}

static inline void group_unlock(struct group *group)
{
	biased_unlock(&group->lock);
}

/* These three need the device's mutex, and no group's lock. */
void member_join(struct member *member, struct device *device, struct group *group);
void member_leave(struct member *member);
/* Moves @member into @group: alone from the lobby, otherwise with the whole of its own group. */
void member_merge_into(struct member *member, struct group *group);

/* The rest need the group's lock. */

/* Moves packets in and out, for a bounded time. Returns how much it did; 0 for nothing. */
uint32_t group_poll(struct group *group);

/* Runs timers and the watchdog. Returns when they are next due, or NEVER. */
uint64_t group_tick(struct group *group, uint64_t now);

/* Lets the next arrival wake the progress thread. Poll once more after it. */
void group_arm(struct group *group);

/* Sends the acknowledgements that are being held back. */
void group_flush_acks(struct group *group);

/* Returns false if the device is gone. */
COLD bool group_wake_watcher(struct group *group);

/* Call before starting anything that needs timers. Returns false if the device is gone. */
static inline bool group_ensure_watched(struct group *group)
{
	return likely(!group->unwatched) || group_wake_watcher(group);
}
