/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* IPv4, IPv6 and InfiniBand socket addresses. */
#include "ucm/address.h"

#include <string.h>

size_t address_size(const union address *address)
{
	switch (address->family) {
	case AF_INET:
		return sizeof(address->v4);
	case AF_INET6:
		return sizeof(address->v6);
	case AF_IB:
		return sizeof(address->ib);
	default:
		return 0;
	}
}

bool address_read(union address *address, const void *bytes, size_t room)
{
	memset(address, 0, sizeof(*address));
	memcpy(&address->family, bytes, sizeof(address->family));

	size_t size = address_size(address);

	if (!size || size > room)
		return false;
	memcpy(address, bytes, size);
	return true;
}

struct in6_addr host_from_ipv4(const void *ipv4)
{
	struct in6_addr host = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	memcpy(&host.s6_addr32[3], ipv4, sizeof(struct in_addr));
	return host;
}

struct in6_addr host_loopback(sa_family_t family)
{
	return family == AF_INET ? host_from_ipv4(&(in_addr_t){ htonl(INADDR_LOOPBACK) })
				 : in6addr_loopback;
}

bool host_is_loopback(const struct in6_addr *host)
{
	return IN6_IS_ADDR_LOOPBACK(host) ||
	       (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}

struct in6_addr address_host(const union address *address)
{
	struct in6_addr host = address->v6.sin6_addr;

	if (address->family == AF_INET)
		host = host_from_ipv4(&address->v4.sin_addr);
	else if (address->family == AF_IB)
		memcpy(&host, &address->ib.sib_addr, sizeof(host));
	return host;
}

void address_set_host(union address *address, const struct in6_addr *host)
{
	if (address->family == AF_INET)
		address->v4.sin_addr.s_addr = host->s6_addr32[3];
	else if (address->family == AF_INET6)
		address->v6.sin6_addr = *host;
	else
		memcpy(&address->ib.sib_addr, host, sizeof(*host));
}

/* Both IP families keep the port in the same place. */
uint16_t address_port(const union address *address)
{
	if (address->family != AF_IB)
		return ntohs(address->v4.sin_port);
	return be64toh(address->ib.sib_sid & address->ib.sib_sid_mask) & SERVICE_PORT;
}

void address_set_port(union address *address, uint16_t port)
{
	if (address->family != AF_IB) {
		address->v4.sin_port = htons(port);
		return;
	}
	address->ib.sib_sid = htobe64((be64toh(address->ib.sib_sid) & SERVICE_SPACE) | port);
	address->ib.sib_sid_mask = UINT64_MAX;
}

bool address_is_wildcard(const union address *address)
{
	struct in6_addr host = address_host(address);

	return address->family == AF_INET ? !host.s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(&host);
}

bool address_same_host(const union address *a, const union address *b)
{
	struct in6_addr first = address_host(a), second = address_host(b);

	return a->family == b->family && IN6_ARE_ADDR_EQUAL(&first, &second);
}
