/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An MPI program that checks what its collectives and one-sided operations deliver. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST (128 * 1024)
#define INCREMENTS 20

static int rank, ranks;
static long *sent, *received;

static long pattern(int from, int to, int index)
{
	return (from * 64L + to) * LARGEST + index;
}

static void check(long got, long wanted, const char *operation)
{
	if (got == wanted)
		return;
	fprintf(stderr, "rank %d: %s gave %ld, not %ld\n", rank, operation, got, wanted);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void collectives(int count)
{
	for (int i = 0; i < ranks * count; i++)
		sent[i] = pattern(rank, i / count, i % count);

	MPI_Alltoall(sent, count, MPI_LONG, received, count, MPI_LONG, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * count; i++)
		check(received[i], pattern(i / count, rank, i % count), "MPI_Alltoall");

	MPI_Allreduce(sent, received, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		check(received[i], (pattern(0, 0, i) + pattern(ranks - 1, 0, i)) * ranks / 2,
		      "MPI_Allreduce");

	MPI_Bcast(sent, count, MPI_LONG, ranks - 1, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		check(sent[i], pattern(ranks - 1, 0, i), "MPI_Bcast");
}

static void put_and_get(MPI_Win window, const long *exposed, int count)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

	for (int i = 0; i < count; i++)
		sent[i] = pattern(rank, next, i + count);
	MPI_Win_fence(0, window);
	MPI_Put(sent, count, MPI_LONG, next, 0, count, MPI_LONG, window);
	MPI_Win_fence(0, window);
	MPI_Get(received, count, MPI_LONG, next, 0, count, MPI_LONG, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	for (int i = 0; i < count; i++) {
		check(exposed[i], pattern(previous, rank, i + count), "MPI_Put");
		check(received[i], sent[i], "MPI_Get");
	}
}

/* Every rank draws tickets from rank 0; together they must hold each number once. */
static void draw_tickets(MPI_Win window)
{
	long one = 1, ticket, mine = 0, all, drawn = (long)ranks * INCREMENTS;

	MPI_Win_lock_all(0, window);
	for (int i = 0; i < INCREMENTS; i++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, LARGEST, MPI_SUM, window);
		MPI_Win_flush(0, window);
		mine += ticket;
	}
	MPI_Win_unlock_all(window);
	MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	check(all, drawn * (drawn - 1) / 2, "MPI_Fetch_and_op");
}

int main(int argc, char **argv)
{
	static const int counts[] = { 1, 1000, LARGEST };
	static long exposed[LARGEST + 1];
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Alloc_mem(sizeof(long) * ranks * LARGEST, MPI_INFO_NULL, &sent);
	MPI_Alloc_mem(sizeof(long) * ranks * LARGEST, MPI_INFO_NULL, &received);
	MPI_Win_create(exposed, sizeof(exposed), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
		collectives(counts[i]);
		put_and_get(window, exposed, counts[i]);
	}
	draw_tickets(window);
	MPI_Win_free(&window);
	MPI_Free_mem(sent);
	MPI_Free_mem(received);
	if (!rank)
		printf("%d ranks agree\n", ranks);
	return MPI_Finalize();
}
