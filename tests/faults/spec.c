/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* SPECs as people type them, wrong ones, and random ones. */
#include "fault/spec.h"
#include "../support/fuzz.h"
#include "hfi1u/random.h"

#undef fail /* cmocka has its own */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define PERCENT (FAULT_CERTAIN / 100)
#define SPECS_PER_SEED 100000

static struct failure failure;

static struct fault_spec parse(const char *text)
{
	struct fault_spec spec;

	if (fault_spec_parse(&spec, text, strlen(text), &failure))
		fail_msg("%s: %s", text, failure.text);
	return spec;
}

static void every_word_sets_its_own_field(void **state UNUSED)
{
	struct fault_spec spec = parse(
		"drop=1%,dup=0.5%,reorder=0.02,corrupt=.1%,pio-halt=3%,sdma-halt=4%,lose-credit=5%,"
		"lose-head,delay=1.5us,flap=20ms,freeze=2s,late-recv=7ns,fail=3,status=RETRY_EXC_"
		"ERR,"
		"tid-shortage,qp=0x102,opcode=RC_ACKNOWLEDGE,nth=9,node=0,after=1s,for=3s,seed=7");
	const uint32_t chances[FAULT_KINDS] = {
		PERCENT,     PERCENT / 2, 2 * PERCENT, PERCENT / 10,
		3 * PERCENT, 4 * PERCENT, 5 * PERCENT, FAULT_CERTAIN
	};

	assert_memory_equal(spec.model.chances, chances, sizeof(chances));
	assert_int_equal(spec.model.delay, 1500);
	assert_int_equal(spec.model.qpn, 0x102);
	assert_int_equal(spec.model.opcode, 0x11 + 1);
	assert_int_equal(spec.model.nth, 9);
	assert_int_equal(spec.model.seed, 7);
	assert_int_equal(spec.driver.receive_delay, 7);
	assert_int_equal(spec.driver.failing_request, 3);
	assert_int_equal(spec.driver.status, 12);
	assert_int_equal(spec.driver.qpn, 0x102);
	assert_true(spec.driver.tid_shortage && spec.freeze && !spec.link_down);
	assert_int_equal(spec.flap_period, 20 * MILLISECOND);
	assert_int_equal(spec.freeze_period, 2 * SECOND);
	assert_int_equal(spec.node, 0);
	assert_int_equal(spec.after, SECOND);
	assert_int_equal(spec.duration, 3 * SECOND);
}

static void case_spaces_and_stray_commas_do_not_matter(void **state UNUSED)
{
	struct fault_spec spec = parse(" ,DROP = 1 %,, Late_Recv=1 MS, link=Down,\r\n");

	assert_int_equal(spec.model.chances[FAULT_DROP], PERCENT);
	assert_int_equal(spec.driver.receive_delay, MILLISECOND);
	assert_true(spec.link_down);
	assert_string_equal(parse(" None\n").text, "");
}

static void only_the_drivers_faults_suit_a_real_adapter(void **state UNUSED)
{
	struct fault_spec driver = parse("fail=1,late-recv=1ms,tid-shortage");
	struct fault_spec model = parse("fail=1,lose-head=1%");

	assert_false(fault_spec_needs_model(&driver));
	assert_true(fault_spec_needs_model(&model));
}

static void a_wrong_spec_names_the_wrong_word(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "drop=1%,dorp=1%", "'dorp'" },
		{ "drop=101%", "'drop=101%'" },
		{ "drop=1", "'drop=1'" },
		{ "drop=-1%", "'drop=-1%'" },
		{ "drop=0,5%", "'5%'" },
		{ "drop=0.0000000001%", "'drop=0.0" },
		{ "drop=", "'drop='" },
		{ "dup,dup", "'dup' is given twice" },
		{ "delay=5", "'delay=5'" },
		{ "delay=3601s", "'delay=3601s'" },
		{ "fail=0", "'fail=0'" },
		{ "fail=1,status=SUCCESS", "'status=SUCCESS'" },
		{ "drop,qp=0x1000000", "'qp=0x1000000'" },
		{ "drop,opcode=SEND", "'opcode=SEND'" },
		{ "drop,seed=99999999999999999999", "'seed=9" },
		{ "link", "'link'" },
		{ "link=down,node=16", "'node=16'" },
		{ "link=down,flap=1s", "'link' and 'flap'" },
		{ "delay=1ms,qp=2", "'qp' has nothing to apply to" },
		{ "seed=7", "'seed' has nothing to apply to" },
		{ "drop\033", "control character" },
	};
	struct fault_spec spec;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!fault_spec_parse(&spec, cases[i][0], strlen(cases[i][0]), &failure) ||
		    !strstr(failure.text, cases[i][1]))
			fail_msg("%s: expected %s, not: %s", cases[i][0], cases[i][1],
				 failure.text);
}

static size_t random_spec(uint64_t *random, char *text, size_t room)
{
	static const char *const names[] = { "drop",   "dup",          "lose_head", "delay",
					     "link",   "flap",         "freeze",    "fail",
					     "status", "tid-shortage", "qp",        "opcode",
					     "nth",    "for",          "seed" };
	static const char *const values[] = {
		"",
		"=1%",
		"=.5",
		"=0x11",
		"=7",
		"=1.ms",
		"=2µs",
		"=down",
		"=ibv_wc_",
		"=",
		"=4294967296",
		"=3600.0s",
		"=99999999999999999.9%",
	};
	size_t length = 0;

	for (uint32_t items = 1 << random_below(random, 7); items && length < room / 2; items--)
		length += sprintf(text + length, "%s%s,",
				  names[random_below(random, ARRAY_SIZE(names))],
				  values[random_below(random, ARRAY_SIZE(values))]);
	while (!random_below(random, 4))
		text[random_below(random, length)] = (char)random_next(random);
	return length;
}

/* What is accepted must be accepted again, as reported, with the same meaning. */
static void check_random_specs(uint64_t random)
{
	uint32_t accepted = 0;

	for (int i = 0; i < SPECS_PER_SEED; i++) {
		char text[4 * FAULT_SPEC_MAX];
		struct fault_spec spec, again;

		if (fault_spec_parse(&spec, text, random_spec(&random, text, sizeof(text)),
				     &failure)) {
			assert_non_null(strstr(failure.text, "; "));
			assert_null(strpbrk(failure.text, "\n\033"));
			continue;
		}
		accepted++;
		again = parse(spec.text);
		assert_string_equal(again.text, spec.text);
		assert_int_equal(again.model.seed, spec.model.seed);
		assert_memory_equal(again.model.chances, spec.model.chances,
				    sizeof(spec.model.chances));
		for (int kind = 0; kind < FAULT_KINDS; kind++)
			assert_true(spec.model.chances[kind] <= FAULT_CERTAIN);
	}
	assert_true(accepted > SPECS_PER_SEED / 100);
}

static void random_specs_are_refused_in_a_line_or_replay(void **state UNUSED)
{
	fuzz_seeds(2, check_random_specs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_word_sets_its_own_field),
		cmocka_unit_test(case_spaces_and_stray_commas_do_not_matter),
		cmocka_unit_test(only_the_drivers_faults_suit_a_real_adapter),
		cmocka_unit_test(a_wrong_spec_names_the_wrong_word),
		cmocka_unit_test(random_specs_are_refused_in_a_line_or_replay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
