/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The performance management agent. Offsets are those of the structs in Linux's hfi1/mad.c. */
#include "mad/performance.h"
#include "request.h"

#define DATA 24
#define VL0_AND_VL15 0x8001

enum {
	PORT_STATUS = 0x40,
	CLEAR,
	DATA_COUNTERS,
	ERROR_COUNTERS,
	ERROR_INFO
};

static struct performance_agent agent;
static struct port_counters counters;
static struct port port;

/* Each counter holds its own number, plus 100 for the port or 1000 for each VL up to its own. */
static int start(void **state UNUSED)
{
	agent = (struct performance_agent){ 0 };
	port = new_port();
	counters.link_quality = 5;
	for (int counter = 0; counter < PORT_COUNTERS; counter++) {
		counters.port[counter] = 100 + counter;
		for (int vl = 0; vl < PORT_VLS; vl++)
			counters.vls[vl][counter] = 1000 * (vl + 1) + counter;
	}
	return 0;
}

static uint16_t ask(struct mad *mad)
{
	assert_int_equal(performance_agent_answer(&agent, &port, &counters, mad), MAD_ANSWERED);
	return get(mad, STATUS, 2);
}

static struct mad selecting(uint8_t method, uint16_t attribute, uint32_t mask)
{
	struct mad mad = request(4, method, attribute, ONE_PORT);

	put(&mad, DATA + 24, 8, 2);
	put(&mad, DATA + 32, 8, (uint64_t)mask << 32);
	return mad;
}

static struct mad port_status(void)
{
	struct mad mad = request(4, MAD_GET, PORT_STATUS, ONE_PORT);

	put(&mad, DATA + 4, 4, VL0_AND_VL15);
	assert_int_equal(ask(&mad), 0);
	return mad;
}

static void port_status_has_every_counter_in_its_place(void **state UNUSED)
{
	counters.port[PORT_UNCORRECTABLE_ERRORS] = 300;

	struct mad mad = port_status();
	assert_int_equal(mad.length, DATA + 216 + 2 * 112);
	assert_int_equal(get(&mad, DATA + 8, 8), 100 + PORT_XMIT_DATA);
	assert_int_equal(get(&mad, DATA + 176, 8), 100 + PORT_RCV_ERRORS);
	assert_int_equal(get(&mad, DATA + 204, 4), 100 + PORT_LINK_DOWNED);
	assert_int_equal(get(&mad, DATA + 208, 2), 0xff05);
	assert_int_equal(get(&mad, DATA + 216 + 32, 8), 1000 + PORT_XMIT_WAIT);
	assert_int_equal(get(&mad, DATA + 328 + 104, 8), 16000 + PORT_XMIT_DISCARDS);
}

static void data_and_errors_come_separately_too(void **state UNUSED)
{
	struct mad data = selecting(MAD_GET, DATA_COUNTERS, VL0_AND_VL15);
	struct mad errors = selecting(MAD_GET, ERROR_COUNTERS, VL0_AND_VL15);

	memset(&counters.port[PORT_RCV_CONSTRAINT_ERRORS], 0, 12 * sizeof(uint64_t));
	counters.port[PORT_LOCAL_LINK_INTEGRITY_ERRORS] = 3 << 9;
	counters.port[PORT_LINK_DOWNED] = 4;
	put(&data, DATA + 36, 4, 0x10);
	assert_int_equal(ask(&data), 0);
	assert_int_equal(data.length, DATA + 176 + 2 * 104);
	assert_int_equal(get(&data, DATA + 40, 8), 0x0100000000000005);
	assert_int_equal(get(&data, DATA + 72, 8), 100 + PORT_RCV_PKTS);
	assert_int_equal(get(&data, DATA + 168, 8), 3 + 4);

	assert_int_equal(ask(&errors), 0);
	assert_int_equal(errors.length, DATA + 136 + 2 * 8);
	assert_int_equal(get(&errors, DATA + 124, 4), 4);
	assert_int_equal(get(&errors, DATA + 144, 8), 16000 + PORT_XMIT_DISCARDS);
}

static void clearing_and_a_new_link_move_only_their_counters(void **state UNUSED)
{
	struct mad mad = selecting(MAD_SET, CLEAR, 1U << 31);

	assert_int_equal(ask(&mad), 0);
	performance_agent_note_link_up(&agent, &counters);
	counters.port[PORT_XMIT_DATA] += 7;
	mad = port_status();
	assert_int_equal(get(&mad, DATA + 8, 8), 7);
	assert_int_equal(get(&mad, DATA + 16, 8), 100 + PORT_RCV_DATA);
	assert_int_equal(get(&mad, DATA + 176, 8), 0);
	assert_int_equal(get(&mad, DATA + 216, 8), 0);
}

static void the_first_errors_are_shown_until_cleared(void **state UNUSED)
{
	struct mad mad = selecting(MAD_GET, ERROR_INFO, 0);

	port.errors = (struct port_errors){ .receive = 0x85,
					    .uncorrectable = 0x81,
					    .configuration = 0x82 };
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(get(&mad, DATA + 48, 1), 0x85);
	assert_int_equal(get(&mad, DATA + 104, 4), 0x81008200);
	mad = selecting(MAD_SET, ERROR_INFO, 1U << 31 | 1 << 25);
	assert_int_equal(ask(&mad), 0);
	assert_int_equal(port.errors.receive, 0x05);
	assert_int_equal(port.errors.uncorrectable, 0x81);
	assert_int_equal(port.errors.configuration, 0x02);
}

static void other_ports_and_vls_are_refused(void **state UNUSED)
{
	struct mad mads[] = { selecting(MAD_GET, DATA_COUNTERS, 0x100),
			      selecting(MAD_SET, CLEAR, UINT32_MAX),
			      selecting(MAD_SET, CLEAR, UINT32_MAX) };

	put(&mads[1], DATA + 24, 8, 4);
	mads[2].length = DATA + 33;
	for (size_t i = 0; i < ARRAY_SIZE(mads); i++)
		assert_int_equal(ask(&mads[i]), MAD_BAD_FIELD);
	assert_int_equal(agent.zero.port[PORT_XMIT_DATA], 0);

	mads[0] = selecting(MAD_SET, CLEAR, UINT32_MAX);
	mads[0].pkey = 0x8001;
	assert_int_equal(performance_agent_answer(&agent, &port, &counters, mads), MAD_WRONG_PKEY);
}

#define CASE(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(port_status_has_every_counter_in_its_place),
		CASE(data_and_errors_come_separately_too),
		CASE(clearing_and_a_new_link_move_only_their_counters),
		CASE(the_first_errors_are_shown_until_cleared),
		CASE(other_ports_and_vls_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
