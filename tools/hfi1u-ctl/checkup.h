/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What hfi1u-ctl status says of a real adapter's surroundings. */
#pragma once

#include "hfi1u/failure.h"

/* Prints a line for each check, and a remedy after each that fails. Returns whether all passed. */
bool checkup_print(const char *address, bool has_daemon);
