/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the trace and stats files of ended processes within a size and an age. */
#pragma once

#include "hfi1u/clock.h"
#include "hfi1u/compiler.h"

struct retention {
	uint64_t age;   /* nanoseconds since the process ended */
	uint64_t bytes; /* on the disk; a quarter of the file system, if that is less */
	size_t files;
	size_t newest; /* this many are kept whatever their size, or a large trace would be lost */
};

#define RETENTION_DEFAULT ((struct retention){ SECOND * 3600 * 24 * 7, GIB, 1000, 8 })

/* Notes in the files of process @pid, which has just ended, that it did so now. */
void records_note_end(const char *directory, uint32_t pid);

/*
 * Notes the time in each file whose writer has gone since the last look, and removes the oldest
 * files past @limits. Those of live processes never count.
 */
void records_tidy(const char *directory, const struct retention *limits);
