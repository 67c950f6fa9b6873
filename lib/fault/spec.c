/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fault/spec.h"

#include "control/directory.h"
#include "hfi1u/clock.h"
#include "hfi1u/random.h"
#include "trace/verbs_names.h"
#include "wire/opcode.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TIME (3600 * SECOND)
#define MAX_DIGITS 18
#define DIGITS "0123456789"

enum word_id {
	/* The first are the chances, numbered as enum model_fault. */
	WORD_DELAY = FAULT_KINDS,
	WORD_LINK,
	WORD_FLAP,
	WORD_FREEZE,
	WORD_LATE_RECEIVE,
	WORD_FAIL,
	WORD_TID_SHORTAGE,
	/* The rest only qualify those. */
	WORD_STATUS,
	WORD_QP,
	WORD_OPCODE,
	WORD_NTH,
	WORD_NODE,
	WORD_AFTER,
	WORD_FOR,
	WORD_SEED,
	WORD_COUNT
};

#define PACKET_FAULTS BITS(FAULT_CORRUPT, FAULT_DROP)
#define CHANCES BITS(FAULT_KINDS - 1, 0)
#define ALL_FAULTS BITS(WORD_TID_SHORTAGE, 0)

#define A_CHANCE "a chance, such as 1% or 0.01"
#define A_TIME "a time of up to an hour, such as 50us, 10ms or 2s"
#define A_COUNT "a number from 1"

static const struct word {
	const char *name;
	const char *takes;
	uint32_t needs; /* one of these words, a bit for each */
} words[WORD_COUNT] = {
	[FAULT_DROP] = { "drop", A_CHANCE, 0 },
	[FAULT_DUPLICATE] = { "dup", A_CHANCE, 0 },
	[FAULT_REORDER] = { "reorder", A_CHANCE, 0 },
	[FAULT_CORRUPT] = { "corrupt", A_CHANCE, 0 },
	[FAULT_PIO_HALT] = { "pio-halt", A_CHANCE, 0 },
	[FAULT_SDMA_HALT] = { "sdma-halt", A_CHANCE, 0 },
	[FAULT_CREDIT_LOST] = { "lose-credit", A_CHANCE, 0 },
	[FAULT_HEAD_LOST] = { "lose-head", A_CHANCE, 0 },
	[WORD_DELAY] = { "delay", A_TIME, 0 },
	[WORD_LINK] = { "link", "down or up", 0 },
	[WORD_FLAP] = { "flap", A_TIME, 0 },
	[WORD_FREEZE] = { "freeze", "no value, or " A_TIME, 0 },
	[WORD_LATE_RECEIVE] = { "late-recv", A_TIME, 0 },
	[WORD_FAIL] = { "fail", A_COUNT, 0 },
	[WORD_TID_SHORTAGE] = { "tid-shortage", "no value", 0 },
	[WORD_STATUS] = { "status", "an error status, such as RETRY_EXC_ERR or 12",
			  BIT(WORD_FAIL) },
	[WORD_QP] = { "qp", "a QP number, such as 0x102",
		      PACKET_FAULTS | BIT(WORD_LATE_RECEIVE) | BIT(WORD_FAIL) },
	[WORD_OPCODE] = { "opcode", "an opcode, such as RC_ACKNOWLEDGE or 0x11", PACKET_FAULTS },
	[WORD_NTH] = { "nth", A_COUNT, CHANCES },
	[WORD_NODE] = { "node", "a number from 0 to 15",
			BIT(WORD_LINK) | BIT(WORD_FLAP) | BIT(WORD_FREEZE) },
	[WORD_AFTER] = { "after", A_TIME, ALL_FAULTS },
	[WORD_FOR] = { "for", A_TIME, ALL_FAULTS },
	[WORD_SEED] = { "seed", "a number", ALL_FAULTS },
};

struct unit {
	const char *name;
	uint64_t size;
};

/* Case does not matter, and neither does writing '_' for '-'. */
static bool same_name(const char *one, const char *other)
{
	for (; *one && *other; one++, other++)
		if (tolower((unsigned char)*one) != tolower((unsigned char)*other) &&
		    !(strchr("-_", *one) && strchr("-_", *other)))
			return false;
	return *one == *other;
}

