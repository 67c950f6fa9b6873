/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "attach/ticket.h"

#include "model/fabric.h"
#include "vfio/vfio.h"

int ticket_open_bus(const struct bus_ticket *ticket, struct bus **bus, struct failure *failure)
{
	return ticket->kind == BUS_KIND_VFIO ? vfio_bus_open(ticket, bus, failure)
					     : model_bus_open(ticket, bus, failure);
}
