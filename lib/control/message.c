/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "control/message.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The same in every version, so that a mismatch can be reported. */
struct header {
	uint32_t version;
	uint32_t kind;
	uint32_t node;
	int32_t error; /* if set, the payload is a failure's text */
};

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(CONTROL_MAX_FDS * sizeof(int))];
};

void control_message_init(struct control_message *message, enum control_kind kind, uint32_t node,
			  const void *payload, size_t length)
{
	message->kind = kind;
	message->node = node;
	message->fd_count = 0;
	control_message_set_payload(message, payload, length);
}

void control_message_set_payload(struct control_message *message, const void *payload,
				 size_t length)
{
	assert(length <= CONTROL_MAX_PAYLOAD);
	message->length = length;
	if (length)
		memcpy(message->payload, payload, length);
}

static int malformed(struct failure *failure)
{
	return fail(failure, EPROTO,
		    "malformed control message; use programs and a daemon from one build of hfi1u");
}

int control_message_get_payload(const struct control_message *message, void *payload, size_t length,
				struct failure *failure)
{
	if (message->length != length)
		return malformed(failure);
	memcpy(payload, message->payload, length);
	return 0;
}

void control_message_close_fds(struct control_message *message)
{
	while (message->fd_count)
		close(message->fds[--message->fd_count]);
}

static int socket_failure(int code, struct failure *failure)
{
	return fail(failure, code == EPIPE ? ECONNRESET : code,
		    "the control connection failed: %m; see daemon.log in the fabric directory");
}

static int send_with_error(int socket, const struct control_message *message, int error)
{
	struct header header = { CONTROL_VERSION, message->kind, message->node, error };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { (void *)message->payload, message->length } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	size_t fd_bytes = message->fd_count * sizeof(int);
	union rights rights = { .space = { 0 } };

	if (fd_bytes) {
		rights.header.cmsg_len = CMSG_LEN(fd_bytes);
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), message->fds, fd_bytes);
		packet.msg_control = &rights;
		packet.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? errno : 0;
}

int control_send(int socket, const struct control_message *message, struct failure *failure)
{
	int error = send_with_error(socket, message, 0);

	return error ? socket_failure(error, failure) : 0;
}

void control_refuse(int socket, const struct failure *refusal)
{
	struct control_message message;

	control_message_init(&message, 0, 0, refusal->text, strlen(refusal->text));
	send_with_error(socket, &message, refusal->code);
}

static void collect_fds(struct msghdr *packet, struct control_message *message)
{
	struct cmsghdr *rights = CMSG_FIRSTHDR(packet);

	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
		return;
	message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(message->fds, CMSG_DATA(rights), message->fd_count * sizeof(int));
}

static int decode(const struct header *header, size_t length, int flags,
		  struct control_message *message, struct failure *failure)
{
	if (length == 0)
		return socket_failure(ECONNRESET, failure);
	if (length < sizeof(*header) || (flags & MSG_TRUNC) || header->error < 0 ||
	    (header->error && length == sizeof(*header)))
		return malformed(failure);
	message->kind = header->kind;
	message->node = header->node;
	message->length = length - sizeof(*header);
	if (header->error)
		return fail(failure, header->error, "%.*s", (int)message->length, message->payload);
	/* A daemon of any version can be stopped, as that is the remedy. */
	if (header->version != CONTROL_VERSION && header->kind != CONTROL_STOP)
		return fail(failure, EPROTONOSUPPORT,
			    "the daemon and this program are from different versions of hfi1u "
			    "(protocols %d and %u); run `hfi1u-ctl stop`, then try again",
			    CONTROL_VERSION, header->version);
	if (flags & MSG_CTRUNC)
		return fail(failure, EMFILE,
			    "no room for a control message's descriptors; raise `ulimit -n`");
	return 0;
}

int control_receive(int socket, struct control_message *message, struct failure *failure)
{
	struct header header;
	union rights rights;
	struct iovec parts[] = { { &header, sizeof(header) },
				 { message->payload, sizeof(message->payload) } };
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = ARRAY_SIZE(parts),
				 .msg_control = &rights,
				 .msg_controllen = sizeof(rights) };

	message->fd_count = 0;
	ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
	if (length < 0)
		return socket_failure(errno, failure);
	collect_fds(&packet, message);

	int error = decode(&header, length, packet.msg_flags, message, failure);
	if (error)
		control_message_close_fds(message);
	return error;
}
