/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What sysfs says of a PCI function. */
#pragma once

#include "hfi1u/failure.h"

#include <limits.h>

#define PCI_ADDRESS_SIZE sizeof("00000000:00:00.0")
#define PCI_DEVICES "/sys/bus/pci/devices"

/* Accepts an address as lspci prints it, with or without its domain, and yields sysfs's form. */
int pci_parse_address(const char *text, char address[PCI_ADDRESS_SIZE], struct failure *failure);

/* Reads a numeric attribute, such as "vendor". Yields -1 if there is none. */
long pci_read_number(const char *address, const char *attribute);

/* Reads the last part of a link, such as "driver". Yields false, and "", if there is none. */
bool pci_read_link(const char *address, const char *link, char name[NAME_MAX]);

/* Fails unless the function exists and is an Omni-Path 100 adapter. */
int pci_check_adapter(const char *address, struct failure *failure);

int pci_find_iommu_group(const char *address, char group[NAME_MAX], struct failure *failure);

/* Fails if the PCIe link cannot carry the adapter's full rate. */
int pci_check_link(const char *address, struct failure *failure);
