/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which addresses a client's network namespace has. */
#include "ucm/network.h"

#include "ucm/address.h"

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST_BITS 128

struct survey {
	const struct in6_addr *wanted;
	struct in6_addr nearest;
	int common_bits;
};

struct network *network_get(struct list *networks, uint64_t namespace, int netlink)
{
	struct network *network;

	list_for_each(link, networks) {
		network = container_of(link, struct network, link);
		if (network->namespace == namespace) {
			close(netlink);
			return network_hold(network);
		}
	}
	network = malloc(sizeof(*network));
	if (!network) {
		close(netlink);
		return NULL;
	}
	*network = (struct network){ .namespace = namespace, .netlink = netlink, .users = 1 };
	list_append(networks, &network->link);
	return network;
}

struct network *network_hold(struct network *network)
{
	network->users++;
	return network;
}

void network_put(struct network *network)
{
	if (--network->users)
		return;
	list_remove(&network->link);
	close(network->netlink);
	free(network);
}

static int common_bits(const struct in6_addr *a, const struct in6_addr *b)
{
	for (int word = 0; word < 4; word++) {
		uint32_t difference = ntohl(a->s6_addr32[word] ^ b->s6_addr32[word]);

		if (difference)
			return 32 * word + __builtin_clz(difference);
	}
	return HOST_BITS;
}

/* IFA_ADDRESS is the far end of a point-to-point link, if there is an IFA_LOCAL as well. */
static void consider(struct survey *survey, const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = NLMSG_DATA(message);
	const struct rtattr *own = NULL;
	int left = IFA_PAYLOAD(message);
	struct in6_addr host;

	for (const struct rtattr *item = IFA_RTA(header); RTA_OK(item, left);
	     item = RTA_NEXT(item, left))
		if (item->rta_type == IFA_LOCAL || (item->rta_type == IFA_ADDRESS && !own))
			own = item;
	if (own && RTA_PAYLOAD(own) == sizeof(struct in_addr))
		host = host_from_ipv4(RTA_DATA(own));
	else if (own && RTA_PAYLOAD(own) == sizeof(host))
		memcpy(&host, RTA_DATA(own), sizeof(host));
	else
		return;

	int bits = common_bits(&host, survey->wanted);

	if (bits > survey->common_bits && !host_is_loopback(&host) &&
	    IN6_IS_ADDR_V4MAPPED(&host) == IN6_IS_ADDR_V4MAPPED(survey->wanted)) {
		survey->nearest = host;
		survey->common_bits = bits;
	}
}

/* The kernel makes each part of a dump within the call that reads it, so nothing here waits. */
static struct survey take_survey(const struct network *network, const struct in6_addr *wanted)
{
	sa_family_t family = IN6_IS_ADDR_V4MAPPED(wanted) ? AF_INET : AF_INET6;
	struct survey survey = { wanted, host_loopback(family), -1 };
	struct {
		struct nlmsghdr header;
		struct ifaddrmsg body;
	} request = { { sizeof(request), RTM_GETADDR, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
		      { .ifa_family = family } };
	_Alignas(struct nlmsghdr) char part[8 * KIB];
	ssize_t left;

	if (send(network->netlink, &request, sizeof(request), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return survey;
	while ((left = recv(network->netlink, part, sizeof(part), MSG_DONTWAIT)) > 0)
		for (struct nlmsghdr *message = (void *)part; NLMSG_OK(message, left);
		     message = NLMSG_NEXT(message, left))
			if (message->nlmsg_type == RTM_NEWADDR)
				consider(&survey, message);
	return survey;
}

bool network_has(const struct network *network, const struct in6_addr *host)
{
	return host_is_loopback(host) || take_survey(network, host).common_bits == HOST_BITS;
}

bool any_network_has(const struct list *networks, const struct in6_addr *host)
{
	list_for_each(link, networks)
		if (network_has(container_of(link, struct network, link), host))
			return true;
	return false;
}

struct in6_addr network_nearest(const struct network *network, const struct in6_addr *host)
{
	return take_survey(network, host).nearest;
}
