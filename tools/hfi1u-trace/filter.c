/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "filter.h"

#include "common/command.h"
#include "hfi1u/clock.h"
#include "trace/format.h"
#include "trace/trace.h"

#include <ctype.h>
#include <string.h>

#define DAY (SECOND * 3600 * 24)

void filter_add_globs(char **globs, const char *more)
{
	char *joined;

	if (asprintf(&joined, "%s,%s", *globs ?: "", more) < 0)
		abort();
	free(*globs);
	*globs = joined;
}

static bool names_any(const char *glob, const struct schema_type *types, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (trace_globs_match(glob, types[i].name, false))
			return true;
	return false;
}

void filter_check_globs(const char *globs, const struct record_set *set)
{
	char *rest = strdupa(globs);

	for (const char *glob; (glob = strtok_r(rest, TRACE_GLOB_SEPARATORS, &rest));) {
		bool known = names_any(glob, trace_events, TRACE_ID_COUNT) ||
			     names_any(glob, &trace_events_lost, 1);

		for (size_t i = 0; i < set->count && !known; i++)
			known = names_any(glob, set->sources[i]->schema->types,
					  set->sources[i]->schema->type_count);
		if (!known)
			command_usage_error("no event matches '%s' (`hfi1u-trace list` names them)",
					    glob);
	}
}

/* Nanoseconds from an optional ".fraction"; moves @text past it. */
static uint64_t parse_fraction(const char **text)
{
	uint64_t nanoseconds = 0;

	if (**text != '.')
		return 0;
	for (uint64_t weight = SECOND / 10; isdigit((unsigned char)*++*text); weight /= 10)
		nanoseconds += weight * (**text - '0');
	return nanoseconds;
}

static bool parse_time_of_day(const char *text, uint64_t now, uint64_t *time)
{
	time_t seconds = (time_t)(now / SECOND);
	struct tm parts;

	localtime_r(&seconds, &parts);
	parts.tm_sec = 0;
	const char *rest = strptime(text, "%T", &parts) ?: strptime(text, "%R", &parts);

	if (!rest)
		return false;
	*time = (uint64_t)mktime(&parts) * SECOND + parse_fraction(&rest);
	if (*time > now + DAY / 24)
		*time -= DAY;
	return !*rest;
}

static bool parse_seconds(const char *text, uint64_t now, uint64_t *time)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = { { "ms", MILLISECOND },
		      { "s", SECOND },
		      { "m", 60 * SECOND },
		      { "h", 3600 * SECOND },
		      { "d", DAY } };
	const char *digits = text + (*text == '@');
	char *end;
	uint64_t whole = strtoull(digits, &end, 10);
	const char *rest = end;
	uint64_t fraction = parse_fraction(&rest);

	if (!isdigit((unsigned char)*digits) || whole > UINT32_MAX)
		return false;
	*time = whole * SECOND + fraction;
	if (*text == '@')
		return !*rest;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcasecmp(rest, units[i].name) == 0) {
			*time = now - (uint64_t)MIN((__int128)*time * units[i].size / SECOND, now);
			return true;
		}
	}
	return false;
}

uint64_t filter_parse_time(const char *option, const char *text)
{
	uint64_t now = record_time_now(), time;

	if (!parse_time_of_day(text, now, &time) && !parse_seconds(text, now, &time))
		command_usage_error(
			"%s takes a time such as 30s (ago), 14:05:09.25 or @1700000000, not '%s'",
			option, text);
	return time;
}

bool filter_wants_source(const struct record_source *source, const void *context)
{
	const struct filter *filter = context;

	return !filter->process || record_source_matches(source, filter->process);
}

bool filter_wants_event(const struct filter *filter, const struct trace_event *event)
{
	/* What was lost might have matched. */
	if (event->type == &trace_events_lost)
		return event->time >= filter->since;
	if (event->time < filter->since || event->time > filter->until)
		return false;
	if (filter->by_qp) {
		const struct trace_value *qpn = trace_event_value(event, "qpn");

		if (!qpn || qpn->number != filter->qpn)
			return false;
	}
	return !filter->events || trace_globs_match(filter->events, event->type->name, false);
}
