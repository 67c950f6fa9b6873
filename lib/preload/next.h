/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The definitions that our hooks hide: the C library's, or those of a later preload. */
#pragma once

#include "hfi1u/compiler.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

// clang-format off
#define HOOKED_FUNCTIONS(X) \
	X(access) X(euidaccess) X(faccessat) X(fopen) X(fstat) X(fstatat) X(getxattr) X(lgetxattr) \
	X(lstat) X(open) X(openat) X(opendir) X(readlink) X(recvmsg) X(scandir) \
	X(sendmsg) X(stat) X(statx) X(write)
// clang-format on

struct next_functions {
#define DECLARE(name) typeof (&(name))(name);
	HOOKED_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct next_functions next_functions;
extern atomic_bool next_functions_found;

void find_next_functions(void);

/* Another library's constructor can reach a hook before ours has run. */
static inline const struct next_functions *next(void)
{
	if (unlikely(!atomic_load_explicit(&next_functions_found, memory_order_acquire)))
		find_next_functions();
	return &next_functions;
}
