/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decodes the packet headers that events carry. */
#pragma once

#include "hfi1u/compiler.h"

#include <stdio.h>

struct packet_field {
	const char *key;   /* for JSON; only tid_entry_* keys repeat */
	const char *label; /* what the kernel's trace prints before the number */
	int hex_digits;    /* at least; zero for decimal */
	uint64_t number;
	const char *name; /* what the number means, or NULL */
};

typedef void packet_visitor(const struct packet_field *field, void *context);

/* Visits each field that @size bytes hold, in the kernel's order. Any bytes are safe. */
void packet_decode(const uint8_t *bytes, size_t size, packet_visitor *visit, void *context);

/* Each field after a space. */
void packet_print(FILE *out, const uint8_t *bytes, size_t size);
