/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What binding asks of modprobe and systemd. The daemon of an adapter is hfi1ud@ADDRESS.service. */
#pragma once

#include "hfi1u/failure.h"

int system_load_module(const char *name, struct failure *failure);

bool system_daemon_is_active(const char *address);
/* Returns when the daemon serves, or with its own reason for failing. */
int system_start_daemon(const char *address, struct failure *failure);
int system_stop_daemon(const char *address, struct failure *failure);
