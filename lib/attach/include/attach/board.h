/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The board: a page that the daemon shares with every client of one adapter. */
#pragma once

#include "chip/layout.h"
#include "chip/port_settings.h"

#include <stdatomic.h>

struct board {
	uint64_t guid;
	uint32_t hardware_revision;
	uint32_t firmware_version;

	/*
	 * Only the daemon writes @port, with @port_version odd meanwhile. It then forces every
	 * lane's receive interrupt, so that sleeping clients notice.
	 */
	_Atomic uint32_t port_version;
	struct port_settings port;

	/*
	 * The lane that has leased each SDMA engine, or 0. A client takes a stopped engine by
	 * compare-and-swap and stops it before giving it back; the daemon does so for the dead.
	 */
	_Atomic uint32_t engine_leases[CHIP_ENGINES];
};
