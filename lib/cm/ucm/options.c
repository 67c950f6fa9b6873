/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* rdma_set_option(). */
#include "ucm/commands.h"

#include <string.h>

static int set_byte_option(struct id *id, uint32_t name, uint8_t value)
{
	if (name == RDMA_OPTION_ID_TOS) {
		id->path.qos_class = value;
		return 0;
	}
	if (id->qp_type != IBV_QPT_RC)
		return EINVAL;
	id->ack_timeout = value;
	id->ack_timeout_is_set = true;
	return 0;
}

static int set_flag_option(struct id *id, uint32_t name, bool value)
{
	if (name == RDMA_OPTION_ID_REUSEADDR) {
		if (id->state != ID_IDLE && (!value || id->state == ID_LISTENING))
			return EINVAL;
		id->reuse_address = value;
		return 0;
	}
	if (id->state != ID_IDLE && id->state != ID_BOUND)
		return EINVAL;
	id->family_only = value;
	id->family_only_is_set = true;
	return 0;
}

static int set_id_option(struct id *id, uint32_t name, const uint8_t *value, size_t size)
{
	int flag;

	switch (name) {
	case RDMA_OPTION_ID_TOS:
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		return size == sizeof(*value) ? set_byte_option(id, name, *value) : EINVAL;
	case RDMA_OPTION_ID_REUSEADDR:
	case RDMA_OPTION_ID_AFONLY:
		memcpy(&flag, value, sizeof(flag));
		return size == sizeof(flag) ? set_flag_option(id, name, flag) : EINVAL;
	default:
		return ENOSYS;
	}
}

/* Takes the first record that serves for both directions, in place of resolving a route. */
static int set_path(struct id *id, const uint8_t *records, size_t size)
{
	struct ib_path_rec_data record;
	struct cm_path path;

	if (size % sizeof(record) || id->state != ID_ADDRESS_RESOLVED)
		return EINVAL;
	for (size_t offset = 0; offset < size; offset += sizeof(record)) {
		memcpy(&record, records + offset, sizeof(record));
		if (record.flags == (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL)) {
			cm_path_unpack(&path, record.path_rec);
			return resolver_set_route(id, &path);
		}
	}
	return EINVAL;
}

int command_set_option(struct call *call)
{
	const struct rdma_ucm_set_option *command = &call->set_option;
	const uint8_t *value = call->request->option;

	if (command->optlen > UCM_MAX_OPTION)
		return EINVAL;
	if (command->level == RDMA_OPTION_ID)
		return set_id_option(call->id, command->optname, value, command->optlen);
	if (command->level == RDMA_OPTION_IB && command->optname == RDMA_OPTION_IB_PATH)
		return set_path(call->id, value, command->optlen);
	return ENOSYS;
}
