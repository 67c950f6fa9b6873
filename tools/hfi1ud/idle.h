/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ends a daemon that was started on demand, once nothing has needed it for a while. */
#pragma once

#include <stdint.h>

/* From now on the loop stops when there has been no hold for @nanoseconds. */
void idle_exit_after(uint64_t nanoseconds);

/* Every client and every kept connection has a hold. */
void idle_hold(void);
void idle_release(void);
