/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The daemon's end of the control socket: checks each peer and routes its request by kind. */
#pragma once

#include "control/directory.h"
#include "control/message.h"

#include <sys/socket.h>

struct request {
	struct control_message message; /* descriptors still counted in it are closed afterwards */
	struct control_message reply;   /* starts empty; its descriptors stay the handler's */
	struct ucred peer;              /* the pid is 0 if it is not in our pid namespace */
	int socket;                     /* does not block */
	int parting_fd; /* if set, one of the reply's descriptors, to close once it has been sent */
	/*
	 * Set by a handler that succeeds and takes the connection over. The server sends the reply
	 * when the handler returns, and then forgets the socket. It is on no watch.
	 */
	bool keep_socket;
};

/* Returns 0 to send the reply, or fails to send @failure instead. */
typedef int request_handler(struct request *request, struct failure *failure);

void server_handle(enum control_kind kind, request_handler *handler);

/* The caller holds the directory's lock. */
int server_open(const struct fabric_directory *directory, int directory_fd,
		struct failure *failure);
void server_close(void);
