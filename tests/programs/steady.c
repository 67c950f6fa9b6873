/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: steady ROUNDS [alone]. Exchanges messages between two contexts from one polling thread, so
 * that no round waits for the scheduler, and prints how many allocations the whole process made
 * meanwhile. With `alone` there is no progress thread.
 */
#include "endpoint.h"
#include "hfi1u/compiler.h"
#include "unthreaded.h"

#include <err.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WARM_UP_ROUNDS 100
#define LARGE (32 * KIB)

static atomic_ulong allocations;

/* glibc's own names for its allocator. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

EXPORT void *malloc(size_t size)
{
	allocations++;
	return __libc_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
	allocations++;
	return __libc_calloc(count, size);
}

EXPORT void *realloc(void *memory, size_t size)
{
	allocations++;
	return __libc_realloc(memory, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	allocations++;
	return __libc_memalign(alignment, size);
}

EXPORT int posix_memalign(void **memory, size_t alignment, size_t size)
{
	*memory = aligned_alloc(alignment, size);
	return *memory ? 0 : ENOMEM;
}

struct end {
	struct endpoint endpoint;
	struct ibv_mr *region;
};

static bool succeeded(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	if (!endpoint_poll(cq, &completion))
		return false;
	if (completion.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "a request failed: %s", ibv_wc_status_str(completion.status));
	return true;
}

static void transfer(struct end *from, struct end *to, enum ibv_wr_opcode opcode, uint32_t size)
{
	struct ibv_sge source = { (uintptr_t)from->region->addr, size, from->region->lkey };
	struct ibv_sge sink = { (uintptr_t)to->region->addr, size, to->region->lkey };
	struct ibv_send_wr request = {
		.opcode = opcode,
		.sg_list = &source,
		.num_sge = 1,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { .remote_addr = sink.addr, .rkey = to->region->rkey },
	};
	int awaited = 1;

	if (opcode == IBV_WR_SEND) {
		endpoint_post_receive(&to->endpoint,
				      &(struct ibv_recv_wr){ .sg_list = &sink, .num_sge = 1 });
		awaited++;
	}
	endpoint_post_send(&from->endpoint, &request);
	while (awaited) {
		awaited -= succeeded(to->endpoint.receive_cq);
		awaited -= succeeded(from->endpoint.send_cq);
	}
}

static void run(struct end ends[2], unsigned long rounds)
{
	for (unsigned long round = 0; round < rounds; round++) {
		struct end *from = &ends[round % 2];
		struct end *to = &ends[!(round % 2)];

		transfer(from, to, IBV_WR_SEND, sizeof(uint64_t));
		transfer(from, to, IBV_WR_RDMA_WRITE, LARGE);
		transfer(from, to, IBV_WR_RDMA_READ, sizeof(uint64_t));
	}
}

/* /proc/self/task has a link for each thread, and two more. */
static bool threads_are_left(void)
{
	struct stat tasks;

	return !stat("/proc/self/task", &tasks) && tasks.st_nlink > 3;
}

int main(int argc, char **argv)
{
	const struct endpoint_settings settings = { .timeout = 18 };
	struct end ends[2];

	if (argc < 2)
		errx(2, "usage: steady ROUNDS [alone]");
	threads_do_nothing = argc > 2;
	for (int i = 0; i < 2; i++) {
		endpoint_open(&ends[i].endpoint, &settings);
		ends[i].region = endpoint_add_region(&ends[i].endpoint, LARGE);
	}
	for (int i = 0; i < 2; i++)
		endpoint_connect(&ends[i].endpoint, &ends[!i].endpoint.address);
	if (!allocations)
		errx(EXIT_FAILURE, "the libraries' allocations are not being counted");

	while (threads_do_nothing && threads_are_left())
		sched_yield();
	run(ends, WARM_UP_ROUNDS);
	allocations = 0;
	getppid(); /* a mark for strace */
	run(ends, strtoul(argv[1], NULL, 10));
	getppid();
	printf("%lu\n", allocations);

	for (int i = 0; i < 2; i++) {
		endpoint_remove_region(ends[i].region);
		endpoint_close(&ends[i].endpoint);
	}
	return EXIT_SUCCESS;
}
