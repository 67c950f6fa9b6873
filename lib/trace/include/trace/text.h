/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns what files hold into text that is safe on a terminal and in JSON. */
#pragma once

#include "hfi1u/compiler.h"

#define TEXT_ESCAPED_SIZE(size) (4 * (size) + 1)
#define TEXT_TIME_SIZE sizeof("23:59:59.123456789")

/* Copies UTF-8, and writes control characters and stray bytes as \xNN. Stops when @out is full. */
void text_escape(char *out, size_t capacity, const void *bytes, size_t size);

/* The local time of day, from nanoseconds since 1970. */
const char *text_time(char out[TEXT_TIME_SIZE], uint64_t time);