/* A decimal with one of @units. Not strtod(), whose decimal point follows the locale. */
static bool parse_amount(const char *text, const struct unit *units, uint64_t most,
			 uint64_t *amount)
{
	size_t whole = strspn(text, DIGITS);
	size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
	const char *unit = text + whole + (text[whole] == '.') + fraction;
	unsigned __int128 number = 0;

	while (units->name && !same_name(unit, units->name))
		units++;
	if (!units->name || !(whole + fraction) || whole + fraction > MAX_DIGITS)
		return false;
	for (; text < unit; text++)
		if (*text != '.')
			number = number * 10 + (*text - '0');
	bool is_zero = !number;

	for (number *= units->size; fraction; fraction--)
		number /= 10;
	*amount = number;
	return number <= most && (number || is_zero);
}

/* A bare "1" is refused, as it could mean 1% or always. */
static bool parse_chance(const char *text, uint32_t *chance)
{
	static const struct unit units[] = { { "%", FAULT_CERTAIN / 100 },
					     { "", FAULT_CERTAIN },
					     { 0 } };
	uint64_t amount = FAULT_CERTAIN;

	if (text && (!parse_amount(text, units, FAULT_CERTAIN, &amount) ||
		     (amount == FAULT_CERTAIN && !strchr(text, '%'))))
		return false;
	*chance = amount;
	return true;
}

static bool parse_time(const char *text, uint64_t *time)
{
	static const struct unit units[] = { { "ns", 1 },           { "us", MICROSECOND },
					     { "µs", MICROSECOND }, { "ms", MILLISECOND },
					     { "s", SECOND },       { 0 } };

	return text && parse_amount(text, units, LONGEST_TIME, time) && *time;
}

static bool parse_wide(const char *text, uint64_t *number)
{
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return !*end && !errno;
}

static bool parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *number)
{
	uint64_t wide;

	if (!parse_wide(text, &wide) || wide < least || wide > most)
		return false;
	*number = wide;
	return true;
}

static bool parse_opcode(const char *text, uint32_t *opcode)
{
	for (*opcode = 0; text && *opcode <= UINT8_MAX; ++*opcode)
		if (opcode_name(*opcode) && same_name(text, opcode_name(*opcode)))
			return true;
	return parse_number(text, 0, UINT8_MAX, opcode);
}

static bool parse_status(const char *text, uint32_t *status)
{
	static const char *const names[] = { WC_STATUS_NAMES };
	static const char prefix[] = "IBV_WC_";

	if (text && strncasecmp(text, prefix, strlen(prefix)) == 0)
		text += strlen(prefix);
	for (*status = 1; text && *status < ARRAY_SIZE(names); ++*status)
		if (names[*status] && same_name(text, names[*status]))
			return true;
	return parse_number(text, 1, IBV_WC_GENERAL_ERR, status);
}

/* @value is NULL for a bare word. */
static bool parse_value(struct fault_spec *spec, uint32_t id, const char *value)
{
	switch (id) {
	case WORD_DELAY:
		return parse_time(value, &spec->model.delay);
	case WORD_LINK:
		spec->link_down = value && same_name(value, "down");
		return spec->link_down || (value && same_name(value, "up"));
	case WORD_FLAP:
		return parse_time(value, &spec->flap_period);
	case WORD_FREEZE:
		spec->freeze = true;
		return !value || parse_time(value, &spec->freeze_period);
	case WORD_LATE_RECEIVE:
		return parse_time(value, &spec->driver.receive_delay);
	case WORD_FAIL:
		return parse_number(value, 1, UINT32_MAX, &spec->driver.failing_request);
	case WORD_TID_SHORTAGE:
		spec->driver.tid_shortage = true;
		return !value;
	case WORD_STATUS:
		return parse_status(value, &spec->driver.status);
	case WORD_QP:
		return parse_number(value, 1, BITS(23, 0), &spec->model.qpn);
	case WORD_OPCODE:
		return parse_opcode(value, &spec->model.opcode) && ++spec->model.opcode;
	case WORD_NTH:
		return parse_number(value, 1, UINT32_MAX, &spec->model.nth);
	case WORD_NODE:
		return parse_number(value, 0, FABRIC_MAX_NODES - 1, &spec->node);
	case WORD_AFTER:
		return parse_time(value, &spec->after);
	case WORD_FOR:
		return parse_time(value, &spec->duration);
	case WORD_SEED:
		return parse_wide(value, &spec->model.seed);
	default:
		return parse_chance(value, &spec->model.chances[id]);
	}
}

