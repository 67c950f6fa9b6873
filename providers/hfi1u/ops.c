/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The verbs that hfi1u offers. */
#include "abi.h"

static int open_context(struct ibv_context *context UNUSED, struct failure *failure)
{
	return fail(failure, EOPNOTSUPP, "this build offers no verbs; use a later one");
}

const struct provider_ops hfi1u_ops = {
	.open_context = open_context,
};
