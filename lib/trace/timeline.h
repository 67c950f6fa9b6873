/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Turns time stamp counter readings into times. All the files of one boot go through one straight
 * line, so that events keep their exact order across processes.
 */
#pragma once

#include "hfi1u/compiler.h"

struct timeline_point {
	uint64_t ticks;
	uint64_t time;
};

/* The line through the earliest and the latest points seen. */
struct timeline {
	struct timeline_point first, last;
	bool started;
};

static inline void timeline_add(struct timeline *line, struct timeline_point point)
{
	if (!line->started || point.ticks < line->first.ticks)
		line->first = point;
	if (!line->started || point.ticks > line->last.ticks)
		line->last = point;
	line->started = true;
}

static inline uint64_t timeline_time(const struct timeline *line, uint64_t ticks)
{
	uint64_t span = line->last.ticks - line->first.ticks;

	if (!span || line->last.time < line->first.time)
		return line->first.time;
	return line->first.time + (uint64_t)((__int128)(int64_t)(ticks - line->first.ticks) *
					     (line->last.time - line->first.time) / span);
}
