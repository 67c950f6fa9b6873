/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a VFIO owner puts in a bus_ticket. */
#pragma once

enum {
	TICKET_FD_CONTAINER,
	TICKET_FD_DEVICE,
	TICKET_FD_VECTOR, /* the eventfd of the client's MSI-X vector; it does not block */
	TICKET_FDS,
};

enum {
	TICKET_BAR0_OFFSET, /* in the device's descriptor */
	TICKET_NUMA_NODE,
};
