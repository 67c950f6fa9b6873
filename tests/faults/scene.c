/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "scene.h"

#include "stats/snapshot.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct end near, far;

void end_open(struct end *end, uint32_t psn)
{
	endpoint_open(&end->endpoint,
		      &(struct endpoint_settings){ .psn = psn, .timeout = LONG_TIMEOUT });
	end->region = endpoint_add_region(&end->endpoint, SCENE_BYTES);
	end->qpn = end->endpoint.qp->qp_num;
}

void end_close(struct end *end)
{
	if (!end->region)
		return;
	end_destroy_qp(end);
	endpoint_remove_region(end->region);
	endpoint_close(&end->endpoint);
	end->region = NULL;
}

struct card end_card(const struct end *end)
{
	return (struct card){ end->endpoint.address, (uintptr_t)end->region->addr,
			      end->region->rkey };
}

void end_aim(struct end *end, struct card peer)
{
	end->peer = peer;
	end->path = endpoint_path(&end->endpoint, &peer.address);
}

void end_connect(struct end *end)
{
	endpoint_advance(&end->endpoint, end->path, IBV_QPS_RTS);
}

void end_destroy_qp(struct end *end)
{
	if (end->endpoint.qp)
		assert_int_equal(ibv_destroy_qp(end->endpoint.qp), 0);
	end->endpoint.qp = NULL;
}

void end_move_to(struct end *end, enum ibv_qp_state state)
{
	assert_int_equal(ibv_modify_qp(end->endpoint.qp, &(struct ibv_qp_attr){ .qp_state = state },
				       IBV_QP_STATE),
			 0);
}

enum ibv_qp_state end_state(struct end *end)
{
	struct ibv_qp_init_attr initial;
	struct ibv_qp_attr attributes;

	assert_int_equal(ibv_query_qp(end->endpoint.qp, &attributes, IBV_QP_STATE, &initial), 0);
	return attributes.qp_state;
}

void end_make_impatient(struct end *end)
{
	end->path.timeout = SHORTEST_TIMEOUT;
	end->path.retry_cnt = 1;
}

int scene_set_up(void **state UNUSED)
{
	/* Ours is loaded, and the shell has no use for it or for a sanitizer. */
	unsetenv("LD_PRELOAD");
	end_open(&near, NEAR_PSN);
	end_open(&far, FAR_PSN);
	end_aim(&near, end_card(&far));
	end_aim(&far, end_card(&near));
	return 0;
}

int scene_tear_down(void **state UNUSED)
{
	set_faults("none");
	end_close(&near);
	end_close(&far);
	return 0;
}

void scene_connect(void)
{
	end_connect(&near);
	end_connect(&far);
}

void scene_connect_for_tid(void)
{
	scene_connect();
	end_transfer(&near, IBV_WR_RDMA_WRITE, 8);
	end_transfer(&near, IBV_WR_RDMA_WRITE, 256 * KIB);
	assert_int_equal(qp_record(near.qpn).tid_write_requests, 1);
}

struct ibv_send_wr end_request(struct end *end, enum ibv_wr_opcode opcode, uint32_t length,
			       uint64_t id)
{
	static struct ibv_sge piece;
	struct ibv_send_wr request = { .wr_id = id,
				       .sg_list = &piece,
				       .num_sge = 1,
				       .opcode = opcode,
				       .send_flags = IBV_SEND_SIGNALED,
				       .wr.rdma = { end->peer.memory, end->peer.rkey } };

	piece = (struct ibv_sge){ (uintptr_t)end->region->addr, length, end->region->lkey };
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		request.wr.atomic.compare_add = 5;
		request.wr.atomic.swap = 6;
		request.wr.atomic.rkey = end->peer.rkey;
	}
	return request;
}

void end_post(struct end *end, enum ibv_wr_opcode opcode, uint32_t length, uint64_t id)
{
	struct ibv_send_wr request = end_request(end, opcode, length, id);

	endpoint_post_send(&end->endpoint, &request);
}

void end_post_receive(struct end *end, uint32_t length, uint64_t id)
{
	struct ibv_sge piece = { (uintptr_t)end->region->addr, length, end->region->lkey };

	endpoint_post_receive(
		&end->endpoint,
		&(struct ibv_recv_wr){ .wr_id = id, .sg_list = &piece, .num_sge = 1 });
}

