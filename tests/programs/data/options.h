/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command line of check-data. */
#pragma once

#include "step.h"

#define MAX_SIZES 64

struct options {
	struct endpoint_settings endpoint;
	uint16_t port;
	bool listening;
	bool gated;

	/* This side's plan: every combination of these, @repeat times. */
	uint32_t operations; /* a bit for each */
	uint32_t shapes;
	uint32_t sizes[MAX_SIZES];
	unsigned int size_count;
	uint32_t repeat;
	struct step first;
};

void options_parse(struct options *options, int argc, char **argv);
