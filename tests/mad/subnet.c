/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The subnet management agent. Offsets are from Linux's include/rdma/opa_smi.h and opa_port_info.h.
 */
#include "mad/subnet.h"
#include "hfi1u/clock.h"
#include "request.h"

#define MKEY 24
#define DATA 32
#define DIRECTED_DATA 176
#define STARTING 0x200

enum {
	NODE_INFO = 0x11,
	PORT_INFO = 0x15,
	PKEYS = 0x16,
	ARBITRATION = 0x18,
	CABLE = 0x32
};
enum {
	AGGREGATE = 0x80,
	SC_TO_VLT = 0x84,
	PORT_STATE = 0x87,
	CREDITS = 0x8a
};
enum {
	LID = DATA,
	STATES = DATA + 19,
	PROTECTION = DATA + 22,
	VIOLATIONS = DATA + 30
};
enum {
	REREGISTER = DATA + 47,
	LEASE = DATA + 98,
	SM_LID = DATA + 108,
	NEW_MKEY = DATA + 112
};
enum {
	MTUS = DATA + 128
};

static struct subnet_agent agent;
static struct port port;
static uint64_t now;

static int start(void **state UNUSED)
{
	agent = (struct subnet_agent){ 0 };
	port = new_port();
	now = SECOND;
	return 0;
}

static enum mad_verdict offer(struct mad *mad)
{
	return subnet_agent_answer(&agent, &port, mad, now);
}

static uint16_t ask(struct mad *mad)
{
	assert_int_equal(offer(mad), MAD_ANSWERED);
	assert_int_equal(mad->bytes[3], 0x81);
	return get(mad, STATUS, 2);
}

/* What a manager does: reads PortInfo, and makes a Set of it that changes no state. */
static struct mad port_info_to_set(void)
{
	struct mad mad = request(1, MAD_GET, PORT_INFO, ONE_PORT);

	put(&mad, MKEY, 8, agent.mkey);
	assert_int_equal(ask(&mad), 0);
	mad.header.method = MAD_SET;
	put(&mad, STATES, 1, 0);
	put(&mad, LID, 4, 9);
	put(&mad, SM_LID, 4, 1);
	return mad;
}

static uint16_t set_states(uint8_t states, uint32_t flags)
{
	struct mad mad = request(1, MAD_SET, PORT_STATE, ONE_PORT | flags);

	put(&mad, DATA, 8, (uint64_t)states << 32);
	return ask(&mad);
}

static void give_credits_to_vl0(void)
{
	struct mad mad = request(1, MAD_SET, CREDITS, ONE_PORT);

	put(&mad, DATA + 4, 2, 100);
	put(&mad, DATA + 130, 2, 0);
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(port.config.credits.dedicated[0], 100);
}

static struct mad directed(uint8_t pointer, uint8_t count)
{
	struct mad mad = request(0x81, MAD_GET, NODE_INFO, 0);

	put(&mad, 6, 1, pointer);
	put(&mad, 7, 1, count);
	put(&mad, 32, 8, UINT64_MAX);
	mad.length = DIRECTED_DATA;
	return mad;
}

static void a_directed_route_is_turned_round(void **state UNUSED)
{
	struct mad mad = directed(3, 3);

	assert_int_equal(ask(&mad), 0x8000);
	assert_int_equal(get(&mad, 6, 2), 0x0303);
	assert_int_equal(get(&mad, 104 + 3, 1), 1);
	assert_int_equal(get(&mad, DIRECTED_DATA + 24, 8), port.identity.guid);
	assert_int_equal(get(&mad, DIRECTED_DATA + 40, 4), 0x01001175);
}

static void a_route_that_does_not_end_here_is_dropped(void **state UNUSED)
{
	struct mad mads[] = { directed(1, 2), directed(64, 64), directed(1, 1), directed(1, 1) };

	put(&mads[2], 36, 4, 5);
	mads[3].length = 100;
	for (size_t i = 0; i < ARRAY_SIZE(mads); i++)
		assert_int_equal(offer(&mads[i]), MAD_MALFORMED);
}

