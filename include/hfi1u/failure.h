/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Why a set-up step failed, in words for the user. Libraries fill one in and return its code;
 * only the outermost caller prints it.
 */
#pragma once

#include "hfi1u/compiler.h"

#include <errno.h>

struct failure {
	int code;       /* a positive errno */
	char text[508]; /* one line: "cause; remedy" */
};

void failure_set(struct failure *failure, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/*
 * Records the failure and yields its code, for `return fail(...)`. "%m" describes that code. The
 * result is never zero, even when a caller passes an errno that nothing set.
 */
#define fail(failure, errno_code, ...)                           \
	({                                                       \
		int failure_code = (errno_code) ?: EIO;          \
		failure_set(failure, failure_code, __VA_ARGS__); \
		failure_code;                                    \
	})
