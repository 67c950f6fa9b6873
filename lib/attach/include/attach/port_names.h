/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A port's states, spelled as sysfs spells them. */
#pragma once

#include "chip/port.h"

static inline const char *port_state_name(uint32_t state)
{
	switch (state) {
	case PORT_INIT:
		return "INIT";
	case PORT_ARMED:
		return "ARMED";
	case PORT_ACTIVE:
		return "ACTIVE";
	default:
		return "DOWN";
	}
}

static inline const char *port_phys_state_name(uint32_t state)
{
	switch (state) {
	case PORT_PHYS_POLLING:
		return "Polling";
	case PORT_PHYS_DISABLED:
		return "Disabled";
	case PORT_PHYS_TRAINING:
		return "PortConfigurationTraining";
	case PORT_PHYS_LINK_UP:
		return "LinkUp";
	default:
		return "Offline";
	}
}
