/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the rest of the library needs of the process's stats file. */
#pragma once

/* NULL while there is no file. */
const char *stats_file_path(void);
