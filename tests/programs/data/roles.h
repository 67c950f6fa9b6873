/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The two roles. A process plays both at once on one QP, each with a control connection, a CQ and
 * a region of its own. A step goes:
 *
 *   initiator                   target
 *   the step            ---->   prepares memory, posts receives
 *   posts, completes    <----   its region
 *   verifies, signals   ---->   takes the receive completions, verifies
 *                       <----   signals
 *
 * Whoever finds a fault says so and exits, which the other sees as the connection's end.
 */
#pragma once

#include "step.h"

struct role {
	struct endpoint *endpoint;
	int socket;
	struct ibv_mr *region;
};

struct remote_region {
	uint64_t address;
	uint64_t key;
};

void initiator_run(struct role *role, const struct step *step);

/* Until a step of depth 0. */
void target_serve(struct role *role);

/* Connects both roles to the other process's opposite ones. The connections are on loopback. */
void roles_meet(struct role roles[SIDES], uint16_t port, bool listening);

void role_send(const struct role *role, const void *message, size_t size);
void role_receive(const struct role *role, void *message, size_t size);
void role_signal(const struct role *role);
void role_await_signal(const struct role *role);

/* Gives the role a region that is large enough, and draws @step's start in it. */
void role_prepare(struct role *role, const struct step *step, enum side side);

/* Fails unless @completion is that of a successful request @id of this QP, of kind @opcode. */
void role_check_completion(const struct role *role, const struct step *step,
			   const struct ibv_wc *completion, uint64_t id, enum ibv_wc_opcode opcode);
