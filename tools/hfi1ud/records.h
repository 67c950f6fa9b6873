/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The daemon's own trace and stats files, and the upkeep of those that ended processes leave. */
#pragma once

/* @directory must last. */
void records_open(const char *directory);

/* A process has let go of the device, and has probably ended. */
void records_tidy_soon(void);
void records_close(void);