static void port_info_sets_the_address(void **state UNUSED)
{
	struct mad mad = port_info_to_set();

	assert_int_equal(get(&mad, DATA + 208, 8), port.link.neighbor_guid);
	assert_int_equal(get(&mad, MTUS, 8), 0x5000000000000004);
	put(&mad, REREGISTER, 1, 0x80 | 17);
	put(&mad, MTUS, 1, 0x73);
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(port.config.lid, 9);
	assert_int_equal(port.config.sm_lid, 1);
	assert_int_equal(port.config.mtus[0], 10240);
	assert_int_equal(port.config.mtus[1], 1024);
	assert_int_equal(port.config.reregistrations, 1);
	assert_int_equal(get(&mad, REREGISTER, 1), 0x80 | 17);
	mad = port_info_to_set();
	assert_int_equal(get(&mad, REREGISTER, 1), 17);
}

static void a_refused_set_changes_nothing(void **state UNUSED)
{
	static const struct {
		size_t offset, bytes;
		uint64_t value;
	} spoilers[] = {
		{ LID, 4, 0xc000 },  { LID, 4, 0x10009 }, { SM_LID, 4, 0xffff },  { MTUS, 1, 0x80 },
		{ DATA + 25, 1, 9 }, { DATA + 50, 2, 1 }, { DATA + 56, 2, 0x10 }, { STATES, 1, 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spoilers); i++) {
		struct mad mad = port_info_to_set();

		put(&mad, NEW_MKEY, 8, 77);
		put(&mad, spoilers[i].offset, spoilers[i].bytes, spoilers[i].value);
		assert_int_equal(ask(&mad), MAD_BAD_FIELD);
		assert_int_equal(get(&mad, LID, 4), 0);
		assert_int_equal(port.config.lid + agent.mkey, 0);
	}

	struct mad cut = port_info_to_set();
	cut.length = DATA + 241;
	assert_int_equal(ask(&cut), MAD_BAD_FIELD);
}

static void the_port_is_armed_and_activated_only_when_ready(void **state UNUSED)
{
	assert_int_equal(set_states(PORT_ARMED, STARTING), MAD_BAD_FIELD); /* no credits */
	give_credits_to_vl0();
	port.link_ups++;
	assert_int_equal(set_states(PORT_ARMED, 0), MAD_BAD_FIELD); /* a new link */
	assert_int_equal(set_states(PORT_ACTIVE, STARTING), MAD_BAD_FIELD);
	assert_int_equal(set_states(PORT_ARMED, STARTING), 0);
	assert_int_equal(set_states(PORT_ACTIVE, 0),
			 MAD_BAD_FIELD); /* the neighbour is not armed */
	port.link.neighbor_is_armed = true;
	assert_int_equal(set_states(PORT_ACTIVE, 0), 0);
	assert_int_equal(set_states(PORT_ARMED, 0), 0);
	assert_int_equal(set_states(PORT_INIT, 0), MAD_BAD_FIELD);
	assert_int_equal(port.state, PORT_ACTIVE);
}

static void the_link_can_be_bounced_or_disabled(void **state UNUSED)
{
	assert_int_equal(set_states(0x24, 0), MAD_BAD_FIELD);
	assert_int_equal(set_states(0x90, 0), MAD_BAD_FIELD);
	assert_int_equal(port.request, PORT_REQUEST_NONE);
	assert_int_equal(set_states(0x20, 0), 0);
	assert_int_equal(port.request, PORT_REQUEST_BOUNCE);
	assert_int_equal(set_states(0x30, 0), 0);
	assert_int_equal(port.request, PORT_REQUEST_DISABLE);
}

static void protect(uint8_t level)
{
	struct mad mad = port_info_to_set();

	put(&mad, NEW_MKEY, 8, 77);
	put(&mad, PROTECTION, 1, level << 6);
	put(&mad, LEASE, 2, 10);
	assert_int_equal(ask(&mad), 0);
}

static void the_mkey_is_hidden_and_enforced_until_its_lease_ends(void **state UNUSED)
{
	const struct mad keyless = request(1, MAD_GET, PORT_INFO, ONE_PORT);
	struct mad mad = keyless;

	protect(1);
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(get(&mad, NEW_MKEY, 8), 0);
	mad.header.method = MAD_SET;
	assert_int_equal(offer(&mad), MAD_WRONG_MKEY);

	protect(2);
	for (int seconds = 0; seconds < 10; seconds++, now += SECOND) {
		mad = keyless;
		assert_int_equal(offer(&mad), MAD_WRONG_MKEY);
	}
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(get(&mad, NEW_MKEY, 8), 77);
	assert_int_equal(get(&mad, VIOLATIONS, 2), 11);
}

