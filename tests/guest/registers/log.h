/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A driver's writes, read from the adapter's log. Those that only carry a request to something
 * behind the registers are decoded, and get an address of their own above BAR0.
 */
#pragma once

#include "hfi1u/compiler.h"

#define SBUS_ADDRESS(receiver, address) (0x10000000 | (receiver) << 8 | (address))
/* @subject is the field and lane of a command that loads configuration, and otherwise 0. */
#define COMMAND_ADDRESS(command, subject) (0x20000000 | (command) << 16 | (subject))
#define CABLE_ADDRESS(page, offset) (0x30000000 | (page) << 8 | (offset))

struct write {
	uint32_t address;
	uint32_t line;
	uint64_t value;
};

struct log {
	struct write *writes;
	size_t count;
};

/* Reads what follows the log's last reset. Exits if it cannot. */
struct log log_read(const char *path);
