/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fabric.h"

#include "control/client.h"

#include <pthread.h>
#include <stdio.h>

static struct fabric_place place;
static bool found;

void fabric_report(const struct failure *failure)
{
	fprintf(stderr, "hfi1u: %s\n", failure->text);
}

static void find_place(void)
{
	struct failure failure;

	found = !fabric_directory_find(&place.directory, FABRIC_CREATE, &failure) &&
		!fabric_current_node(&place.node, &failure) &&
		!control_prepare_node(&place.directory, place.node, &failure);
	if (!found)
		fabric_report(&failure);
}

const struct fabric_place *fabric_place(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_place);
	return found ? &place : NULL;
}
