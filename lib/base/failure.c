/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "hfi1u/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void failure_set(struct failure *failure, int code, const char *format, ...)
{
	va_list arguments;

	failure->code = code;
	errno = code;
	va_start(arguments, format);
	vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
}
