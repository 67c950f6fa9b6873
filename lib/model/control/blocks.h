/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the blocks of the control plane ask of each other. */
#pragma once

#include "model/host.h"

static inline struct model_dc *host_dc(struct model_host *host)
{
	return &host->adapter->control.dc;
}

static inline struct model_dc8051 *host_dc8051(struct model_host *host)
{
	return &host_dc(host)->dc8051;
}

uint64_t asic_read(struct model_control *control, uint32_t offset);
void asic_write(struct model_host *host, uint32_t offset, uint64_t value);
bool asic_serdes_are_running(const struct model_asic *asic);

uint32_t eprom_read(uint32_t address, enum model_cable cable);

uint64_t qsfp_pins(const struct model_control *control);
/* Lets the module and the pins' interrupt follow a change in the registers or the cable. */
void qsfp_settle(struct model_host *host);
bool qsfp_carries_signal(const struct model_control *control);

uint64_t misc_read(const struct model_misc *misc, uint32_t offset);
void misc_write(struct model_host *host, uint32_t offset, uint64_t value);
/* The next dword of the firmware that is being downloaded. */
void misc_digest(struct model_misc *misc, uint32_t dword);

uint64_t dc8051_register_read(struct model_host *host, uint32_t offset);
void dc8051_register_write(struct model_host *host, uint32_t offset, uint64_t value);
/* Interrupts the host with DC_DC8051_DBG_ERR_INFO_SET_BY_8051's two fields. */
void dc8051_notify(struct model_host *host, uint32_t messages, uint32_t errors);

/* HCMD_CHANGE_PHY_STATE and HCMD_SEND_LCB_IDLE_MSG. Each returns false to refuse. */
bool training_change_state(struct model_host *host, uint32_t state, uint32_t reason);
bool training_send_idle(struct model_host *host, uint64_t message);
/* This end falls silent, without a word to the neighbour. */
void training_abandon(struct model_host *host);

void port_set_state(struct model_host *host, enum logical_link_state state);
uint64_t port_read(struct model_host *host, uint32_t offset);
void port_write(struct model_host *host, uint32_t offset, uint64_t value);
uint64_t lcb_read(struct model_host *host, uint32_t offset);
void lcb_write(struct model_host *host, uint32_t offset, uint64_t value);
