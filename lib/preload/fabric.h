/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fabric and node that this process belongs to. */
#pragma once

#include "control/directory.h"

struct fabric_place {
	struct fabric_directory directory;
	uint32_t node;
};

/* The first call starts the daemon if need be, or prints why it cannot. NULL if it could not. */
const struct fabric_place *fabric_place(void);

void fabric_report(const struct failure *failure);
