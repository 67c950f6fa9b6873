/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An ID is destroyed while another thread is about to take its event. The test plays both threads,
 * with the device's own commands, and stops the taker after it has read the channel's byte.
 */
#include "hfi1u/compiler.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_user_cm.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#define COOKIE 0x1234

#define COMMAND(channel, name, type, response_size, ...)                                       \
	do {                                                                                   \
		struct {                                                                       \
			struct rdma_ucm_cmd_hdr header;                                        \
			struct type body;                                                      \
		} command = { { RDMA_USER_CM_CMD_##name, sizeof(struct type), response_size }, \
			      { __VA_ARGS__ } };                                               \
		assert_return_code(write(channel, &command, sizeof(command)), errno);          \
	} while (0)

/* Returns the channel, once the ID's event is queued. */
static int queue_event(uint32_t *id)
{
	struct sockaddr_in6 own = { .sin6_family = AF_INET6 };
	struct pollfd channel = { open("/dev/infiniband/rdma_cm", O_RDWR), POLLIN, 0 };

	assert_return_code(channel.fd, errno);
	inet_pton(AF_INET6, "::1", &own.sin6_addr);
	COMMAND(channel.fd, CREATE_ID, rdma_ucm_create_id, sizeof(*id), .uid = COOKIE,
		.response = (uintptr_t)id, .ps = RDMA_PS_TCP);
	COMMAND(channel.fd, RESOLVE_IP, rdma_ucm_resolve_ip, 0, .dst_addr = own, .id = *id,
		.timeout_ms = 1);
	assert_int_equal(poll(&channel, 1, -1), 1);
	return channel.fd;
}

/* Returns how many of its events the program has to acknowledge. */
static uint32_t destroy(int channel, uint32_t id)
{
	uint32_t reported = UINT32_MAX;

	COMMAND(channel, DESTROY_ID, rdma_ucm_destroy_id, sizeof(reported),
		.response = (uintptr_t)&reported, .id = id);
	return reported;
}

/* GET_EVENT begins by reading the byte, so the taker can go on only if it is there again. */
static void put_byte_back(int channel)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", channel);

	int writer = open(path, O_WRONLY);

	assert_int_equal(write(writer, "", 1), 1);
	close(writer);
}

static void an_event_that_nobody_is_taking_goes_with_its_id(void **state UNUSED)
{
	uint32_t id = 0;
	int channel = queue_event(&id);

	assert_int_equal(destroy(channel, id), 0);
	assert_int_equal(poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, 0), 0);
	close(channel);
}

static void an_event_that_is_being_taken_arrives(void **state UNUSED)
{
	struct rdma_ucm_event_resp event = { 0 };
	uint32_t id = 0;
	int channel = queue_event(&id);
	char byte;

	assert_int_equal(read(channel, &byte, sizeof(byte)), 1);
	assert_int_equal(destroy(channel, id), 1);
	put_byte_back(channel);
	COMMAND(channel, GET_EVENT, rdma_ucm_get_event, sizeof(event),
		.response = (uintptr_t)&event);
	assert_int_equal(event.uid, COOKIE);
	close(channel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_that_nobody_is_taking_goes_with_its_id),
		cmocka_unit_test(an_event_that_is_being_taken_arrives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
