/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Time is nanoseconds on CLOCK_MONOTONIC everywhere; the vDSO reads it without a system call. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

static inline uint64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t nanoseconds)
{
	return (struct timespec){ .tv_sec = (time_t)(nanoseconds / SECOND),
				  .tv_nsec = (long)(nanoseconds % SECOND) };
}
