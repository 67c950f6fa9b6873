/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Waiting, with a deadline, for a register to change. */
#pragma once

#include "bus/bus.h"

/* Whether the bits of @mask came to equal @wanted within @timeout nanoseconds. */
bool await_register(struct bus_channel *channel, uint32_t offset, uint64_t mask, uint64_t wanted,
		    uint64_t timeout);
