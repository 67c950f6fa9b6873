/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns events on and off in a running process. */
#pragma once

#include "trace/record_set.h"

/* The flight recorder's events stay on. False if the file could not be written. */
bool switches_set(const struct record_source *source, const char *globs, bool on);
