/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The preload, in a program that treats descriptors, threads and signals as roughly as it may. */
#include "ends.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 7471
#define NOWHERE "198.18.255.254"
#define THREADS 4
#define ROUNDS 100

static struct rdma_event_channel *channel;

static int set_up(void **state UNUSED)
{
	channel = new_channel();
	return 0;
}

static int tear_down(void **state UNUSED)
{
	rdma_destroy_event_channel(channel);
	return 0;
}

/* An event is queued by the time that this returns. */
static struct rdma_cm_id *raise_event(void)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addr(id, NULL, ip(NOWHERE, PORT), 0));
	return id;
}

static void assert_channel_works(void)
{
	struct rdma_cm_id *id = raise_event();

	assert_true(is_readable(channel->fd));
	expect(channel, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	assert_false(is_readable(channel->fd));
	end_id(id);
}

static bool port_is_taken(void)
{
	struct rdma_cm_id *id = new_id(NULL, RDMA_PS_TCP);
	bool taken = rdma_bind_addr(id, ip("0.0.0.0", PORT));

	end_id(id);
	return taken;
}

static void move_channel_to(int descriptor)
{
	struct stat status;

	assert_ok(descriptor);
	close(channel->fd);
	channel->fd = descriptor;
	assert_ok(fstat(descriptor, &status));
	assert_true(S_ISCHR(status.st_mode));
	assert_channel_works();
}

static void any_duplicate_is_the_same_channel(void **state UNUSED)
{
	struct rdma_cm_id *listener = start_listener(channel, ip("0.0.0.0", PORT));

	move_channel_to(dup(channel->fd));
	move_channel_to(dup2(channel->fd, 100));
	move_channel_to(fcntl(channel->fd, F_DUPFD_CLOEXEC, 200));
	move_channel_to(syscall(SYS_dup, channel->fd));
	assert_true(port_is_taken());
	end_id(listener);
}

static void a_closed_number_is_an_ordinary_one_again(void **state UNUSED)
{
	struct rdma_cm_id *listener = start_listener(channel, ip("0.0.0.0", PORT));
	int number = channel->fd, ends[2];
	struct stat status;

	assert_ok(pipe(ends));
	assert_ok(close_range(number, number, 0));
	assert_false(port_is_taken());

	assert_ok(dup2(ends[0], number));
	assert_refused(write(number, "x", 1), EBADF);
	assert_ok(fstat(number, &status));
	assert_true(S_ISFIFO(status.st_mode));
	assert_ok(dup2(ends[1], number));
	assert_int_equal(write(number, "x", 1), 1);
	assert_true(is_readable(ends[0]));

	close(ends[0]);
	close(ends[1]);
	assert_ok(dup2(open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC), number));
	assert_int_equal(rdma_destroy_id(listener), -1);
}

static void closing_every_other_descriptor_harms_nothing(void **state UNUSED)
{
	pid_t child = fork();
	int status;

	if (!child) {
		move_channel_to(dup2(channel->fd, 100));
		close_range(STDERR_FILENO + 1, 99, 0);
		close_range(101, ~0U, 0);
		assert_channel_works();
		_exit(42);
	}
	waitpid(child, &status, 0);
	assert_int_equal(status, W_EXITCODE(42, 0));
	assert_channel_works();
}

static void a_child_keeps_a_channel_open_until_it_execs(void **state UNUSED)
{
	struct rdma_cm_id *listener = start_listener(channel, ip("0.0.0.0", PORT));
	int go[2], gone[2];
	char byte;

	assert_ok(pipe2(go, O_CLOEXEC) | pipe2(gone, 0));

	pid_t child = fork();

	if (!child && read(go[0], &byte, 1) == 1 && dup2(gone[1], STDOUT_FILENO) >= 0)
		execl("/bin/sh", "sh", "-c", "echo; exec sleep 60", NULL);
	assert_true(child > 0);
	assert_ok(dup2(go[0], channel->fd));
	assert_true(port_is_taken());
	assert_int_equal(write(go[1], "", 1), 1);
	assert_int_equal(read(gone[0], &byte, 1), 1);
	assert_false(port_is_taken());
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	(void)listener;
}

static _Atomic pid_t waiter;

static void *wait_for_event(void *unused UNUSED)
{
	struct rdma_cm_event *event;

	waiter = gettid();
	if (rdma_get_cm_event(channel, &event))
		return (void *)(intptr_t)errno;
	rdma_ack_cm_event(event);
	return NULL;
}

static void await_sleeping_waiter(void)
{
	for (long call = -1; call != SYS_read; usleep(100)) {
		char path[64], line[32] = "";

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", waiter);

		FILE *file = fopen(path, "r");

		if (file && fgets(line, sizeof(line), file) && line[1] == ' ')
			call = strtol(line, NULL, 10);
		if (file)
			fclose(file);
	}
}

static pthread_t start_waiter(void)
{
	pthread_t thread;

	waiter = 0;
	assert_int_equal(pthread_create(&thread, NULL, wait_for_event, NULL), 0);
	await_sleeping_waiter();
	return thread;
}

static intptr_t join(pthread_t thread)
{
	void *result;

	pthread_join(thread, &result);
	return (intptr_t)result;
}

