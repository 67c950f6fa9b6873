/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A hostile peer. It sees every packet and knows every key and PSN. It spoils real packets, which
 * takes it deep into transfers, and makes up others for QPs of any type in any state.
 */
#pragma once

#include "connection.h"
#include "network.h"

void forger_begin(void);
/* The network's tap. */
bool forger_tap(struct parcel *parcel);
/* Perhaps sends @victim a packet. */
void forger_step(const struct end *victim);