static struct ibv_wc expect_completion(const struct end *end, struct ibv_cq *cq, uint64_t id,
				       enum ibv_wc_status status)
{
	struct ibv_wc completion = endpoint_await(cq);

	assert_string_equal(ibv_wc_status_str(completion.status), ibv_wc_status_str(status));
	assert_int_equal(completion.wr_id, id);
	assert_int_equal(completion.qp_num, end->qpn);
	return completion;
}

struct ibv_wc expect_sent(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	return expect_completion(end, end->endpoint.send_cq, id, status);
}

struct ibv_wc expect_received(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	return expect_completion(end, end->endpoint.receive_cq, id, status);
}

void expect_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_return_code(ibv_get_async_event(end->endpoint.context, &event), errno);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
}

void end_transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	end_post(end, opcode, length, length);
	expect_sent(end, length, IBV_WC_SUCCESS);
}

static _Noreturn void be_peer(int socket, struct card other, void (*work)(struct end *end))
{
	struct end own;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A failed assertion must not go on to the parent's next test. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	end_open(&own, FAR_PSN);
	end_aim(&own, other);
	end_connect(&own);
	struct card card = end_card(&own);

	/* It answers once the other end is connected, so that no packet of ours is early. */
	if (write(socket, &card, sizeof(card)) < 0 || read(socket, &card, 1) < 0)
		abort();
	if (work)
		work(&own);
	for (;;)
		pause();
}

pid_t peer_start(struct end *end, void (*work)(struct end *end))
{
	struct ibv_qp_attr wishes = end->path;
	struct card card = end_card(end);
	int sockets[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), errno);
	pid_t peer = fork();

	assert_return_code(peer, errno);
	if (!peer)
		be_peer(sockets[1], card, work);
	close(sockets[1]);
	assert_int_equal(read(sockets[0], &card, sizeof(card)), sizeof(card));
	end_aim(end, card);
	end->path.timeout = wishes.timeout;
	end->path.retry_cnt = wishes.retry_cnt;
	end_connect(end);
	assert_int_equal(write(sockets[0], "", 1), 1);
	close(sockets[0]);
	return peer;
}

void peer_kill(pid_t peer)
{
	int status;

	kill(peer, SIGKILL);
	assert_int_equal(waitpid(peer, &status, 0), peer);
	assert_int_equal(status, SIGKILL);
}

const char *shell(const char *format, ...)
{
	static char *output;
	static size_t capacity;
	char command[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	FILE *pipe = popen(command, "r");

	assert_non_null(pipe);
	bool is_empty = getdelim(&output, &capacity, '\0', pipe) < 0;

	if (pclose(pipe))
		fail_msg("failed: %s", command);
	return is_empty ? "" : output;
}

void expect_text(const char *text, const char *format, ...)
{
	char wanted[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(wanted, sizeof(wanted), format, arguments);
	va_end(arguments);
	if (!strstr(text, wanted))
		fail_msg("expected \"%s\" in:\n%s", wanted, text);
}

struct reading {
	struct record_set set;
	struct stats_snapshot snapshot;
};

static void read_stats(struct reading *reading)
{
	reading->set = (struct record_set){ .format = STATS_FORMAT };
	record_set_add_directory(&reading->set, getenv("HFI1U_DIR"), 0);
	assert_true(stats_snapshot_take(&reading->snapshot, &reading->set));
}

static void forget_stats(struct reading *reading)
{
	stats_snapshot_free(&reading->snapshot);
	record_set_close(&reading->set);
}

struct qp_stats qp_record(uint32_t qpn)
{
	struct stats_slot newest = { 0 };
	struct reading reading;

	read_stats(&reading);
	stats_for_each(record, &reading.snapshot, STATS_QP)
		if (record->slot.qp.qpn == qpn &&
		    record->slot.trailer.created > newest.trailer.created)
			newest = record->slot;
	forget_stats(&reading);
	assert_int_equal(newest.qp.qpn, qpn);
	return newest.qp;
}

uint64_t lane_total(size_t offset)
{
	const struct schema_field field = { .offset = offset, .size = sizeof(uint64_t) };
	struct reading reading;
	uint64_t total = 0;

	read_stats(&reading);
	stats_for_each(record, &reading.snapshot, STATS_LANE)
		total += field_load(&field, &record->slot.lane);
	forget_stats(&reading);
	return total;
}
