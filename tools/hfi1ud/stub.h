/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the kernel stub's RDMA device, if there is one, in step with a real adapter's port. */
#pragma once

#include "node.h"

void stub_announce_port(struct node *node, const struct port_settings *port);
