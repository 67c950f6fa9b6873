/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "system.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define UNIT "hfi1ud@%s.service"
#define LINE_BYTES 400

/* Yields whether a shell command succeeded, and the first line that it printed. */
static PRINTF_LIKE(2, 3) bool run(char line[LINE_BYTES], const char *format, ...)
{
	char command[256] = "PATH=/usr/sbin:/usr/bin:/sbin:/bin 2>&1 ";
	size_t start = strlen(command);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command + start, sizeof(command) - start, format, arguments);
	va_end(arguments);

	*line = '\0';
	FILE *output = popen(command, "re");
	if (!output)
		return false;
	if (fgets(line, LINE_BYTES, output))
		line[strcspn(line, "\n")] = '\0';
	while (getc(output) != EOF)
		continue;
	return !pclose(output);
}

int system_load_module(const char *name, struct failure *failure)
{
	char line[LINE_BYTES];

	if (!run(line, "modprobe %s", name))
		return fail(failure, ENOENT, "cannot load %s (%s); install this kernel's modules",
			    name, line);
	return 0;
}

bool system_daemon_is_active(const char *address)
{
	char line[LINE_BYTES];

	/* The udev rule may be about to start it. */
	run(line, "udevadm settle --timeout 10");
	run(line, "systemctl is-active " UNIT, address);
	return !strcmp(line, "active") || !strcmp(line, "activating");
}

int system_start_daemon(const char *address, struct failure *failure)
{
	char complaint[LINE_BYTES];
	char reason[LINE_BYTES];

	if (run(complaint, "systemctl start " UNIT, address))
		return 0;
	if (run(reason, "systemctl show --value --property StatusText " UNIT, address) && *reason)
		return fail(failure, EIO, "%s", reason);
	return fail(
		failure, EIO,
		"cannot start the daemon (%s); without systemd, give --no-daemon and run hfi1ud "
		"yourself",
		complaint);
}

int system_stop_daemon(const char *address, struct failure *failure)
{
	char line[LINE_BYTES];

	if (!run(line, "systemctl stop " UNIT, address))
		return fail(failure, EIO, "cannot stop the daemon (%s); see `journalctl -t hfi1ud`",
			    line);
	return 0;
}
