/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the daemon tells the stub, through the adapter's VFIO device. Plain vfio-pci says ENOTTY. */
#pragma once

#include <linux/ioctl.h>
#include <linux/types.h>

#define HFI1U_STUB_DRIVER "hfi1u_vfio"
#define HFI1U_STUB_PKEYS 16

/* The PIO windows are the upper half of BAR0. One mapping cannot span both halves. */
#define HFI1U_STUB_PIO_OFFSET 0x2000000

/* In host byte order, with the encodings of verbs. */
struct hfi1u_stub_port {
	__u64 guid;
	__u64 gid_prefix;
	__u16 pkeys[HFI1U_STUB_PKEYS];
	__u16 lid;
	__u16 sm_lid;
	__u8 lmc;
	__u8 sm_sl;
	__u8 state;
	__u8 phys_state;
};

/* The first call makes the RDMA device appear. It goes when the VFIO device is last closed. */
#define HFI1U_STUB_SET_PORT _IOW(0x1b, 0xf0, struct hfi1u_stub_port)
