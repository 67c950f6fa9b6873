/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The adapter's signed firmware images, from the file system. */
#pragma once

#include "hfi1u/failure.h"

/* Looks in @directory alone, or if that is NULL wherever the kernel would. ENOENT if missing. */
int firmware_read(const char *directory, const char *name, void **image, size_t *length,
		  struct failure *failure);