static void only_managers_are_answered(void **state UNUSED)
{
	struct mad mad = request(1, MAD_GET, NODE_INFO, 0);

	mad.pkey = 0x7fff;
	assert_int_equal(offer(&mad), MAD_WRONG_PKEY);
	mad = request(1, 0x81, NODE_INFO, 0);
	assert_int_equal(offer(&mad), MAD_NOT_A_REQUEST);
}

static void what_is_unknown_gets_its_status(void **state UNUSED)
{
	struct mad mads[] = { request(1, MAD_GET, NODE_INFO, 0), request(1, 0x33, NODE_INFO, 0),
			      request(1, MAD_GET, 0x7777, 0), request(1, MAD_SET, NODE_INFO, 0),
			      request(1, MAD_GET, PORT_INFO, 0) };
	const uint16_t statuses[] = { 0x04, 0x08, 0x0c, 0x0c, 0x1c };

	mads[0].header.class_version = 1;
	for (size_t i = 0; i < ARRAY_SIZE(mads); i++)
		assert_int_equal(ask(&mads[i]), statuses[i]);
}

static void the_pkey_table_must_keep_the_management_key(void **state UNUSED)
{
	struct mad mad = request(1, MAD_SET, PKEYS, ONE_PORT);

	put(&mad, DATA + 30, 2, 0x8005);
	put(&mad, DATA + 62, 2, 0);

	struct mad manageable = mad;
	put(&manageable, DATA, 2, 0x7fff);
	assert_int_equal(ask(&mad), MAD_BAD_FIELD);
	assert_int_equal(port.config.pkeys[15], 0);
	assert_int_equal(ask(&manageable), 0);
	assert_int_equal(port.config.pkeys[15], 0x8005);
}

static void an_aggregate_stops_at_the_segment_that_fails(void **state UNUSED)
{
	struct mad mad = request(1, MAD_SET, AGGREGATE, 3);
	const size_t second = DATA + 8 + 256, third = second + 8 + 32;

	port.state = PORT_ACTIVE;
	put(&mad, DATA, 8, (uint64_t)ARBITRATION << 48 | 32ULL << 32 | ONE_PORT | 1 << 16);
	put(&mad, DATA + 8, 2, 0x0207);
	put(&mad, second, 8, (uint64_t)SC_TO_VLT << 48 | 4ULL << 32 | ONE_PORT);
	put(&mad, second + 8, 1, 3);
	put(&mad, third, 8, (uint64_t)PORT_STATE << 48 | 1ULL << 32 | ONE_PORT);
	put(&mad, third + 8, 8, 0x20ULL << 32);
	assert_int_equal(ask(&mad), MAD_BAD_FIELD);
	assert_int_equal(port.config.arbitration.high[0].weight, 7);
	assert_int_equal(get(&mad, DATA + 2, 2), 32);
	assert_int_equal(get(&mad, second + 2, 2), 0x8004);
	assert_int_equal(port.config.sc_to_vlt[0], 0);
	assert_int_equal(port.request, PORT_REQUEST_NONE);
}

static void cable_memory_is_read_within_a_page(void **state UNUSED)
{
	struct mad mad = request(1, MAD_GET, CABLE, 190 << 19 | 7 << 13);

	port.identity.type = PORT_TYPE_QSFP;
	port.cable_is_known = true;
	port.cable[197] = 0x5a;
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(get(&mad, DATA, 8), 0x5a);
	mad = request(1, MAD_GET, CABLE, 250 << 19 | 7 << 13);
	assert_int_equal(ask(&mad), MAD_BAD_FIELD);
}

#define CASE(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_directed_route_is_turned_round),
		CASE(a_route_that_does_not_end_here_is_dropped),
		CASE(port_info_sets_the_address),
		CASE(a_refused_set_changes_nothing),
		CASE(the_port_is_armed_and_activated_only_when_ready),
		CASE(the_link_can_be_bounced_or_disabled),
		CASE(the_mkey_is_hidden_and_enforced_until_its_lease_ends),
		CASE(only_managers_are_answered),
		CASE(what_is_unknown_gets_its_status),
		CASE(the_pkey_table_must_keep_the_management_key),
		CASE(an_aggregate_stops_at_the_segment_that_fails),
		CASE(cable_memory_is_read_within_a_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
