/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "options.h"

#include "common/command.h"

#include <string.h>

#define DEFAULT_SIZES "0,1,3,8,64,255,256,1021,4095,4096,4097,8193,65539,256K"

static const char help[] =
	"Usage: check-data --listen PORT | --connect PORT [OPTION]...\n"
	"Move data over an RC connection and check every byte, the bytes around them and\n"
	"the completions. Any verbs device will do. The two processes meet on loopback.\n"
	"\n"
	"This side's QP:\n"
	"      --device NAME      default: the first\n"
	"      --psn N            its first PSN\n"
	"      --mtu BYTES        256 to 8192; default: the peer's choice, or the ports'\n"
	"      --timeout N        ACK timeout, 4.096 us * 2^N; default 18\n"
	"      --events           sleep on completion channels instead of polling\n"
	"      --gate             once connected, say so and wait for the end of input\n"
	"\n"
	"What this side initiates, while it also serves what the peer initiates:\n"
	"      --operations LIST  all, none, or of send, send-imm, send-inline, rnr, write,\n"
	"                         write-imm, write-inline, read, fence, fetch-add and\n"
	"                         compare-swap; default: all to connect, none to listen\n"
	"      --sizes LIST       K and M are suffixes; inline operations leave out sizes\n"
	"                         that the device cannot inline, and atomics are 8 bytes\n"
	"      --shapes LIST      all (the default), or of aligned, words, odd, scattered\n"
	"      --depth N          requests in flight at once, up to 128; default 2\n"
	"      --mixed            make every second request small\n"
	"      --repeat N         run all of that N times\n"
	"      --target STATE     what the peer does meanwhile: sleeping (the default),\n"
	"                         spinning on memory, or polling\n"
	"\n"
	"Example:\n"
	"  check-data --listen 18515 &\n"
	"  check-data --connect 18515 --operations write,read --sizes 1,1M --psn 0xfffff0\n";

enum {
	CONNECT = 256,
	DEPTH,
	DEVICE,
	EVENTS,
	GATE,
	LISTEN,
	MIXED,
	MTU,
	OPERATION_LIST,
	PSN,
	REPEAT,
	SHAPE_LIST,
	SIZE_LIST,
	TARGET_STATE,
	TIMEOUT,
};

static const struct option long_options[] = {
	{ "connect", required_argument, NULL, CONNECT },
	{ "depth", required_argument, NULL, DEPTH },
	{ "device", required_argument, NULL, DEVICE },
	{ "events", no_argument, NULL, EVENTS },
	{ "gate", no_argument, NULL, GATE },
	{ "listen", required_argument, NULL, LISTEN },
	{ "mixed", no_argument, NULL, MIXED },
	{ "mtu", required_argument, NULL, MTU },
	{ "operations", required_argument, NULL, OPERATION_LIST },
	{ "psn", required_argument, NULL, PSN },
	{ "repeat", required_argument, NULL, REPEAT },
	{ "shapes", required_argument, NULL, SHAPE_LIST },
	{ "sizes", required_argument, NULL, SIZE_LIST },
	{ "target", required_argument, NULL, TARGET_STATE },
	{ "timeout", required_argument, NULL, TIMEOUT },
	COMMAND_OPTIONS_END,
};

static uint32_t parse_number(const char *text, uint32_t lowest, uint32_t highest)
{
	char *end;
	uint64_t number = strtoull(text, &end, 0);
	uint64_t unit = *end == 'K' ? KIB : *end == 'M' ? MIB : 1;

	if (end == text || end[unit > 1] || number > highest / unit || number * unit < lowest)
		command_usage_error("'%s' is not a number from %u to %u", text, lowest, highest);
	return number * unit;
}

static const char *operation_name(unsigned int index)
{
	return index < OPERATIONS ? operations[index].name : NULL;
}

static const char *shape_name(unsigned int index)
{
	return index < SHAPES ? shapes[index].name : NULL;
}

static const char *waiting_name(unsigned int index)
{
	return (const char *[]){ "sleeping", "spinning", "polling", NULL }[index];
}

static const char *mtu_name(unsigned int index)
{
	/* Omni-Path goes on where enum ibv_mtu ends. */
	return (const char *[]){ "256", "512", "1024", "2048", "4096", "8192", NULL }[index];
}

static unsigned int parse_name(const char *text, const char *(*name)(unsigned int index))
{
	for (unsigned int i = 0; name(i); i++)
		if (strcmp(text, name(i)) == 0)
			return i;
	command_usage_error("'%s' is not one of the choices", text);
}

static uint32_t parse_names(char *list, const char *(*name)(unsigned int index))
{
	uint32_t chosen = 0;

	if (strcmp(list, "all") == 0)
		return UINT32_MAX;
	if (strcmp(list, "none") != 0)
		while (list)
			chosen |= BIT(parse_name(strsep(&list, ","), name));
	return chosen;
}

static void parse_sizes(struct options *options, char *list)
{
	for (options->size_count = 0; list; options->size_count++) {
		if (options->size_count == MAX_SIZES)
			command_usage_error("more than %d sizes", MAX_SIZES);
		options->sizes[options->size_count] = parse_number(strsep(&list, ","), 0, GIB);
	}
}

static void parse_option(struct options *options, int option)
{
	switch (option) {
	case CONNECT:
	case LISTEN:
		options->port = parse_number(optarg, 1, UINT16_MAX);
		options->listening = option == LISTEN;
		break;
	case DEPTH:
		options->first.depth = parse_number(optarg, 1, ENDPOINT_QUEUE_DEPTH / 2);
		break;
	case DEVICE:
		options->endpoint.device = optarg;
		break;
	case EVENTS:
		options->endpoint.events = true;
		break;
	case GATE:
		options->gated = true;
		break;
	case MIXED:
		options->first.mixed = true;
		break;
	case MTU:
		options->endpoint.mtu = IBV_MTU_256 + parse_name(optarg, mtu_name);
		break;
	case OPERATION_LIST:
		options->operations = parse_names(optarg, operation_name);
		break;
	case PSN:
		options->endpoint.psn = parse_number(optarg, 0, BITS(23, 0));
		break;
	case REPEAT:
		options->repeat = parse_number(optarg, 1, UINT32_MAX);
		break;
	case SHAPE_LIST:
		options->shapes = parse_names(optarg, shape_name);
		break;
	case SIZE_LIST:
		parse_sizes(options, optarg);
		break;
	case TARGET_STATE:
		options->first.waiting = parse_name(optarg, waiting_name);
		break;
	case TIMEOUT:
		options->endpoint.timeout = parse_number(optarg, 0, 31);
		break;
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	const struct command command = { .help = help, .options = long_options };
	bool has_operations = false;

	*options = (struct options){
		.endpoint.timeout = 18, .shapes = UINT32_MAX, .repeat = 1, .first.depth = 2
	};
	parse_sizes(options, (char[]){ DEFAULT_SIZES });
	for (int option; (option = command_next_option(&command, argc, argv)) != -1;) {
		parse_option(options, option);
		has_operations |= option == OPERATION_LIST;
	}
	command_expect_no_operands(argc, argv);
	if (!options->port)
		command_usage_error("give --listen or --connect");
	if (!has_operations && !options->listening)
		options->operations = UINT32_MAX;
}
