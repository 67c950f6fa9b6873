/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Who may use the daemon: its own user, root, and the directory's group if that group can write to
 * the directory. All of them are one trust domain.
 */
#pragma once

#include "hfi1u/failure.h"

#include <sys/socket.h>

/* Opens the socket called @name to just those users. */
int peer_set_access(int directory_fd, const char *name, struct failure *failure);

int peer_check(int socket, int directory_fd, struct ucred *peer, struct failure *failure);
