/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "trace/text.h"

#include "hfi1u/clock.h"

#include <stdio.h>
#include <string.h>

/* The length of the printable UTF-8 character at @bytes, or zero if there is none. */
static size_t printable_length(const uint8_t *bytes, size_t size)
{
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] <= '~';
	size_t length = __builtin_clz(~((uint32_t)bytes[0] << 24));

	if (length < 2 || length > 4 || length > size)
		return 0;
	uint32_t code = bytes[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;

	return code >= lowest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void text_escape(char *out, size_t capacity, const void *bytes, size_t size)
{
	const uint8_t *next = bytes, *end = next + size;
	const char *limit = out + capacity;

	while (next < end && limit - out >= TEXT_ESCAPED_SIZE(1)) {
		size_t length = printable_length(next, end - next);

		if (length)
			out = mempcpy(out, next, length);
		else
			out += sprintf(out, "\\x%02x", *next);
		next += length ?: 1;
	}
	*out = '\0';
}

const char *text_time(char out[TEXT_TIME_SIZE], uint64_t time)
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm parts;
	size_t length = strftime(out, TEXT_TIME_SIZE, "%T", localtime_r(&seconds, &parts));

	snprintf(out + length, TEXT_TIME_SIZE - length, ".%09u", (unsigned int)(time % SECOND));
	return out;
}
