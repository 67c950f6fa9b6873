/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Stands in for a libibverbs.so.1 that has an ABI number we know and a layout we do not, and loads
 * the provider named by its argument. Ends with 0 only if the provider registers itself.
 */
#include "hfi1u/compiler.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int status = EXIT_FAILURE;

EXPORT void allocate_context(void) __asm__("_verbs_init_and_alloc_context");
EXPORT void verbs_uninit_context(void);
EXPORT void verbs_set_ops(void *context, const void *operations);
EXPORT void verbs_register_driver_34(const void *driver);

void allocate_context(void)
{
	abort();
}

void verbs_uninit_context(void)
{
	abort();
}

void verbs_set_ops(void *context, const void *operations)
{
	memcpy(context, operations, 64 * sizeof(void *));
}

void verbs_register_driver_34(const void *driver UNUSED)
{
	status = EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc != 2 || !dlopen(argv[1], RTLD_NOW))
		abort();
	return status;
}
