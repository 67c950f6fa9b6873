/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The model as a card: a bus whose adapter works when the schedule says, and between any two of the
 * driver's register accesses. All cards share one IOMMU, which reuses no address within a run and
 * treats any DMA that it refuses as a violation.
 */
#pragma once

#include "bus/bus.h"
#include "network.h"

struct bus *card_bus(uint32_t node);
struct model_adapter *card_adapter(uint32_t node);

/* If set, is told where each DMA begins. */
extern void (*card_dma_watcher)(const void *address);

/* Lets @node's card send and receive up to @limit packets on each path. Returns whether it did. */
bool card_work(uint32_t node, uint32_t limit);

void card_freeze(struct bus_channel *channel);

/* Mappings that are in force. */
uint32_t card_mappings(void);
