/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "couple.h"

#include <stddef.h>

/*
 * An outcome lists what there is of: the error that a verb returned; then for each end, after
 * "requester" or "responder", its completions, and its state if that is not RTS, in brackets.
 */
struct mistake {
	const char *name;
	int (*make)(struct couple *couple); /* returns the errno of a verb that refuses */
	const char *outcome;
	const char *event;        /* asynchronous; Soft-RoCE raises none of these */
	const char *on_soft_roce; /* if that differs; docs/evidence.md says why */
	enum ibv_qp_type type;    /* 0 for RC */
	bool unconnected;
};

extern const struct mistake mistakes[];
extern const size_t mistake_count;
