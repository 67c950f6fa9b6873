/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Attached processes: admitting them, serving their requests, and clearing up after them. */
#pragma once

#include "hfi1u/failure.h"

int clients_open(struct failure *failure);

/* Reclaims from those whose address space has gone, without waiting to be told of it. */
void clients_reap(void);
