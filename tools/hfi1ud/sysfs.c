/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Names and formats are those of Linux's infiniband/core/sysfs.c and uverbs_main.c. */
#include "sysfs.h"

#include "attach/port_names.h"
#include "control/directory.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEVICE "class/infiniband/" FABRIC_DEVICE_NAME
#define PORT DEVICE "/ports/1"
/* Beyond any number that the kernel gives a real device. */
#define UVERBS "class/infiniband_verbs/uverbs255"
#define NULL_DEVICE "1:3"

#define VALUE_MAX 96
#define GIGABITS_PER_LANE 25

struct writer {
	int root;    /* the fabric directory */
	int current; /* where put() writes */
	int error;   /* the first; later steps then do nothing */
	uint32_t node;
};

static void check(struct writer *writer, bool succeeded)
{
	if (!succeeded && !writer->error)
		writer->error = errno ?: ENOSPC;
}

/* Follows no link, as the directory's group may write here and we may be root. */
static void enter(struct writer *writer, const char *subdirectory)
{
	char path[128];
	char *rest = path;

	snprintf(path, sizeof(path), FABRIC_SYSFS_FORMAT "/%s", writer->node, subdirectory);
	for (int parent = writer->root; rest && !writer->error; parent = writer->current) {
		const char *name = strsep(&rest, "/");

		check(writer, !mkdirat(parent, name, 0755) || errno == EEXIST);
		int child = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		check(writer, child >= 0);
		if (writer->current >= 0)
			close(writer->current);
		writer->current = child;
	}
}

static bool holds(int directory, const char *name, const char *value)
{
	char present[VALUE_MAX + 1] = "";
	int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (file < 0)
		return false;
	bool same = read(file, present, VALUE_MAX) >= 0 && !strcmp(present, value);
	close(file);
	return same;
}

static void replace(struct writer *writer, const char *name, const char *value)
{
	static const char draft[] = ".draft";
	ssize_t length = strlen(value);

	unlinkat(writer->current, draft, 0);
	int file = openat(writer->current, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	check(writer, file >= 0);
	if (file < 0)
		return;
	check(writer, write(file, value, length) == length &&
			      !renameat(writer->current, draft, writer->current, name));
	close(file);
}

static PRINTF_LIKE(3, 4) void put(struct writer *writer, const char *name, const char *format, ...)
{
	char value[VALUE_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	if (!writer->error && !holds(writer->current, name, value))
		replace(writer, name, value);
}

#define GUID_FORMAT "%04x:%04x:%04x:%04x"
#define GUID_WORDS(guid)                                                              \
	(uint16_t)((guid) >> 48), (uint16_t)((guid) >> 32), (uint16_t)((guid) >> 16), \
		(uint16_t)(guid)

static void write_device(struct writer *writer, const struct board *board)
{
	uint32_t firmware = board->firmware_version;

	enter(writer, DEVICE);
	put(writer, "node_type", "%d: CA\n", IBV_NODE_CA);
	put(writer, "node_guid", GUID_FORMAT "\n", GUID_WORDS(board->guid));
	put(writer, "sys_image_guid", GUID_FORMAT "\n", GUID_WORDS(board->guid));
	put(writer, "node_desc", FABRIC_DEVICE_NAME " node %u\n", writer->node);
	put(writer, "fw_ver", "%u.%u.%u\n", firmware >> 16, (uint8_t)(firmware >> 8),
	    (uint8_t)firmware);
	put(writer, "hw_rev", "%x\n", board->hardware_revision);
	/* Programs look here for an address to give rdma_cm, and loopback's always leads to us. */
	enter(writer, DEVICE "/device/net/lo");
}

static void write_port(struct writer *writer, const struct port_settings *port)
{
	enter(writer, PORT);
	put(writer, "link_layer", "InfiniBand\n");
	put(writer, "cap_mask", "0x%08x\n", IBV_PORT_CM_SUP);
	put(writer, "state", "%u: %s\n", port->state, port_state_name(port->state));
	put(writer, "phys_state", "%u: %s\n", port->phys_state,
	    port_phys_state_name(port->phys_state));
	put(writer, "rate", "%u Gb/sec (%uX EDR)\n", port->link_lanes * GIGABITS_PER_LANE,
	    port->link_lanes);
	put(writer, "lid", "0x%x\n", port->lid);
	put(writer, "lid_mask_count", "%u\n", port->lmc);
	put(writer, "sm_lid", "0x%x\n", port->sm_lid);
	put(writer, "sm_sl", "%u\n", port->sm_sl);
}

static void write_tables(struct writer *writer, uint64_t guid, const struct port_settings *port)
{
	enter(writer, PORT "/gids");
	put(writer, "0", GUID_FORMAT ":" GUID_FORMAT "\n", GUID_WORDS(port->gid_prefix),
	    GUID_WORDS(guid));

	enter(writer, PORT "/pkeys");
	for (int index = 0; index < PORT_PKEYS; index++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", index);
		put(writer, name, "0x%04x\n", port->pkeys[index]);
	}
}

/* Last, since this is how libibverbs discovers the rest. */
static void write_verbs_node(struct writer *writer)
{
	enter(writer, "class/infiniband_verbs");
	put(writer, "abi_version", "%d\n", IB_USER_VERBS_ABI_VERSION);
	enter(writer, UVERBS);
	put(writer, "abi_version", "1\n");
	put(writer, "dev", NULL_DEVICE "\n");
	put(writer, "ibdev", FABRIC_DEVICE_NAME "\n");
}

int sysfs_write(int directory_fd, uint32_t node, const struct board *board,
		const struct port_settings *port, struct failure *failure)
{
	struct writer writer = { .root = directory_fd, .current = -1, .node = node };

	write_device(&writer, board);
	write_port(&writer, port);
	write_tables(&writer, board->guid, port);
	write_verbs_node(&writer);
	if (writer.current >= 0)
		close(writer.current);
	if (writer.error)
		return fail(failure, writer.error,
			    "cannot write " FABRIC_SYSFS_FORMAT
			    " in the fabric directory: %m; free "
			    "some space there, or remove node%u",
			    node, node);
	return 0;
}