static void a_waiting_thread_can_be_cancelled(void **state UNUSED)
{
	int descriptors = count_descriptors(0);
	pthread_t thread = start_waiter();

	pthread_cancel(thread);
	assert_int_equal(join(thread), (intptr_t)PTHREAD_CANCELED);
	assert_int_equal(count_descriptors(0), descriptors);
	assert_channel_works();
}

/* rping, for one, closes its channel under a thread that is still waiting on it. */
static void a_wait_outlasts_its_descriptor(void **state UNUSED)
{
	int descriptors = count_descriptors(0);
	pthread_t thread = start_waiter();
	struct rdma_event_channel moved = { dup(channel->fd) };
	struct rdma_cm_id *id = new_id(&moved, RDMA_PS_TCP);

	assert_ok(close(channel->fd));
	assert_ok(rdma_resolve_addr(id, NULL, ip(NOWHERE, PORT), 0));
	assert_int_equal(join(thread), 0);
	end_id(id);
	channel->fd = moved.fd;
	assert_int_equal(count_descriptors(0), descriptors);
}

/* librdmacm cleans up after a failure, and expects errno to say afterwards what that was. */
static void a_command_that_succeeds_keeps_errno(void **state UNUSED)
{
	struct rdma_addrinfo nowhere = { .ai_family = AF_INET,
					 .ai_qp_type = IBV_QPT_RC,
					 .ai_port_space = RDMA_PS_TCP,
					 .ai_dst_len = sizeof(struct sockaddr_in),
					 .ai_dst_addr = ip(NOWHERE, PORT) };
	struct rdma_cm_id *id;

	assert_int_equal(rdma_create_ep(&id, &nowhere, NULL, NULL), -1);
	assert_int_equal(errno, ETIMEDOUT);
}

static atomic_int signals_caught;

static void count_signal(int number UNUSED)
{
	signals_caught++;
}

static void catch_signal(int number, int flags)
{
	signals_caught = 0;
	sigaction(number, &(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags },
		  NULL);
}

static void a_signal_interrupts_a_wait(void **state UNUSED)
{
	pthread_t thread = start_waiter();

	catch_signal(SIGUSR1, 0);
	pthread_kill(thread, SIGUSR1);
	assert_int_equal(join(thread), EINTR);
}

static void a_restarting_signal_does_not(void **state UNUSED)
{
	pthread_t thread = start_waiter();

	catch_signal(SIGUSR1, SA_RESTART);
	pthread_kill(thread, SIGUSR1);
	while (!signals_caught)
		usleep(100);

	struct rdma_cm_id *id = raise_event();

	assert_int_equal(join(thread), 0);
	end_id(id);
}

static void no_signal_interrupts_any_other_command(void **state UNUSED)
{
	catch_signal(SIGALRM, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	while (signals_caught < 500)
		end_id(raise_event());
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void *take_events(void *unused UNUSED)
{
	void *error = NULL;

	for (int round = 0; round < ROUNDS && !error; round++)
		error = wait_for_event(NULL);
	return error;
}

static void threads_that_share_a_channel_get_each_event_once(void **state UNUSED)
{
	struct rdma_cm_id *ids[THREADS * ROUNDS];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, take_events, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = raise_event();
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(join(threads[i]), 0);
	assert_false(is_readable(channel->fd));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		end_id(ids[i]);
}

static void a_malformed_command_is_refused(void **state UNUSED)
{
	const uint32_t too_long[] = { 0, 24 }, unknown[] = { 999, 0 };

	assert_refused(write(channel->fd, unknown, 4), EINVAL);
	assert_refused(write(channel->fd, unknown, sizeof(unknown)), EINVAL);
	assert_refused(write(channel->fd, too_long, sizeof(too_long)), EINVAL);
	assert_channel_works();
}

static void unrelated_calls_keep_their_results(void **state UNUSED)
{
	int directory = open(getenv("SCRATCH") ?: ".", O_PATH), full = open("/dev/full", O_WRONLY);
	int file = openat(directory, "made", O_CREAT | O_WRONLY, 0604);
	struct stat status;

	assert_ok(fstat(file, &status));
	assert_int_equal(status.st_mode, S_IFREG | 0604);
	assert_refused(write(full, "x", 1), ENOSPC);
	assert_refused(write(-1, "x", 1), EBADF);
	assert_refused(access("/dev/infiniband/rdma_cm2", F_OK), ENOENT);
	assert_refused(access("/sys/class/infiniband/hfi1u_00", F_OK), ENOENT);
	errno = EXDEV;
	assert_int_equal(access("/sys/class/infiniband/hfi1u_0/node_guid", R_OK), 0);
	assert_int_equal(errno, EXDEV);
	close(directory);
	close(full);
	close(file);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_duplicate_is_the_same_channel),
		TEST(a_closed_number_is_an_ordinary_one_again),
		TEST(closing_every_other_descriptor_harms_nothing),
		TEST(a_child_keeps_a_channel_open_until_it_execs),
		TEST(a_waiting_thread_can_be_cancelled),
		TEST(a_wait_outlasts_its_descriptor),
		TEST(a_command_that_succeeds_keeps_errno),
		TEST(a_signal_interrupts_a_wait),
		TEST(a_restarting_signal_does_not),
		TEST(no_signal_interrupts_any_other_command),
		TEST(threads_that_share_a_channel_get_each_event_once),
		TEST(a_malformed_command_is_refused),
		TEST(unrelated_calls_keep_their_results),
	};

	umask(0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
