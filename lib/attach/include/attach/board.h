/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The board: a page that the daemon shares with every client of one adapter. */
#pragma once

#include "chip/layout.h"

#include <stdatomic.h>

#define PORT_PKEYS 16
#define PORT_SERVICE_LEVELS 16

/* What the fabric manager has set, and the link has negotiated. */
struct port_settings {
	uint16_t lid;
	uint16_t sm_lid;
	uint8_t lmc;
	uint8_t sm_sl;
	uint8_t state;      /* enum ibv_port_state */
	uint8_t phys_state; /* as in ibv_port_attr */
	uint16_t pkeys[PORT_PKEYS];
	uint8_t sl_to_sc[PORT_SERVICE_LEVELS];
	uint8_t sl_to_vl[PORT_SERVICE_LEVELS];
	uint64_t gid_prefix;
};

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
