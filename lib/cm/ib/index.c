/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An index of embedded keys, over the C library's trees. */
#include "cm/index.h"

#include <search.h>

static int compare(const void *left, const void *right)
{
	const struct cm_key *a = left, *b = right;

	return (a->value > b->value) - (a->value < b->value);
}

bool cm_index_add(struct cm_index *index, struct cm_key *key, uint64_t value)
{
	key->value = value;

	struct cm_key **node = tsearch(key, &index->root, compare);

	key->index = node && *node == key ? index : NULL;
	return key->index;
}

struct cm_key *cm_index_find(const struct cm_index *index, uint64_t value)
{
	struct cm_key **node = tfind(&(struct cm_key){ .value = value }, &index->root, compare);

	return node ? *node : NULL;
}

void cm_index_remove(struct cm_key *key)
{
	if (key->index)
		tdelete(key, &key->index->root, compare);
	key->index = NULL;
}
