/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The one place that chooses between the kinds of bus. */
#pragma once

#include "bus/owner.h"

int ticket_open_bus(const struct bus_ticket *ticket, struct bus **bus, struct failure *failure);
