/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The attributes are those that libibverbs/ibdev_nl.c and librdmacm/cma.c require. */
#include "netlink.h"

#include "control/directory.h"
#include "descriptor.h"
#include "next.h"
#include "sysfs.h"

#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_cm.h>
#include <stdlib.h>

/* The kernel counts its devices up from 0. */
#define OUR_INDEX INT32_MAX
#define NODE_TYPE_CHANNEL_ADAPTER 1
#define PROVIDER_KERNEL_ABI 1

#define LIST_DEVICES RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET)
#define FIND_CHARACTER_DEVICE RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV)

/* rdma-core reads each answer at once, in the thread that asked. There is none at length 0. */
static __thread struct {
	int socket;
	union {
		struct nlmsghdr header;
		char bytes[128];
	};
} answer __attribute__((tls_model("initial-exec")));

static void begin_answer(int socket, const struct nlmsghdr *request, uint16_t flags)
{
	memset(&answer, 0, sizeof(answer));
	answer.socket = socket;
	answer.header = *request;
	answer.header.nlmsg_len = NLMSG_HDRLEN;
	answer.header.nlmsg_flags = flags;
}

static void put(uint16_t type, const void *value, size_t size)
{
	const struct nlattr attribute = { .nla_len = NLA_HDRLEN + size, .nla_type = type };
	char *end = answer.bytes + answer.header.nlmsg_len;

	memcpy(end, &attribute, sizeof(attribute));
	memcpy(end + NLA_HDRLEN, value, size);
	answer.header.nlmsg_len += NLA_ALIGN(attribute.nla_len);
}

#define PUT_NUMBER(type, number_type, number) \
	put(type, &(number_type){ number }, sizeof(number_type))

static void put_string(uint16_t type, const char *string)
{
	put(type, string, strlen(string) + 1);
}

/* sysfs writes it as four groups of hexadecimal digits. */
static uint64_t read_node_guid(void)
{
	FILE *file = fopen(SYSFS_RDMA_CLASS "/" FABRIC_DEVICE_NAME "/node_guid", "rce");
	char text[sizeof("0000:0000:0000:0000")];
	uint64_t guid = 0;

	if (!file)
		return 0;
	if (fgets(text, sizeof(text), file))
		for (char *rest = text, *group; (group = strsep(&rest, ":"));)
			guid = guid << 16 | strtoul(group, NULL, 16);
	fclose(file);
	return guid;
}

/* The first part of the list; the kernel's own parts follow it. */
static void answer_with_device(int socket, const struct nlmsghdr *request)
{
	begin_answer(socket, request, NLM_F_MULTI);
	PUT_NUMBER(RDMA_NLDEV_ATTR_DEV_INDEX, uint32_t, OUR_INDEX);
	put_string(RDMA_NLDEV_ATTR_DEV_NAME, FABRIC_DEVICE_NAME);
	PUT_NUMBER(RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, 1);
	PUT_NUMBER(RDMA_NLDEV_ATTR_NODE_GUID, uint64_t, read_node_guid());
	PUT_NUMBER(RDMA_NLDEV_ATTR_DEV_NODE_TYPE, uint8_t, NODE_TYPE_CHANNEL_ADAPTER);
}

static void answer_with_node(int socket, const struct nlmsghdr *request, const char *name,
			     uint64_t abi_version)
{
	struct stat node = { 0 };

	next()->stat(DEVICE_STAND_IN, &node);
	begin_answer(socket, request, 0);
	put_string(RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	PUT_NUMBER(RDMA_NLDEV_ATTR_CHARDEV, uint64_t, node.st_rdev);
	PUT_NUMBER(RDMA_NLDEV_ATTR_CHARDEV_ABI, uint64_t, abi_version);
}

static bool has_attribute(const struct nlmsghdr *request, uint16_t type, const void *value,
			  size_t size)
{
	for (size_t at = NLMSG_HDRLEN; at + NLA_HDRLEN + size <= request->nlmsg_len;) {
		const struct nlattr *attribute = (const void *)((const char *)request + at);

		if (attribute->nla_type == type)
			return memcmp(attribute + 1, value, size) == 0;
		at += NLA_ALIGN(MAX(attribute->nla_len, NLA_HDRLEN));
	}
	return false;
}

/* NULL unless @message is one whole request to the RDMA subsystem. */
static const struct nlmsghdr *rdma_request(int socket, const struct msghdr *message)
{
	int protocol = 0;

	if (message->msg_iovlen != 1 || message->msg_iov->iov_len < NLMSG_HDRLEN ||
	    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol,
		       &(socklen_t){ sizeof(protocol) }) ||
	    protocol != NETLINK_RDMA)
		return NULL;

	const struct nlmsghdr *request = message->msg_iov->iov_base;

	return request->nlmsg_len == message->msg_iov->iov_len ? request : NULL;
}

/* Whether @request asks for one of our device nodes, so that the kernel has nothing to add. */
static bool answer_for_our_node(int socket, const struct nlmsghdr *request)
{
	const uint32_t index = OUR_INDEX;

	if (request->nlmsg_type != FIND_CHARACTER_DEVICE)
		return false;
	if (has_attribute(request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "rdma_cm", sizeof("rdma_cm")) &&
	    device_is_ours(&rdma_cm_device))
		answer_with_node(socket, request, rdma_cm_device.name, RDMA_USER_CM_ABI_VERSION);
	else if (has_attribute(request, RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index)))
		answer_with_node(socket, request, uverbs_device.name, PROVIDER_KERNEL_ABI);
	else
		return false;
	return true;
}

ssize_t netlink_send(int socket, const struct msghdr *message, int flags)
{
	const struct nlmsghdr *request = rdma_request(socket, message);

	if (request && answer_for_our_node(socket, request))
		return request->nlmsg_len;

	ssize_t sent = next()->sendmsg(socket, message, flags);

	if (request && sent >= 0 && request->nlmsg_type == LIST_DEVICES &&
	    (request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP && sysfs_has_our_device())
		answer_with_device(socket, request);
	return sent;
}

bool netlink_has_answer(int socket)
{
	return answer.header.nlmsg_len && answer.socket == socket;
}

ssize_t netlink_receive(struct msghdr *message, int flags)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	size_t size = answer.header.nlmsg_len;
	size_t copied = message->msg_iovlen ? MIN(size, message->msg_iov->iov_len) : 0;

	if (copied)
		memcpy(message->msg_iov->iov_base, answer.bytes, copied);
	if (message->msg_name) {
		memcpy(message->msg_name, &kernel, MIN(message->msg_namelen, sizeof(kernel)));
		message->msg_namelen = sizeof(kernel);
	}
	message->msg_controllen = 0;
	message->msg_flags = copied < size ? MSG_TRUNC : 0;
	if (!(flags & MSG_PEEK))
		answer.header.nlmsg_len = 0;
	return (ssize_t)(flags & MSG_TRUNC ? size : copied);
}
