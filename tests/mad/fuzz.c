/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Seeded, nearly valid requests: replies stay in bounds, and the port stays one that the chip can
 * be. */
#include "hfi1u/random.h"
#include "mad/performance.h"
#include "mad/subnet.h"
#include "request.h"

#define ROUNDS 200000

static const uint16_t attributes[] = { 0x01, 0x10, 0x11, 0x15, 0x16, 0x17, 0x18, 0x31,
				       0x32, 0x40, 0x41, 0x42, 0x43, 0x44, 0x80, 0x80,
				       0x82, 0x84, 0x85, 0x87, 0x8a, 0x8b, 0x8f, 0x90 };
static uint64_t seed = 1;

static uint32_t below(uint32_t limit)
{
	return random_below(&seed, limit);
}

static uint32_t some_modifier(void)
{
	const uint32_t modifiers[] = { 0, ONE_PORT, ONE_PORT | 0x200, below(6),
				       random_next(&seed) };

	return modifiers[below(ARRAY_SIZE(modifiers))];
}

static void add_segments(struct mad *mad, size_t offset)
{
	while (offset + 8 <= MAD_MAX_BYTES && below(6)) {
		uint32_t words = below(2) ? 32 : below(128);

		put(mad, offset, 2, attributes[below(ARRAY_SIZE(attributes))]);
		put(mad, offset + 2, 2, words);
		put(mad, offset + 4, 4, some_modifier());
		offset += 8 + 8 * words;
	}
}

static struct mad some_request(void)
{
	const uint8_t classes[] = { 0x01, 0x81, 0x04 };
	struct mad mad = request(classes[below(3)], MAD_GET + below(2),
				 attributes[below(ARRAY_SIZE(attributes))], some_modifier());
	bool is_directed = mad.bytes[1] == 0x81;

	if (is_directed)
		put(&mad, 32, 8, UINT64_MAX);
	if (mad.bytes[1] == 0x04)
		put(&mad, 48, 8, 2);
	if (get(&mad, 16, 2) == 0x80)
		add_segments(&mad, is_directed ? 176 : 32);
	for (uint32_t count = below(12); count; count--)
		put(&mad, below(below(2) ? 300 : MAD_MAX_BYTES), 1, below(256));

	mad.length = below(2) ? MAD_MAX_BYTES : 24 + below(MAD_MAX_BYTES - 24);
	memset(mad.bytes + mad.length, 0, MAD_MAX_BYTES - mad.length);
	return mad;
}

/* lib/chip/bringup indexes tables and fills register fields with these. */
static void check_port(const struct port *port)
{
	const struct port_config *config = &port->config;

	assert_in_range(port->state, PORT_INIT, PORT_ACTIVE);
	assert_in_range(config->lid, 0, 0xbfff);
	assert_in_range(config->lmc, 0, 15);
	assert_in_range(config->widths_enabled, 1, PORT_ALL_WIDTHS);
	assert_in_range(config->mtus[PORT_MANAGEMENT_VL], 2048, 10240);
	for (int i = 0; i < PORT_SCS; i++)
		assert_true(config->sl_to_sc[i] < PORT_SCS && config->sc_to_vlt[i] < PORT_VLS &&
			    config->sc_to_vlnt[i] < PORT_VLS);
}

static void no_request_does_harm(void **state UNUSED)
{
	static struct performance_agent performance;
	static const struct port_counters counters;
	struct port port = new_port();
	uint32_t accepted_sets = 0;

	port.identity.type = PORT_TYPE_QSFP;
	port.cable_is_known = true;
	for (int round = 0; round < ROUNDS; round++) {
		struct subnet_agent subnet = { 0 }; /* so that no stray M_Key shuts the rest out */
		struct mad mad = some_request();
		bool is_set = mad.header.method == MAD_SET;
		struct port before;

		memcpy(&before, &port, sizeof(port));
		enum mad_verdict verdict =
			mad.bytes[1] == 0x04
				? performance_agent_answer(&performance, &port, &counters, &mad)
				: subnet_agent_answer(&subnet, &port, &mad, 1);

		assert_in_range(mad.length, sizeof(mad.header), MAD_MAX_BYTES);
		assert_int_equal(mad.pkey, 0xffff);
		if (!is_set || verdict != MAD_ANSWERED)
			assert_memory_equal(&before, &port, sizeof(port));
		else
			accepted_sets += !(get(&mad, STATUS, 2) & 0x7fff);
		check_port(&port);
	}
	assert_true(accepted_sets > ROUNDS / 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_request_does_harm) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
