/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds objects by a number. A balanced tree, so that no choice of numbers by a peer slows it. */
#pragma once

#include "hfi1u/compiler.h"

struct cm_index {
	void *root;
};

/* Embedded in the object. Zeroed, it is in no index. */
struct cm_key {
	uint64_t value;
	struct cm_index *index;
};

/* False if the value is taken, or memory has run out. */
bool cm_index_add(struct cm_index *index, struct cm_key *key, uint64_t value);
struct cm_key *cm_index_find(const struct cm_index *index, uint64_t value);
/* Harmless on a key that is in no index. */
void cm_index_remove(struct cm_key *key);

#define cm_index_get(index, value, type, member)                    \
	({                                                          \
		struct cm_key *found = cm_index_find(index, value); \
		found ? container_of(found, type, member) : NULL;   \
	})