static const char *list_words(char list[FAULT_SPEC_MAX], uint32_t chosen)
{
	char *end = list;

	for (uint32_t id = 0; id < WORD_COUNT; id++)
		if (chosen & BIT(id))
			end += sprintf(end, "%s%s", end == list ? "" : ", ", words[id].name);
	return list;
}

static int parse_item(struct fault_spec *spec, char *item, uint32_t *given, struct failure *failure)
{
	const char *name = strsep(&item, "=");
	char list[FAULT_SPEC_MAX];
	uint32_t id = 0;

	while (id < WORD_COUNT && !same_name(name, words[id].name))
		id++;
	if (id == WORD_COUNT)
		return fail(failure, EINVAL, "no fault is called '%.40s'; give none, or some of %s",
			    name, list_words(list, UINT32_MAX));
	if (*given & BIT(id))
		return fail(failure, EINVAL, "'%s' is given twice; keep one", words[id].name);
	*given |= BIT(id);
	if (parse_value(spec, id, item))
		return 0;
	return fail(failure, EINVAL, "'%s%s%.40s' is not understood; %s takes %s", name,
		    item ? "=" : "", item ?: "", words[id].name, words[id].takes);
}

static int check_together(uint32_t given, struct failure *failure)
{
	char list[FAULT_SPEC_MAX];

	for (uint32_t id = 0; id < WORD_COUNT; id++)
		if (given & BIT(id) && words[id].needs && !(given & words[id].needs))
			return fail(failure, EINVAL, "'%s' has nothing to apply to; add one of %s",
				    words[id].name, list_words(list, words[id].needs));
	if (given & BIT(WORD_LINK) && given & BIT(WORD_FLAP))
		return fail(failure, EINVAL, "'link' and 'flap' contradict each other; keep one");
	return 0;
}

/* Keeps the items, with one comma between each two. */
static int tidy(char *out, const char *text, size_t length, struct failure *failure)
{
	char *end = out;

	if (length > FAULT_SPEC_MAX)
		return fail(failure, E2BIG, "the SPEC is over %d bytes; shorten it",
			    FAULT_SPEC_MAX);
	for (size_t i = 0; i < length; i++) {
		unsigned char letter = text[i];

		if (iscntrl(letter) && !isspace(letter))
			return fail(failure, EINVAL,
				    "the SPEC holds a control character; remove it");
		if (!isspace(letter) && (letter != ',' || (end > out && end[-1] != ',')))
			*end++ = (char)letter;
	}
	end[end > out && end[-1] == ',' ? -1 : 0] = '\0';
	return 0;
}

int fault_spec_parse(struct fault_spec *spec, const char *text, size_t length,
		     struct failure *failure)
{
	uint32_t given = 0;

	*spec = (struct fault_spec){ .node = FAULT_ANY_NODE, .driver.status = IBV_WC_GENERAL_ERR };
	int error = tidy(spec->text, text, length, failure);

	if (same_name(spec->text, "none"))
		spec->text[0] = '\0';
	if (error || !*spec->text)
		return error;
	for (char *rest = strdupa(spec->text); rest && !error;)
		error = parse_item(spec, strsep(&rest, ","), &given, failure);
	spec->driver.qpn = spec->model.qpn;
	if (!(given & BIT(WORD_SEED))) {
		uint64_t state = clock_now();

		spec->model.seed = (uint32_t)random_next(&state);
		sprintf(strchr(spec->text, '\0'), ",seed=%u", (uint32_t)spec->model.seed);
	}
	if (!error && strlen(spec->text) > FAULT_SPEC_MAX)
		return fail(failure, E2BIG, "with its seed the SPEC is over %d bytes; shorten it",
			    FAULT_SPEC_MAX);
	return error ?: check_together(given, failure);
}

bool fault_spec_needs_model(const struct fault_spec *spec)
{
	bool needed = spec->model.delay || spec->link_down || spec->flap_period || spec->freeze;

	for (int kind = 0; kind < FAULT_KINDS; kind++)
		needed |= spec->model.chances[kind] != 0;
	return needed;
}
