/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The network namespaces of a port's clients. Each has its own ports and its own addresses, which
 * are read when needed through a netlink socket that a client made there.
 */
#pragma once

#include "hfi1u/list.h"

#include <netinet/in.h>

struct network {
	struct list link;
	uint64_t namespace;
	int netlink;
	size_t users;
};

/* Takes @netlink over. NULL if memory has run out. */
struct network *network_get(struct list *networks, uint64_t namespace, int netlink);
struct network *network_hold(struct network *network);
void network_put(struct network *network);

bool network_has(const struct network *network, const struct in6_addr *host);
bool any_network_has(const struct list *networks, const struct in6_addr *host);
/* The network's address of the same family that is most like @host, or failing that loopback. */
struct in6_addr network_nearest(const struct network *network, const struct in6_addr *host);
