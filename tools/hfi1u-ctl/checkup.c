/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "checkup.h"

#include "adapter.h"
#include "hfi1u_stub.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

/* What the queues of one process take, and a little to register. */
#define LEAST_MEMLOCK (64 * MIB)

static int check_iommu(const char *address, struct failure *failure)
{
	char group[NAME_MAX];
	int error = pci_find_iommu_group(address, group, failure);

	printf("iommu: %s%s\n", error ? "none" : "group ", group);
	return error;
}

static int check_driver(const char *address, struct failure *failure)
{
	char driver[NAME_MAX];

	printf("driver: %s\n", pci_read_link(address, "driver", driver) ? driver : "none");
	if (!adapter_driver_is_ours(driver))
		return fail(failure, ENODEV,
			    "hfi1u does not have the adapter; run `hfi1u-ctl bind %s` as root",
			    address);
	if (strcmp(driver, HFI1U_STUB_DRIVER) != 0)
		puts("note: under plain vfio-pci programs need hfi1u-run and send more slowly; "
		     "install hfi1u-dkms, then run `hfi1u-ctl bind` again");
	return 0;
}

static int check_firmware(const char *address UNUSED, struct failure *failure)
{
	int error = adapter_check_firmware(failure);

	printf("firmware: %s\n", error ? "missing" : "present");
	return error;
}

static int check_memlock(const char *address UNUSED, struct failure *failure)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || !geteuid()) {
		puts("memlock: unlimited");
		return 0;
	}
	printf("memlock: %llu KiB\n", limit.rlim_cur / KIB);
	if (limit.rlim_cur < LEAST_MEMLOCK)
		return fail(
			failure, ENOMEM,
			"queues and registered memory count against `ulimit -l`; join the group "
			"hfi1u and log in again, or set LimitMEMLOCK=infinity for a service");
	return 0;
}

static int check_pcie(const char *address, struct failure *failure)
{
	printf("pcie: %ld GT/s, %ld lanes\n", pci_read_number(address, "current_link_speed"),
	       pci_read_number(address, "current_link_width"));
	return pci_check_link(address, failure);
}

static int check_numa(const char *address, struct failure *failure)
{
	long node = pci_read_number(address, "numa_node");

	if (node >= 0)
		printf("numa: node %ld; programs are fastest under `numactl -N %ld -m %ld`\n", node,
		       node, node);
	else
		puts("numa: no node");
	if (node < 0 && !access("/sys/devices/system/node/node1", F_OK))
		return fail(
			failure, ENODATA,
			"the system's firmware does not say which node the adapter is on; update "
			"it, or write the node to " PCI_DEVICES "/%s/numa_node",
			address);
	return 0;
}

bool checkup_print(const char *address, bool has_daemon)
{
	static int (*const checks[])(const char *address, struct failure *failure) = {
		check_iommu, check_driver, check_firmware, check_memlock, check_pcie, check_numa,
	};
	struct failure failure;
	struct utsname system;
	bool well = true;

	uname(&system);
	printf("versions: hfi1u " HFI1U_VERSION ", Linux %s\n", system.release);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		/* A daemon has loaded its firmware, perhaps from elsewhere, and gives the version.
		 */
		if (has_daemon && checks[i] == check_firmware)
			continue;
		if (checks[i](address, &failure)) {
			printf("problem: %s\n", failure.text);
			well = false;
		}
	}
	return well;
}
