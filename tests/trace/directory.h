/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* For tests of record files: a directory for each case, and writers in processes of their own. */
#pragma once

#include "hfi1u/failure.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* cmocka has a fail() of its own. */
#undef fail
#include <cmocka.h>

extern char directory[];

int directory_make(void **state);
int directory_remove(void **state);

#define test_in_directory(name) \
	cmocka_unit_test_setup_teardown(name, directory_make, directory_remove)

/* Runs @work in a child that has opened its trace and stats files, with HFI1U_TRACE as @globs. */
pid_t writer_start(const char *globs, void (*work)(void));

/* The writer must end by returning. */
void writer_finish(pid_t writer);
void writer_kill(pid_t writer);

/* Lets a writer wait for the test: it stops, and the test waits for that and later resumes it. */
void writer_pause(void);
void writer_await_pause(pid_t writer);
void writer_resume(pid_t writer);
