/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The files that exports write. */
#include "output.h"

#include "common/command.h"

#include <string.h>

void output_failed(const char *path)
{
	command_warn("cannot write %s: %s", path, strerror(errno));
	exit(EXIT_FAILURE);
}

FILE *output_open(const char *path)
{
	FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");

	if (!file)
		output_failed(path);
	return file;
}

void output_close(FILE *file, const char *path)
{
	if (fflush(file) || ferror(file) || (file != stdout && fclose(file)))
		output_failed(path);
}
