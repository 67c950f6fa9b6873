/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the environment asks of the tracer. */
#pragma once

#include "hfi1u/failure.h"

struct trace_settings {
	const char *globs;  /* HFI1U_TRACE */
	uint64_t ring_size; /* HFI1U_TRACE_SIZE: for each thread's optional events */
	bool overwrite;     /* HFI1U_TRACE_MODE */
};

int trace_read_settings(struct trace_settings *settings, struct failure *failure);
