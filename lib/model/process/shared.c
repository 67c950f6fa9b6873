/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shared.h"

#include "wire.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STATE_BYTES align_up(sizeof(struct fabric), BUS_PAGE_SIZE)
#define WIRE_STRIDE align_up(sizeof(struct wire), BUS_PAGE_SIZE)

size_t fabric_bytes(void)
{
	return STATE_BYTES + FABRIC_WIRES * WIRE_STRIDE;
}

/* A wire is inaccessible until it is used, so that mlockall() does not fill them all. */
int fabric_map(int fd, struct fabric **fabric, struct failure *failure)
{
	void *pages = mmap(NULL, fabric_bytes(), PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);

	if (pages != MAP_FAILED && !mprotect(pages, STATE_BYTES, PROT_READ | PROT_WRITE)) {
		madvise(pages, fabric_bytes(), MADV_DONTDUMP);
		*fabric = pages;
		return 0;
	}
	int error = fail(failure, errno,
			 "cannot reserve %llu GiB of addresses for the model: %m; "
			 "raise `ulimit -v`",
			 fabric_bytes() / GIB + 1);
	if (pages != MAP_FAILED)
		fabric_unmap(pages);
	return error;
}

void fabric_unmap(struct fabric *fabric)
{
	munmap(fabric, fabric_bytes());
}

void fabric_signal(struct fabric *fabric, uint32_t node, uint32_t vector)
{
	if (vector >= BUS_MAX_CLIENTS)
		return;
	_Atomic uint32_t *state = &fabric->nodes[node].vectors[vector].state;

	if (atomic_exchange(state, VECTOR_FIRED) == VECTOR_AWAITED)
		syscall(SYS_futex, state, FUTEX_WAKE, 1);
}

static struct wire *wire_at(struct fabric *fabric, uint32_t index)
{
	return (void *)((char *)fabric + STATE_BYTES + index * WIRE_STRIDE);
}

struct wire *fabric_open_wire(struct fabric *fabric, uint32_t index)
{
	struct wire *wire = wire_at(fabric, index);

	return mprotect(wire, WIRE_STRIDE, PROT_READ | PROT_WRITE) ? NULL : wire;
}

static void announce(struct fabric *fabric, uint32_t claim)
{
	uint32_t context = field_get(CLAIM_CONTEXT, claim);

	fabric->nodes[field_get(PLACE_NODE, context)]
		.wire_changes[field_get(PLACE_NUMBER, context)]++;
}

struct wire *fabric_claim_wire(struct fabric *fabric, uint32_t client, uint32_t context,
			       uint32_t *index)
{
	uint32_t claim = CLAIM_TAKEN | field_put(CLAIM_CLIENT, client) | context;

	for (uint32_t candidate = 0; candidate < FABRIC_WIRES; candidate++) {
		uint32_t unclaimed = 0;
		uint32_t used = candidate;

		atomic_compare_exchange_strong(&fabric->wires_used, &used, candidate + 1);
		if (fabric->claims[candidate] ||
		    !atomic_compare_exchange_strong(&fabric->claims[candidate], &unclaimed, claim))
			continue;
		announce(fabric, claim);
		struct wire *wire = fabric_open_wire(fabric, candidate);
		if (!wire)
			fabric_close_wire(fabric, candidate);
		*index = candidate;
		return wire;
	}
	return NULL;
}

void fabric_close_wire(struct fabric *fabric, uint32_t index)
{
	announce(fabric, atomic_fetch_or(&fabric->claims[index], CLAIM_CLOSED));
}

void fabric_free_wire(struct fabric *fabric, uint32_t index)
{
	madvise(wire_at(fabric, index), WIRE_STRIDE, MADV_REMOVE);
	fabric->claims[index] = 0;
}
