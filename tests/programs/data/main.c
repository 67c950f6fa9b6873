/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* check-data: connects two processes, and runs each one's plan against the other. */
#include "options.h"
#include "roles.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct tally {
	uint64_t steps;
	uint64_t bytes;
};

static void connect_qp(struct role roles[SIDES], struct endpoint *endpoint)
{
	struct endpoint_address peer;

	role_send(&roles[INITIATOR], &endpoint->address, sizeof(peer));
	role_receive(&roles[TARGET], &peer, sizeof(peer));
	endpoint_connect(endpoint, &peer);
	role_signal(&roles[INITIATOR]);
	role_await_signal(&roles[TARGET]);
}

static void pass_gate(void)
{
	puts("connected");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

static bool is_possible(const struct step *step, const struct endpoint *endpoint)
{
	const struct shape *shape = &shapes[step->shape];

	if (step_is(step, ATOMIC))
		return (shape->offset[INITIATOR] | shape->offset[TARGET]) % sizeof(uint64_t) == 0;
	return !step_is(step, INLINED) ||
	       (endpoint->max_inline && step->size <= endpoint->max_inline);
}

static void run_operation(struct role *role, const struct options *options, unsigned int operation,
			  struct tally *tally)
{
	struct step step = options->first;

	step.operation = operation;
	for (unsigned int i = 0; i < (step_is(&step, ATOMIC) ? 1 : options->size_count); i++) {
		step.size = step_is(&step, ATOMIC) ? sizeof(uint64_t) : options->sizes[i];
		for (step.shape = 0; step.shape < SHAPES; step.shape++) {
			if (!(options->shapes & BIT(step.shape)) ||
			    !is_possible(&step, role->endpoint))
				continue;
			step.seed = ++tally->steps;
			initiator_run(role, &step);
			for (unsigned int slot = 0; slot < step.depth; slot++)
				tally->bytes += step_length(&step, slot);
		}
	}
}

static void run_plan(struct role *role, const struct options *options)
{
	const struct step end = { .depth = 0 };
	struct tally tally = { 0 };

	for (uint32_t round = 0; round < options->repeat; round++)
		for (unsigned int operation = 0; operation < OPERATIONS; operation++)
			if (options->operations & BIT(operation))
				run_operation(role, options, operation, &tally);
	if (options->operations && !tally.steps)
		errx(EXIT_FAILURE, "this device can do none of the steps asked for");
	role_send(role, &end, sizeof(end));
	if (tally.steps)
		printf("checked %lu bytes in %lu steps\n", tally.bytes, tally.steps);
}

static void *serve(void *role)
{
	target_serve(role);
	return NULL;
}

int main(int argc, char **argv)
{
	struct options options;
	struct endpoint endpoint;
	struct role roles[SIDES] = { { .endpoint = &endpoint }, { .endpoint = &endpoint } };
	pthread_t target;

	options_parse(&options, argc, argv);
	endpoint_open(&endpoint, &options.endpoint);
	roles_meet(roles, options.port, options.listening);
	connect_qp(roles, &endpoint);
	if (options.gated)
		pass_gate();

	errno = pthread_create(&target, NULL, serve, &roles[TARGET]);
	if (errno)
		err(EXIT_FAILURE, "cannot start a thread");
	run_plan(&roles[INITIATOR], &options);
	pthread_join(target, NULL);

	for (int side = 0; side < SIDES; side++) {
		if (roles[side].region)
			endpoint_remove_region(roles[side].region);
		close(roles[side].socket);
	}
	endpoint_close(&endpoint);
	return EXIT_SUCCESS;
}
