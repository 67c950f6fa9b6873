/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Pipes whose two ends are one descriptor, so that a reader never meets end of file, nor a writer
 * SIGPIPE. The descriptors are close-on-exec, and neither call is a cancellation point.
 */
#pragma once

/* @flags is 0 or O_NONBLOCK. */
int pipe_create(int flags, int *descriptor);

/* Another open file description of @pipe, with flags of its own. */
int pipe_reopen(int pipe, int flags, int *descriptor);
