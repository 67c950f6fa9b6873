/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Starting the daemon from inside somebody else's program, without that program noticing. */
#pragma once

#include "control/directory.h"

/* Returns once some daemon listens in @directory: this one, or one that won a race with it. */
int launch_daemon(const char *program, const struct fabric_directory *directory,
		  struct failure *failure);
