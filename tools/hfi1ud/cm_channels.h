/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Opens of /dev/infiniband/rdma_cm, and their commands. As in the kernel, a channel lasts until
 * its last descriptor is closed, in whichever process; its IDs then go, and their peers are told.
 */
#pragma once

void cm_channels_open(void);
