/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* memcpy() for the data path, where most copies are too short to be worth a call. */
#pragma once

#include "hfi1u/compiler.h"

#include <string.h>

/* Two copies of @width bytes, which may overlap, cover any length from @width to twice that. */
static ALWAYS_INLINE void copy_both_ends(char *to, const char *from, size_t length, size_t width)
{
	memcpy(to, from, width);
	memcpy(to + length - width, from + length - width, width);
}

/* For a packet that another core has written: the string instruction keeps more lines in flight. */
static inline void copy_packet(void *to, const void *from, size_t length)
{
	if (length >= 2 * KIB && ((uintptr_t)to | (uintptr_t)from) % CACHE_LINE == 0)
		__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(length) : : "memory");
	else
		memcpy(to, from, length);
}

static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t length)
{
	if (length - 8 <= 8)
		copy_both_ends(to, from, length, 8);
	else if (length - 16 <= 16)
		copy_both_ends(to, from, length, 16);
	else if (length)
		memcpy(to, from, length);
}
