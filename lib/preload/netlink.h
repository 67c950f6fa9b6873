/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Adds our device to what RDMA netlink tells rdma-core, which asks there first and then trusts the
 * answer. A kernel without RDMA refuses the socket, and rdma-core reads sysfs instead.
 */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>
#include <sys/socket.h>

static inline bool netlink_is_addressed(const struct msghdr *message)
{
	return message && message->msg_name && message->msg_namelen == sizeof(struct sockaddr_nl) &&
	       ((const struct sockaddr *)message->msg_name)->sa_family == AF_NETLINK;
}

/* As sendmsg(), but may leave an answer for the calling thread. */
ssize_t netlink_send(int socket, const struct msghdr *message, int flags);

bool netlink_has_answer(int socket);

/* As recvmsg(), for that answer. */
ssize_t netlink_receive(struct msghdr *message, int flags);
