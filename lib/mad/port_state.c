/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rules are those of hfi1/mad.c:set_port_states, for a link that is up: no other can ask. */
#include "port_state.h"

#define STARTS_CONFIGURATION BIT(9) /* in the modifier */

#define FLAG_NEIGHBOR_NORMAL BIT(4)
#define FLAG_CONFIGURATION_STARTED BIT(5)
#define FLAG_BEACON BIT(6)

#define PHYSICAL_STATE BITS(7, 4)
#define LOGICAL_STATE BITS(3, 0)
#define NO_CHANGE 0

struct port_state_info {
	struct port_states states;
	__be16 send_width;
	__be16 receive_width;
};

/* By this flag a manager learns that the link has not bounced since it began to configure it. */
static void note_start_of_configuration(struct exchange *exchange)
{
	if (exchange->modifier & STARTS_CONFIGURATION && exchange->port->state == PORT_INIT)
		exchange->agent->configuration_started = true;
}

struct port_states port_states_get(struct exchange *exchange)
{
	const struct port *port = exchange->port;

	note_start_of_configuration(exchange);
	return (struct port_states){
		.flags = (port->link.neighbor_is_armed ? FLAG_NEIGHBOR_NORMAL : 0) |
			 (exchange->agent->configuration_started ? FLAG_CONFIGURATION_STARTED : 0) |
			 (port->config.beacon ? FLAG_BEACON : 0),
		.states = field_put(PHYSICAL_STATE, port->phys_state) | port->state,
	};
}

/* Some VL is open, and each has both an MTU and credits or neither (chip.c:data_vls_operational).
 */
static bool data_vls_work(const struct port_config *config)
{
	bool any = false;

	for (int vl = 0; vl < PORT_DATA_VLS; vl++) {
		bool has_credits = config->credits.dedicated[vl] || config->credits.shared[vl];

		if (has_credits != (config->mtus[vl] != 0))
			return false;
		any |= has_credits;
	}
	return any;
}

static bool may_enter(const struct exchange *exchange, uint8_t state)
{
	const struct port *port = exchange->port;

	if (state == PORT_ARMED)
		return port->state == PORT_INIT && exchange->agent->configuration_started &&
		       data_vls_work(&port->config);
	return state == PORT_ACTIVE && port->state == PORT_ARMED && port->link.neighbor_is_armed;
}

enum mad_status port_states_set(struct exchange *exchange, struct port_states wanted)
{
	struct port *port = exchange->port;
	uint8_t physical = field_get(PHYSICAL_STATE, wanted.states);
	uint8_t logical = field_get(LOGICAL_STATE, wanted.states);

	note_start_of_configuration(exchange);
	if (physical == PORT_PHYS_POLLING || physical == PORT_PHYS_DISABLED) {
		port->request =
			physical == PORT_PHYS_POLLING ? PORT_REQUEST_BOUNCE : PORT_REQUEST_DISABLE;
		return logical <= PORT_DOWN ? MAD_OK : MAD_BAD_FIELD;
	}
	if (physical != NO_CHANGE && physical != port->phys_state)
		return MAD_BAD_FIELD;
	if (logical == NO_CHANGE || logical == port->state ||
	    (logical == PORT_ARMED && port->state == PORT_ACTIVE))
		return MAD_OK;
	if (!may_enter(exchange, logical))
		return MAD_BAD_FIELD;
	port->state = logical;
	return MAD_OK;
}

static enum mad_status get_port_state(struct exchange *exchange)
{
	*(struct port_state_info *)exchange->data = (struct port_state_info){
		.states = port_states_get(exchange),
		.send_width = htobe16(exchange->port->link.send_width),
		.receive_width = htobe16(exchange->port->link.receive_width),
	};
	return MAD_OK;
}

static enum mad_status set_port_state(struct exchange *exchange)
{
	return port_states_set(exchange, ((struct port_state_info *)exchange->data)->states);
}

const struct attribute port_state_attribute = {
	.id = 0x87,
	.size = sizeof(struct port_state_info),
	.rule = MODIFIER_ONE_PORT,
	.get = get_port_state,
	.set = set_port_state,
};
