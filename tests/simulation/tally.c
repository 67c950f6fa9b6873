/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tally.h"

#include <inttypes.h>
#include <stdio.h>

struct tally tally;

#define ADD(name) tally.name += stats->name;
#define TAKE(name) ADD(name) stats->name = 0;

void tally_qp(const struct qp_stats *stats)
{
	TALLIED_FOR_QPS(ADD)
}

void tally_lane(struct lane_stats *stats)
{
	TALLIED_FOR_LANES(TAKE)
}

bool tally_print(void)
{
	bool all = true;

#define PRINT(name)                                      \
	printf("%12" PRIu64 " %s\n", tally.name, #name); \
	all &= tally.name != 0;
	TALLIED(PRINT)
	return all;
}
