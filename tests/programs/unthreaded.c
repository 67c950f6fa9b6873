/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "unthreaded.h"

#include "hfi1u/compiler.h"

#include <dlfcn.h>
#include <pthread.h>

bool threads_do_nothing;

static void *do_nothing(void *argument)
{
	return argument;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*routine)(void *), void *argument)
{
	typeof(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");

	return create(thread, attributes, threads_do_nothing ? do_nothing : routine, argument);
}
