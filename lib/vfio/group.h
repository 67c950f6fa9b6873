/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From a PCI address to VFIO's three descriptors, naming the remedy for each way that can fail. */
#pragma once

#include "hfi1u/failure.h"

struct vfio_files {
	int container;
	int group;
	int device;
};

/* Whether or not it fails, the caller ends with vfio_files_close(). */
int vfio_files_open(const char *address, struct vfio_files *files, struct failure *failure);
void vfio_files_close(struct vfio_files *files);
