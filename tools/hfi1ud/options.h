/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* hfi1ud's command line. */
#pragma once

#include "fabric.h"

struct daemon_options {
	struct fabric_options fabric;
	uint64_t idle_exit; /* nanoseconds, or NEVER */
	bool on_demand;
};

/* Exits on a usage error, and after --help or --version. */
void options_parse(int argc, char **argv, struct daemon_options *options);
