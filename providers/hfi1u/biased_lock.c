/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The streak that makes a favourite. Each quarrel doubles it, so a shared lock soon has none. */
#define FIRST_STREAK 1024
#define MAX_QUARRELS 21

static long membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0);
}

/* Registering waits for every processor once a process has threads, and is quick before that. */
static bool has_membarrier;

__attribute__((constructor)) static void register_for_membarrier(void)
{
	has_membarrier = !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/* After this, the favourite is either seen to be inside, or sees that it is one no longer. */
static bool depose_favourite(struct biased_lock *lock)
{
	struct lock_seat *seat = atomic_load_explicit(&lock->favourite, memory_order_relaxed);

	if (!seat)
		return false;
	lock->favourite = NULL;
	lock->deposed = seat;
	lock->streak = 0;
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	return true;
}

static COLD void make_favourite(struct biased_lock *lock, const void *thread)
{
	for (struct lock_seat *seat = lock->seats; seat < lock->seats + BIASED_LOCK_SEATS; seat++) {
		if (!seat->thread)
			seat->thread = thread;
		if (seat->thread == thread) {
			atomic_store_explicit(&lock->favourite, seat, memory_order_release);
			return;
		}
	}
}

void biased_lock_slowly(struct biased_lock *lock)
{
	const void *thread = __builtin_thread_pointer();

	spin_lock(&lock->common);
	if (depose_favourite(lock) && lock->quarrels < MAX_QUARRELS)
		lock->quarrels++;
	if (lock->deposed)
		spin_until_clear(&lock->deposed->inside);
	lock->deposed = NULL;
	lock->held = &lock->common.held;
	lock->streak = lock->last_thread == thread ? lock->streak + 1 : 0;
	lock->last_thread = thread;
	if (lock->streak == (uint32_t)FIRST_STREAK << lock->quarrels && has_membarrier)
		make_favourite(lock, thread);
}

bool biased_try_lock(struct biased_lock *lock)
{
	struct lock_seat *seat = atomic_load_explicit(&lock->favourite, memory_order_acquire);

	if (seat && atomic_load_explicit(&seat->inside, memory_order_relaxed))
		return false;
	if (biased_lock_as_favourite(lock))
		return true;
	if (!spin_try_lock(&lock->common))
		return false;
	depose_favourite(lock);
	if (lock->deposed && atomic_load_explicit(&lock->deposed->inside, memory_order_acquire)) {
		spin_unlock(&lock->common);
		return false;
	}
	lock->held = &lock->common.held;
	lock->streak = 0;
	return true;
}
