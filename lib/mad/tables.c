/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The port's tables: P_Keys, the SL, SC and VL maps, credits and arbitration. */
#include "attribute.h"

#include <string.h>

#define PKEY_BLOCK_ENTRIES 32
#define PKEY_FIRST_BLOCK BITS(10, 0)

#define MAP_ENTRY BITS(4, 0)
#define MAP_WHILE_ACTIVE BIT(12)

#define WIRE_VLS 32

#define ARBITRATION_SECTION BITS(23, 16)
#define ARBITRATION_BYTES 256

enum arbitration_section {
	SECTION_LOW,
	SECTION_HIGH,
	SECTION_PREEMPT,
	SECTION_PREEMPT_MATRIX,
};

struct buffer_control {
	__be16 reserved;
	__be16 overall_shared;
	struct {
		__be16 dedicated;
		__be16 shared;
	} vls[WIRE_VLS];
};

static enum mad_status get_pkeys(struct exchange *exchange)
{
	__be16 *pkeys = exchange->data;

	if (exchange->modifier & PKEY_FIRST_BLOCK)
		return MAD_BAD_FIELD;
	for (int i = 0; i < PORT_PKEYS; i++)
		pkeys[i] = htobe16(exchange->port->config.pkeys[i]);
	return MAD_OK;
}

/* A table without the management key would shut the manager out for good. */
static enum mad_status set_pkeys(struct exchange *exchange)
{
	const __be16 *pkeys = exchange->data;
	bool is_manageable = false;

	for (int i = 0; i < PORT_PKEYS; i++) {
		exchange->port->config.pkeys[i] = be16toh(pkeys[i]);
		is_manageable |= be16toh(pkeys[i]) == PKEY_LIMITED_MANAGEMENT;
	}
	return is_manageable && !(exchange->modifier & PKEY_FIRST_BLOCK) ? MAD_OK : MAD_BAD_FIELD;
}

const struct attribute pkey_attribute = {
	.id = 0x16,
	.size = PKEY_BLOCK_ENTRIES * sizeof(__be16),
	.rule = MODIFIER_ONE_PORT,
	.get = get_pkeys,
	.set = set_pkeys,
};

static enum mad_status get_map(struct exchange *exchange, const uint8_t *map)
{
	memcpy(exchange->data, map, PORT_SCS);
	return MAD_OK;
}

static enum mad_status set_map(struct exchange *exchange, uint8_t *map)
{
	const uint8_t *entries = exchange->data;

	for (int i = 0; i < PORT_SCS; i++)
		map[i] = field_get(MAP_ENTRY, entries[i]);
	return MAD_OK;
}

/* Packets in flight hold credits of their VL, so these maps change only before data flows. */
static enum mad_status set_vl_map(struct exchange *exchange, uint8_t *map)
{
	if (exchange->port->state >= PORT_ARMED || exchange->modifier & MAP_WHILE_ACTIVE)
		return MAD_BAD_FIELD;
	set_map(exchange, map);
	for (int sc = 0; sc < PORT_SCS; sc++)
		if (map[sc] >= PORT_VLS)
			return MAD_BAD_FIELD;
	return MAD_OK;
}

#define MAP_ATTRIBUTE(name, attribute_id, modifier_rule, setter)       \
	static enum mad_status get_##name(struct exchange *exchange)   \
	{                                                              \
		return get_map(exchange, exchange->port->config.name); \
	}                                                              \
	static enum mad_status set_##name(struct exchange *exchange)   \
	{                                                              \
		return setter(exchange, exchange->port->config.name);  \
	}                                                              \
	const struct attribute name##_attribute = {                    \
		.id = (attribute_id),                                  \
		.size = PORT_SCS,                                      \
		.rule = (modifier_rule),                               \
		.get = get_##name,                                     \
		.set = set_##name,                                     \
	}

MAP_ATTRIBUTE(sl_to_sc, 0x17, MODIFIER_ZERO, set_map);
MAP_ATTRIBUTE(sc_to_sl, 0x82, MODIFIER_ZERO, set_map);
MAP_ATTRIBUTE(sc_to_vlt, 0x84, MODIFIER_ONE_PORT, set_vl_map);
MAP_ATTRIBUTE(sc_to_vlnt, 0x85, MODIFIER_ONE_PORT, set_vl_map);

static enum mad_status get_buffer_control(struct exchange *exchange)
{
	const struct port_credits *credits = &exchange->port->config.credits;
	struct buffer_control *table = exchange->data;

	table->overall_shared = htobe16(credits->overall_shared);
	for (int vl = 0; vl < PORT_VLS; vl++) {
		table->vls[vl].dedicated = htobe16(credits->dedicated[vl]);
		table->vls[vl].shared = htobe16(credits->shared[vl]);
	}
	return MAD_OK;
}

static enum mad_status set_buffer_control(struct exchange *exchange)
{
	struct port_credits *credits = &exchange->port->config.credits;
	const struct buffer_control *table = exchange->data;
	uint32_t total = credits->overall_shared = be16toh(table->overall_shared);

	for (int vl = 0; vl < PORT_VLS; vl++) {
		if (!port_has_vl(vl))
			continue;
		credits->dedicated[vl] = be16toh(table->vls[vl].dedicated);
		credits->shared[vl] = be16toh(table->vls[vl].shared);
		total += credits->dedicated[vl];
	}
	/* The width of the register that holds the total. */
	return total <= UINT16_MAX ? MAD_OK : MAD_BAD_FIELD;
}

const struct attribute buffer_control_attribute = {
	.id = 0x8a,
	.size = sizeof(struct buffer_control),
	.rule = MODIFIER_ONE_PORT,
	.get = get_buffer_control,
	.set = set_buffer_control,
};

#define ARBITRATION_LIST_BYTES (PORT_ARBITRATION_ENTRIES * sizeof(struct arbitration_entry))
static_assert(sizeof(struct arbitration_entry) == 2, "as on the wire");

/* NULL for the sections about pre-emption, which an adapter does not do. */
static struct arbitration_entry *arbitration_list(const struct exchange *exchange)
{
	struct port_arbitration *arbitration = &exchange->port->config.arbitration;
	uint8_t section = field_get(ARBITRATION_SECTION, exchange->modifier);

	if (section > SECTION_HIGH)
		return NULL;
	return section == SECTION_LOW ? arbitration->low : arbitration->high;
}

static enum mad_status get_arbitration(struct exchange *exchange)
{
	const struct arbitration_entry *list = arbitration_list(exchange);

	if (list)
		memcpy(exchange->data, list, ARBITRATION_LIST_BYTES);
	return field_get(ARBITRATION_SECTION, exchange->modifier) <= SECTION_PREEMPT_MATRIX
		       ? MAD_OK
		       : MAD_BAD_FIELD;
}

static enum mad_status set_arbitration(struct exchange *exchange)
{
	struct arbitration_entry *list = arbitration_list(exchange);

	if (!list)
		return MAD_BAD_ATTRIBUTE;
	memcpy(list, exchange->data, ARBITRATION_LIST_BYTES);
	return MAD_OK;
}

const struct attribute arbitration_attribute = {
	.id = 0x18,
	.size = ARBITRATION_BYTES,
	.set_size = ARBITRATION_LIST_BYTES,
	.rule = MODIFIER_ONE_PORT,
	.get = get_arbitration,
	.set = set_arbitration,
};
