/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says why a QP failed, from the evidence in one fabric directory. */
#pragma once

#include "stats/snapshot.h"

/* Several lines: the first cause, both ends, the likely fix and the last events. */
void stats_explain(FILE *out, const struct stats_snapshot *snapshot,
		   const struct stats_record *failed);
