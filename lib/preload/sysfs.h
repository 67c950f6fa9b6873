/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shows the tree that the daemon keeps in the fabric directory at its usual place in /sys. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#define SYSFS_RDMA_CLASS "/sys/class/infiniband"

/* Programs do pass NULL, to see whether a system call exists. */
static inline bool sysfs_is_rdma_path(const char *path)
{
	return path && strncmp(path, SYSFS_RDMA_CLASS, strlen(SYSFS_RDMA_CLASS)) == 0;
}

/*
 * Whether we have a device to show. The first call starts the daemon if need be, or prints why it
 * cannot. With the kernel stub loaded the device is the host's own, and the answer is no.
 */
bool sysfs_has_our_device(void);

/* Returns @path itself if it is the host's. */
const char *sysfs_redirect(const char *path, char buffer[PATH_MAX]);
