/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An RDMA device that carries nothing, so that libibverbs finds hfi1u_0 and loads the provider. */
#pragma once

#include "hfi1u_stub.h"

struct discovery;

/* Returns an ERR_PTR on failure. */
struct discovery *discovery_add(const struct hfi1u_stub_port *port);
void discovery_update(struct discovery *discovery, const struct hfi1u_stub_port *port);
void discovery_remove(struct discovery *discovery);
