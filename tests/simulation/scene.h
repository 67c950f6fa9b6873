/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The simulation's two hosts with nothing left to chance, for cmocka tests that follow a script.
 * The network is perfect but for the packets that a test picks out.
 */
#pragma once

#include "buffer.h"
#include "network.h"
#include "world.h"

#include <setjmp.h>
#include <stdarg.h>

/* It needs the two above. */
#include <cmocka.h>

#define SCENE_PAIRS 40
#define SCENE_PACKETS 8192
#define SCENE_HEADER_BYTES 128
#define SCENE_TIMEOUT_CODE 12
#define SCENE_TIMEOUT (4096ULL << SCENE_TIMEOUT_CODE)
/* The first PSN in each direction. */
#define REQUESTER_PSN 0x123456
#define RESPONDER_PSN 0x654321

struct pair {
	struct ibv_qp *requester;
	struct ibv_qp *responder;
};

/* The start of a packet that was sent. */
struct sighting {
	uint32_t length;
	union {
		struct tid_header header;
		uint8_t bytes[SCENE_HEADER_BYTES];
	};
};

extern struct scene {
	struct host hosts[2]; /* the requesters', then the responders' */
	struct qp_settings settings;
	/* If set, returns whether a packet is lost. */
	bool (*loses)(const struct parcel *parcel);
	bool responder_sleeps;

	struct pair pairs[SCENE_PAIRS];
	uint32_t pair_count;
	struct sighting sent[SCENE_PACKETS];
	uint32_t sent_count;
	struct ibv_wc completions[4 * SCENE_PAIRS];
	uint32_t completion_count;
} scene;

/* Each test ends by requiring that nothing has leaked, and no byte has strayed. */
int scene_open(void **state);
int scene_close(void **state);
#define scene_test(name) cmocka_unit_test_setup_teardown(name, scene_open, scene_close)

/* With the scene's settings. Each end of an RC pair has then heard from the other. */
struct pair *scene_connect(enum ibv_qp_type type);

struct transfer {
	struct buffer *source;
	struct buffer *sink;
};

/* Posts a write or a read between two new regions of whole pages. Its ID is the pair's index. */
struct transfer scene_start(const struct pair *pair, enum ibv_wr_opcode opcode, uint32_t length);
void scene_post(const struct pair *pair, enum ibv_wr_opcode opcode, struct transfer transfer);
/* Posts any request, signaled. */
void scene_post_request(const struct pair *pair, struct ibv_send_wr request);

/* Runs until nothing more can happen within @duration, and lets that pass. */
void scene_run(uint64_t duration);
/* Requires @count completions since the last call, all successful. */
void scene_expect_successes(uint32_t count);

/* Forgets the packets sent so far. */
void scene_clear(void);
uint32_t scene_count(uint8_t opcode);
/* The packet with @opcode that followed @index others. */
const struct sighting *scene_find(uint8_t opcode, uint32_t index);
