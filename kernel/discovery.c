/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * libibverbs reads GIDs and P_Keys from the kernel without asking the provider, so the device
 * repeats what the daemon has said of the port. Lacking kernel verbs, it attracts no kernel client
 * but uverbs. Lacking a PCI parent and hfi1's driver ID, it is not claimed by hfi1's provider.
 */
#include "discovery.h"

#include <linux/module.h>
#include <rdma/ib_verbs.h>

struct discovery {
	struct ib_device device;
	spinlock_t lock; /* guards @port */
	struct hfi1u_stub_port port;
};

struct discovery_context {
	struct ib_ucontext context;
};

static struct hfi1u_stub_port port_of(struct ib_device *device)
{
	struct discovery *discovery = container_of(device, struct discovery, device);
	struct hfi1u_stub_port port;

	spin_lock(&discovery->lock);
	port = discovery->port;
	spin_unlock(&discovery->lock);
	return port;
}

static int query_device(struct ib_device *device, struct ib_device_attr *attributes,
			struct ib_udata *udata)
{
	attributes->sys_image_guid = device->node_guid;
	attributes->max_pkeys = HFI1U_STUB_PKEYS;
	return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attributes)
{
	struct hfi1u_stub_port port = port_of(device);

	*attributes = (struct ib_port_attr){
		.subnet_prefix = port.gid_prefix,
		.state = port.state,
		.phys_state = port.phys_state,
		.max_mtu = IB_MTU_4096,
		.active_mtu = IB_MTU_4096,
		.gid_tbl_len = 1,
		.pkey_tbl_len = HFI1U_STUB_PKEYS,
		.lid = port.lid,
		.sm_lid = port.sm_lid,
		.lmc = port.lmc,
		.sm_sl = port.sm_sl,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR,
	};
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
			      struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = HFI1U_STUB_PKEYS;
	immutable->core_cap_flags = RDMA_CORE_CAP_PROT_IB;
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(port_of(device).gid_prefix);
	gid->global.interface_id = device->node_guid;
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= HFI1U_STUB_PKEYS)
		return -EINVAL;
	*pkey = port_of(device).pkeys[index];
	return 0;
}

static int open_context(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

static void forget_context(struct ib_ucontext *context)
{
}

/* No PD can be made, but uverbs offers completion channels only on devices that could free one. */
static int free_no_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

static const struct ib_device_ops operations = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver = 1,
	/* libibverbs then needs no driver ID to query a GID. */
	.uverbs_no_driver_id_binding = 1,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.dealloc_pd = free_no_pd,
	.alloc_ucontext = open_context,
	.dealloc_ucontext = forget_context,
	/* Without this, removing the device would wait for every program that has it open. */
	.disassociate_ucontext = forget_context,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, discovery_context, context),
};

struct discovery *discovery_add(const struct hfi1u_stub_port *port)
{
	struct discovery *discovery = ib_alloc_device(discovery, device);
	struct ib_device *device;
	int error;

	if (!discovery)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&discovery->lock);
	discovery->port = *port;

	device = &discovery->device;
	device->node_type = RDMA_NODE_IB_CA;
	device->node_guid = cpu_to_be64(port->guid);
	device->phys_port_cnt = 1;
	device->num_comp_vectors = 1;
	strscpy(device->node_desc, "hfi1u_0", sizeof(device->node_desc));
	ib_set_device_ops(device, &operations);

	/* A fixed name: programs reach one daemon, so a second device could only mislead them. */
	error = ib_register_device(device, "hfi1u_0", NULL);
	if (error) {
		ib_dealloc_device(device);
		return ERR_PTR(error);
	}
	return discovery;
}

static void announce(struct discovery *discovery, enum ib_event_type type)
{
	const struct ib_event event = { .device = &discovery->device,
					.element.port_num = 1,
					.event = type };

	ib_dispatch_event(&event);
}

/* The events refresh the core's caches. Programs get theirs from the provider. */
void discovery_update(struct discovery *discovery, const struct hfi1u_stub_port *port)
{
	spin_lock(&discovery->lock);
	discovery->port = *port;
	spin_unlock(&discovery->lock);
	announce(discovery, IB_EVENT_GID_CHANGE);
	announce(discovery, IB_EVENT_PKEY_CHANGE);
	/* A program may read the new values as soon as the daemon has told it of the change. */
	flush_workqueue(ib_wq);
}

void discovery_remove(struct discovery *discovery)
{
	ib_unregister_device(&discovery->device);
	ib_dealloc_device(&discovery->device);
}
