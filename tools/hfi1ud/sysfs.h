/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The files that sysfs would show for a node's adapter. The preload serves them to programs. */
#pragma once

#include "attach/board.h"
#include "hfi1u/failure.h"

/* Creates the tree, or brings it up to date. A reader sees each file either old or new, whole. */
int sysfs_write(int directory_fd, uint32_t node, const struct board *board,
		const struct port_settings *port, struct failure *failure);
