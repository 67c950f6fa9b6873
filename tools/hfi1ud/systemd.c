/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Written out, as linking libsystemd would slow every start of a model's daemon. */
#include "systemd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void notify(const char *message)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	int sender = path ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

	if (sender < 0)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	sendto(sender, message, strlen(message), 0, (struct sockaddr *)&address, sizeof(address));
	close(sender);
}

void systemd_report_ready(void)
{
	notify("READY=1");
}

void systemd_report_failure(const struct failure *failure)
{
	char message[sizeof("STATUS=") + sizeof(failure->text)];

	snprintf(message, sizeof(message), "STATUS=%s", failure->text);
	notify(message);
}
