/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * For tests that run under hfi1u-run and make things go wrong: both ends of a connection, each on a
 * lane of its own, with the tools and the stats to hand.
 */
#pragma once

#include "endpoint.h"
#include "stats/stats.h"

#undef fail /* cmocka has its own */
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#define SCENE_BYTES (2 * MIB)
#define NEAR_PSN 0x1000
#define FAR_PSN 0x2000
#define SHORTEST_TIMEOUT 12 /* 17 ms */
#define LONG_TIMEOUT 22     /* 17 s: nothing is resent, however busy the machine */

/* What one end needs to know of the other. */
struct card {
	struct endpoint_address address;
	uint64_t memory;
	uint32_t rkey;
};

struct end {
	struct endpoint endpoint;
	struct ibv_mr *region;
	struct ibv_qp_attr path; /* to the peer; a test may change it before connecting */
	struct card peer;
	uint32_t qpn;
};

/* Each test begins with these two open, in RESET, with paths to each other. It ends with no faults.
 */
extern struct end near, far;

int scene_set_up(void **state);
int scene_tear_down(void **state);
#define scene_test(name) cmocka_unit_test_setup_teardown(name, scene_set_up, scene_tear_down)

void end_open(struct end *end, uint32_t psn);
void end_close(struct end *end);
struct card end_card(const struct end *end);
void end_aim(struct end *end, struct card peer);
void end_connect(struct end *end);
void end_destroy_qp(struct end *end);
void end_move_to(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state end_state(struct end *end);

void scene_connect(void);
/* Connects, and exchanges enough for large transfers to go by TID RDMA. */
void scene_connect_for_tid(void);
/* Has @end give up 50 ms after it last heard from its peer. */
void end_make_impatient(struct end *end);

/* Signalled requests for the start of each end's region. */
struct ibv_send_wr end_request(struct end *end, enum ibv_wr_opcode opcode, uint32_t length,
			       uint64_t id);
void end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, uint64_t id);
void end_post_receive(struct end *end, uint32_t length, uint64_t id);

/* The next completion must be that one, and of this QP. */
struct ibv_wc expect_sent(struct end *end, uint64_t id, enum ibv_wc_status status);
struct ibv_wc expect_received(struct end *end, uint64_t id, enum ibv_wc_status status);
void expect_event(struct end *end, enum ibv_event_type type);

/* Posts a request and waits for it to succeed. */
void end_transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length);

/*
 * Runs @work in another process, on an end that is aimed at @end and @end at it. Returns when that
 * one is connected. The process lives on after @work, until it is killed.
 */
pid_t peer_start(struct end *end, void (*work)(struct end *end));
void peer_kill(pid_t peer);

/* The standard output of a shell command, which must succeed. Valid until the next call. */
const char *shell(const char *format, ...) PRINTF_LIKE(1, 2);
#define set_faults(...) shell("hfi1u-ctl fault " __VA_ARGS__)
void expect_text(const char *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* The newest record of that QP, and a counter's sum over every lane of the fabric. */
struct qp_stats qp_record(uint32_t qpn);
uint64_t lane_total(size_t offset);
#define lane_counter(name) lane_total(offsetof(struct lane_stats, name))

/* The test's time limit is the only deadline. */
#define await(condition)     \
	while (!(condition)) \
	usleep(1000)
