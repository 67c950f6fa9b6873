/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: mangle SEED COUNT FILE DIRECTORY
 * Writes COUNT damaged copies of a trace or stats file. The damage follows from SEED.
 */
#include "hfi1u/compiler.h"
#include "hfi1u/random.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SIZE (2 * MIB)
#define PAGE 4096
#define HEADER_BYTES 208

static uint8_t original[MAX_SIZE], copy[MAX_SIZE];
static uint64_t random_state;

static uint32_t below(uint32_t limit)
{
	return random_below(&random_state, limit);
}

/* Headers start pages, and much of the rest is zeroes that no reader looks at. */
static size_t pick_place(size_t size)
{
	if (!below(3))
		return (below(2) ? 0 : below(size / PAGE) * PAGE) + below(HEADER_BYTES);
	for (;;) {
		size_t place = below(size);

		if (original[place])
			return place;
	}
}

static void damage(size_t size)
{
	static const uint64_t extremes[] = { 0,       1,       8,           UINT16_MAX,
					     BIT(24), BIT(32), BITS(62, 0), BIT(63),
					     -4096,   -8,      UINT64_MAX };
	size_t place = pick_place(size);
	uint64_t word = below(4) ? extremes[below(ARRAY_SIZE(extremes))] : below(size);

	switch (below(4)) {
	case 0:
		copy[place] ^= BIT(below(8));
		break;
	case 1:
		copy[place] = "0123456789\t\n\"\\{%"[below(16)];
		break;
	case 2:
		copy[place] = original[pick_place(size)];
		break;
	default:
		memcpy(&copy[align_down(place, sizeof(word))], &word, sizeof(word));
	}
}

int main(int argc, char **argv)
{
	FILE *file = argc == 5 ? fopen(argv[3], "r") : NULL;

	if (!file)
		errx(EXIT_FAILURE, "give a seed, a count, a file that exists and a directory");
	size_t size = fread(original, 1, sizeof(original), file);

	fclose(file);
	if (size < PAGE)
		errx(EXIT_FAILURE, "%s is too short", argv[3]);
	random_state = strtoull(argv[1], NULL, 0);
	for (unsigned long count = strtoul(argv[2], NULL, 0); count; count--) {
		char path[PATH_MAX];

		memcpy(copy, original, size);
		for (uint32_t times = 1 << below(6); times; times--)
			damage(size);
		snprintf(path, sizeof(path), "%s/%lu-%s", argv[4], count, basename(argv[3]));
		file = fopen(path, "w");
		if (!file || !fwrite(copy, below(8) ? size : 1 + below(size), 1, file) ||
		    fclose(file))
			err(EXIT_FAILURE, "%s", path);
	}
	return EXIT_SUCCESS;
}
