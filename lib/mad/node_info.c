/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The attributes that say which adapter this is: its name, identity, cable and beacon. */
#include "attribute.h"

#include <string.h>

#define NODE_TYPE_ADAPTER 1
#define GUID_VENDOR BITS(63, 40)
#define PORT_AND_VENDOR_PORT BITS(31, 24)

#define CABLE_ADDRESS BITS(30, 19)
#define CABLE_LAST_BYTE BITS(18, 13) /* counted from the address */
#define CABLE_PAGE_BYTES 128

#define LED_ON BIT(31)

struct PACKED node_info {
	uint8_t base_version;
	uint8_t class_version;
	uint8_t node_type;
	uint8_t ports;
	__be32 reserved;
	__be64 system_image_guid;
	__be64 node_guid;
	__be64 port_guid;
	__be16 pkeys;
	__be16 device_id;
	__be32 revision;
	__be32 port_and_vendor;
};
static_assert(sizeof(struct node_info) == 44, "as on the wire");

static enum mad_status get_description(struct exchange *exchange)
{
	memcpy(exchange->data, exchange->agent->description, SUBNET_DESCRIPTION_BYTES);
	return MAD_OK;
}

const struct attribute node_description_attribute = {
	.id = 0x10,
	.size = SUBNET_DESCRIPTION_BYTES,
	.get = get_description,
};

static enum mad_status get_node_info(struct exchange *exchange)
{
	const struct port_identity *identity = &exchange->port->identity;

	*(struct node_info *)exchange->data = (struct node_info){
		.base_version = MAD_OPA_VERSION,
		.class_version = MAD_OPA_VERSION,
		.node_type = NODE_TYPE_ADAPTER,
		.ports = 1,
		.system_image_guid = htobe64(identity->guid),
		.node_guid = htobe64(identity->guid),
		.port_guid = htobe64(identity->guid),
		.pkeys = htobe16(PORT_PKEYS),
		.device_id = htobe16(identity->device_id),
		.revision = htobe32(identity->revision),
		.port_and_vendor = htobe32(field_put(PORT_AND_VENDOR_PORT, MAD_PORT_NUMBER) |
					   field_get(GUID_VENDOR, identity->guid)),
	};
	return MAD_OK;
}

const struct attribute node_info_attribute = {
	.id = 0x11,
	.size = sizeof(struct node_info),
	.get = get_node_info,
};

/* Addresses beyond the module's memory are valid, and read as zero. */
static enum mad_status get_cable(struct exchange *exchange)
{
	const struct port *port = exchange->port;
	uint32_t address = field_get(CABLE_ADDRESS, exchange->modifier);
	uint32_t length = field_get(CABLE_LAST_BYTE, exchange->modifier) + 1;

	if (port->identity.type != PORT_TYPE_QSFP || length > exchange->room ||
	    address % CABLE_PAGE_BYTES + length > CABLE_PAGE_BYTES)
		return MAD_BAD_FIELD;
	if (!port->cable_is_known)
		return MAD_BAD_ATTRIBUTE;
	if (address < PORT_CABLE_BYTES)
		memcpy(exchange->data, port->cable + address, length);
	exchange->length = length;
	return MAD_OK;
}

const struct attribute cable_attribute = {
	.id = 0x32,
	.rule = MODIFIER_ANY,
	.get = get_cable,
};

static enum mad_status get_led(struct exchange *exchange)
{
	*(__be32 *)exchange->data = htobe32(exchange->port->config.beacon ? LED_ON : 0);
	return MAD_OK;
}

static enum mad_status set_led(struct exchange *exchange)
{
	exchange->port->config.beacon = be32toh(*(__be32 *)exchange->data) & LED_ON;
	return MAD_OK;
}

const struct attribute led_attribute = {
	.id = 0x31,
	.size = 8,
	.rule = MODIFIER_ONE_PORT,
	.get = get_led,
	.set = set_led,
};
