/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The control plane: the ASIC, MISC and DC blocks. It keeps the adapter's `port` up to date, and
 * raises its interrupts with model_raise().
 */
#pragma once

#include <stdint.h>

struct model_adapter;
struct model_host;

struct model_control {
	uint64_t port_config1;
};

void model_control_power_on(struct model_adapter *adapter, uint32_t number);

/* Offsets from ASIC_BLOCK up to RXE_BLOCK, and CCE_DC_CTRL. */
uint64_t model_control_read(struct model_host *host, uint32_t offset);
void model_control_write(struct model_host *host, uint32_t offset, uint64_t value);

/* Does what has come due. Returns when to call it again, or NEVER; a write may bring that forward.
 */
uint64_t model_control_advance(struct model_host *host);
