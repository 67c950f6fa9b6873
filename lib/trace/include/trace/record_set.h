/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The trace files, or the stats files, that a reader has opened. Nothing in them is trusted. A bad
 * file is reported and left out, and no descriptor stays open, so there may be thousands.
 */
#pragma once

#include "trace/record_file.h"
#include "trace/schema.h"
#include "trace/text.h"

struct record_source {
	char *path;
	struct record_header header;
	char process[TEXT_ESCAPED_SIZE(sizeof(((struct record_header *)0)->process))];
	const struct schema *schema; /* shared among the files of one build */
	bool alive;                  /* when it was opened */
};

struct record_set {
	struct record_format format;
	void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2); /* may be NULL */

	struct record_source **sources; /* a directory's are added oldest first */
	size_t count;
	size_t problems;
	struct known_schema *schemas;
	char **tried; /* paths, good and bad */
	size_t tried_count;
};

/* Adds the files that it has not yet tried: those of process @pid, or all if that is zero. */
void record_set_add_directory(struct record_set *set, const char *directory, uint32_t pid);

/* Adds a file, or those of a directory, unless it has been tried. */
void record_set_add_path(struct record_set *set, const char *path);

void record_set_close(struct record_set *set);

/* Reports "PATH: @what", and counts it. */
void record_set_problem(struct record_set *set, const char *path, const char *what);

/*
 * Copies from a file that may be changing, in address order and without tearing an aligned 64-bit
 * word. @offset and @size are multiples of 8. Returns how much of that the file holds.
 */
size_t record_source_read(const struct record_source *source, uint64_t offset, void *buffer,
			  size_t size);

/* Whether the process that writes the file open at @fd is still there. */
bool record_writer_is_alive(int fd);

/* Whether @process is the writer's PID, its name, or a glob for its name. */
bool record_source_matches(const struct record_source *source, const char *process);
