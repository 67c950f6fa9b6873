/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A process's hold on the adapter: its attachment, lanes, keys and progress thread. Every verbs
 * context of the process shares one.
 *
 * Locks are taken in this order: the device's mutex, a group's lock, the key table's.
 */
#pragma once

#include "abi.h"
#include "attach/attach.h"
#include "group.h"
#include "keys.h"
#include "progress.h"

struct device {
	struct group lobby;

	/* Guards all below, and the making and unmaking of objects. */
	pthread_mutex_t mutex;
	/* NULL once the daemon has died, and in the child of a fork(). */
	struct attachment *attachment;
	/* In the child of a fork(). Objects are then the parent's, and destroying them does
	 * nothing. */
	bool inherited;
	/* Lanes are only ever added, so they may be read without the mutex. */
	_Atomic uint32_t lane_count;
	struct lane *lanes[MAX_LANES];
	struct list members;
	struct list contexts;
	uint32_t qp_count;
	uint32_t multicast_count;

	struct key_table keys;
	struct progress progress;
	uint64_t (*clock)(void);
	bool offers_tid; /* unless HFI1U_TID is 0 */

	/* The port as the contexts have last been told of it. Only device_watch() uses these. */
	struct port_settings announced;
	uint32_t announced_version;
};

struct context {
	struct ibv_context *verbs;
	struct device *device;
	struct list link; /* in the device's contexts */
	/* What must not outlive the context. */
	struct list qps;
	struct list regions;
};

static inline struct context *to_context(struct ibv_context *verbs)
{
	return context_private(verbs);
}

static inline struct device *to_device(struct ibv_context *verbs)
{
	return to_context(verbs)->device;
}

/* Takes over an attachment, even on failure. The device has no progress thread yet. */
int device_create(struct attachment *attachment, const struct lane_grant *first_lane,
		  struct device **device, struct failure *failure);
void device_destroy(struct device *device);

/* Takes the mutex, unless the device is gone: then it explains, and returns EIO. */
int device_lock(struct device *device);

static inline void device_unlock(struct device *device)
{
	pthread_mutex_unlock(&device->mutex);
}

/* The port's present settings. Fails as device_lock() does. */
int device_read_port(struct device *device, struct port_settings *port);

/* With the mutex: the lane for QPs that have nothing in common with any other. */
struct lane *device_pick_lane(struct device *device);

/* With the mutex: returns once no lane can be using memory through a key that has been revoked. */
void device_quiesce(struct device *device);

/*
 * Passes on changes of the port, and gives the adapter up if the daemon has died. Returns false
 * after that. Cheap when nothing has happened.
 */
bool device_watch(struct device *device);

/* In the child of a fork(), which has only the thread that called it. */
void device_disown(struct device *device);
