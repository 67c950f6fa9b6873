/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* hfi1u-ctl fault */
#include "common/command.h"
#include "control/client.h"
#include "fault/spec.h"
#include "subcommands.h"

#include <stdio.h>
#include <string.h>

static const char help[] =
	"Usage: hfi1u-ctl fault [SPEC]\n"
	"Replace the faults of the running fabric in HFI1U_DIR, and print those now in\n"
	"force, with their seed. They last until replaced, or until the daemon exits.\n"
	"\n"
	"SPEC is `none`, or some of these with commas between; see hfi1u-run(1):\n"
	"  packets    drop=P dup=P reorder=P corrupt=P delay=TIME\n"
	"  adapter    link=down|up flap=TIME freeze[=TIME] pio-halt=P sdma-halt=P\n"
	"             lose-credit=P lose-head=P\n"
	"  driver     fail=N status=STATUS late-recv=TIME tid-shortage\n"
	"  selection  qp=QPN opcode=OPCODE nth=N node=N after=TIME for=TIME seed=N\n"
	"\n"
	"Examples:\n"
	"  hfi1u-ctl fault drop=1%,reorder=0.5%,seed=7\n"
	"  hfi1u-ctl fault fail=3,qp=0x102\n"
	"  hfi1u-ctl fault link=down,for=2s\n"
	"  hfi1u-ctl fault none\n";

int fault_main(int argc, char **argv)
{
	static const struct option options[] = { COMMAND_OPTIONS_END };
	struct fabric_directory directory;
	struct control_message message;
	struct failure failure;

	command_next_option(&(struct command){ .help = help, .options = options }, argc, argv);
	const char *text = optind < argc ? argv[optind++] : "";
	struct fault_spec spec;

	command_expect_no_operands(argc, argv);
	if (fault_spec_parse(&spec, text, strlen(text), &failure)) {
		command_fail(&failure);
		return EXIT_USAGE;
	}
	control_message_init(&message, CONTROL_FAULT, 0, text, strlen(text));
	if (fabric_directory_find(&directory, FABRIC_MUST_EXIST, &failure) ||
	    control_call(&directory, CONTROL_IF_RUNNING, &message, &failure))
		return command_fail(&failure);
	if (message.length)
		printf("%.*s\n", (int)message.length, message.payload);
	else
		puts("none");
	return EXIT_SUCCESS;
}
