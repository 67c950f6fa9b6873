/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the tracer's settings and globs as people type them. */
#include "settings.h"

#include "trace/format.h"
#include "trace/trace.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_RING_SIZE (8 * MIB)
#define MIN_RING_SIZE (64 * KIB)
#define MAX_RING_SIZE (4 * GIB)

bool trace_globs_match(const char *globs, const char *name, bool in_full)
{
	while (*(globs += strspn(globs, TRACE_GLOB_SEPARATORS))) {
		int length = (int)strcspn(globs, TRACE_GLOB_SEPARATORS);
		char glob[128];

		snprintf(glob, sizeof(glob), "%.*s", length, globs);
		if ((in_full ? strcasecmp(glob, name) : fnmatch(glob, name, FNM_CASEFOLD)) == 0)
			return true;
		globs += length;
	}
	return false;
}

bool trace_globs_enable(const char *globs, const struct schema_type *event)
{
	return trace_globs_match(globs, event->name, strcmp(event->level, "by_name") == 0);
}

/* "64K", "8m", "1GiB" or plain bytes. Zero if it is none of these. */
static uint64_t parse_size(const char *text)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t size = strtoull(text, &end, 10);

	if (size > MAX_RING_SIZE)
		return 0;
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

	if (unit) {
		size <<= 10 * (unit - units + 1);
		end++;
	}
	return !*end || !strcasecmp(end, "B") || !strcasecmp(end, "iB") ? size : 0;
}

int trace_read_settings(struct trace_settings *settings, struct failure *failure)
{
	const char *size = getenv("HFI1U_TRACE_SIZE") ?: "";
	const char *mode = getenv("HFI1U_TRACE_MODE") ?: "";

	settings->globs = getenv("HFI1U_TRACE") ?: "";
	settings->ring_size = *size ? parse_size(size) : DEFAULT_RING_SIZE;
	settings->overwrite = !*mode || strcasecmp(mode, "overwrite") == 0;
	if (settings->ring_size < MIN_RING_SIZE || settings->ring_size > MAX_RING_SIZE)
		return fail(failure, EINVAL,
			    "HFI1U_TRACE_SIZE is \"%s\"; give a size from 64K to 4G", size);
	if (!settings->overwrite && strcasecmp(mode, "discard") != 0)
		return fail(failure, EINVAL,
			    "HFI1U_TRACE_MODE is \"%s\"; give overwrite or discard", mode);
	return 0;
}

int trace_check_settings(struct failure *failure)
{
	struct trace_settings settings;
	int error = trace_read_settings(&settings, failure);
	char *rest = strdupa(settings.globs);

	for (const char *glob; !error && (glob = strtok_r(rest, TRACE_GLOB_SEPARATORS, &rest));) {
		int id = 0;

		while (id < TRACE_ID_COUNT && !trace_globs_enable(glob, &trace_events[id]))
			id++;
		if (id == TRACE_ID_COUNT)
			error = fail(failure, EINVAL,
				     "'%.100s' enables no event; `hfi1u-trace list` names them",
				     glob);
	}
	return error;
}
