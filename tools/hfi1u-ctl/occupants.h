/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who would be cut off if an adapter changed drivers. Each check fails by naming one. */
#pragma once

#include "hfi1u/failure.h"

/* Under hfi1.ko: processes with one of its devices open, and network interfaces that are up. */
int occupants_check_kernel(const char *address, struct failure *failure);

/* Under VFIO: programs that are attached to the system's daemon. */
int occupants_check_clients(const char *address, struct failure *failure);

/* The system's daemon serves one adapter. Fails if that is another. */
int occupants_check_directory(const char *address, struct failure *failure);
