/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The daemon's side of the model: making the fabric, and cleaning up after clients. */
#include "shared.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct node_owner {
	struct bus_owner owner;
	struct fabric_owner *all;
	uint32_t node;
};

struct fabric_owner {
	struct fabric *fabric;
	int fd;
	uint32_t open_nodes;
	struct node_owner nodes[MODEL_MAX_NODES];
};

static struct node_owner *to_node(struct bus_owner *owner)
{
	return container_of(owner, struct node_owner, owner);
}

/* I/O addresses are each process's own here, so every client has them all. */
static int admit(struct bus_owner *owner, uint32_t client, struct bus_ticket *ticket,
		 struct failure *failure UNUSED)
{
	struct node_owner *node = to_node(owner);

	node->all->fabric->nodes[node->node].vectors[client].state = VECTOR_QUIET;
	*ticket = (struct bus_ticket){ .kind = BUS_KIND_MODEL,
				       .client = client,
				       .iova_length = BIT(48),
				       .details = { node->node },
				       .fd_count = 1,
				       .fds = { node->all->fd } };
	return 0;
}

static void evict(struct bus_owner *owner, uint32_t client)
{
	struct node_owner *node = to_node(owner);
	struct fabric *fabric = node->all->fabric;
	uint32_t open = CLAIM_TAKEN | field_put(CLAIM_CLIENT, place_of(node->node, client));

	for (uint32_t index = 0; index < fabric->wires_used; index++)
		if ((fabric->claims[index] & ~CLAIM_CONTEXT) == open)
			fabric_close_wire(fabric, index);
}

static int read_firmware(struct bus_owner *owner UNUSED, const char *name, void **image,
			 size_t *length, struct failure *failure)
{
	return model_firmware_image(name, image, length, failure);
}

static void close_owner(struct bus_owner *owner)
{
	struct fabric_owner *all = to_node(owner)->all;

	if (--all->open_nodes)
		return;
	fabric_unmap(all->fabric);
	close(all->fd);
	free(all);
}

static const struct bus_owner_ops owner_ops = {
	.admit = admit,
	.evict = evict,
	.read_firmware = read_firmware,
	.close = close_owner,
};

static int create_fabric(struct fabric_owner *all, struct failure *failure)
{
	all->fd = memfd_create("hfi1u-fabric", MFD_CLOEXEC);
	int error = all->fd < 0 || ftruncate(all->fd, (off_t)fabric_bytes())
			    ? fail(failure, errno,
				   "cannot make the model's shared memory: %m; raise `ulimit -n` "
				   "and `ulimit -f`")
			    : fabric_map(all->fd, &all->fabric, failure);
	if (error && all->fd >= 0)
		close(all->fd);
	return error;
}

int model_owner_open(uint32_t nodes, struct bus_owner **owners, struct failure *failure)
{
	struct fabric_owner *all = calloc(1, sizeof(*all));
	int error = all ? create_fabric(all, failure)
			: fail(failure, ENOMEM, "no memory for the model; free some");

	if (error) {
		free(all);
		return error;
	}
	all->open_nodes = nodes;
	all->fabric->node_count = nodes;
	for (uint32_t node = 0; node < nodes; node++) {
		model_power_on(&all->fabric->nodes[node].adapter, node);
		all->nodes[node] = (struct node_owner){ { &owner_ops }, all, node };
		owners[node] = &all->nodes[node].owner;
	}
	return 0; /* NOLINT(clang-analyzer-unix.Malloc): the owners hold it */
}

struct model_adapter *model_owner_adapter(struct bus_owner *owner)
{
	return &to_node(owner)->all->fabric->nodes[to_node(owner)->node].adapter;
}

void model_owner_set_faults(struct bus_owner *owner, const struct model_faults *faults)
{
	struct fabric *fabric = to_node(owner)->all->fabric;

	fabric->faults_version++;
	fabric->faults = *faults;
	fabric->faults_version++;
}
