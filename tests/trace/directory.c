/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "directory.h"

#include "stats/stats.h"
#include "trace/trace.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEMPLATE "/tmp/hfi1u-records.XXXXXX"

char directory[] = TEMPLATE;

int directory_make(void **state UNUSED)
{
	memcpy(directory, TEMPLATE, sizeof(directory));
	unsetenv("HFI1U_TRACE_SIZE");
	unsetenv("HFI1U_TRACE_MODE");
	return !mkdtemp(directory);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

int directory_remove(void **state UNUSED)
{
	return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

pid_t writer_start(const char *globs, void (*work)(void))
{
	struct failure failure;
	pid_t writer = fork();

	assert_return_code(writer, errno);
	if (writer)
		return writer;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("HFI1U_TRACE", globs, true);
	if (trace_open(directory, &failure) || stats_open(directory, &failure)) {
		fprintf(stderr, "%s\n", failure.text);
		_exit(EXIT_FAILURE);
	}
	work();
	_exit(EXIT_SUCCESS);
}

static int await_status(pid_t writer, int options)
{
	int status;

	assert_int_equal(waitpid(writer, &status, options), writer);
	return status;
}

void writer_finish(pid_t writer)
{
	assert_int_equal(await_status(writer, 0), 0);
}

void writer_kill(pid_t writer)
{
	kill(writer, SIGKILL);
	assert_int_equal(await_status(writer, 0), SIGKILL);
}

void writer_pause(void)
{
	raise(SIGSTOP);
}

void writer_await_pause(pid_t writer)
{
	int status = await_status(writer, WUNTRACED);

	assert_true(WIFSTOPPED(status));
}

void writer_resume(pid_t writer)
{
	kill(writer, SIGCONT);
}
