/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "endpoint.h"

#include "hfi1u/compiler.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PORT 1
#define WANTED_INLINE 256
#define MAX_READS 16
#define RETRY_LIMIT 7 /* for RNR, no limit at all */
#define RNR_TIMER_640_US 12
#define POLLS_PER_YIELD 256
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* For verbs that return an errno. */
static void check(int error, const char *verb)
{
	errno = error;
	if (error)
		err(EXIT_FAILURE, "%s", verb);
}

/* For verbs that return an object. */
static void *created(void *object, const char *verb)
{
	if (!object)
		err(EXIT_FAILURE, "%s", verb);
	return object;
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = created(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct ibv_device **device = devices;

	while (*device && name && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!*device)
		errx(EXIT_FAILURE, "there is no device %s; see ibv_devices", name ?: "at all");

	struct ibv_context *context = created(ibv_open_device(*device), "ibv_open_device");

	ibv_free_device_list(devices);
	return context;
}

static struct ibv_cq *create_cq(const struct endpoint *endpoint)
{
	struct ibv_comp_channel *channel = NULL;

	if (endpoint->settings.events)
		channel = created(ibv_create_comp_channel(endpoint->context),
				  "ibv_create_comp_channel");
	return created(ibv_create_cq(endpoint->context, ENDPOINT_QUEUE_DEPTH, NULL, channel, 0),
		       "ibv_create_cq");
}

static void destroy_cq(struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq->channel;

	check(ibv_destroy_cq(cq), "ibv_destroy_cq");
	if (channel)
		check(ibv_destroy_comp_channel(channel), "ibv_destroy_comp_channel");
}

static void create_qp(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr attributes = {
		.qp_type = endpoint->settings.type ?: IBV_QPT_RC,
		.send_cq = endpoint->send_cq,
		.recv_cq = endpoint->receive_cq,
		.cap = { .max_send_wr = ENDPOINT_QUEUE_DEPTH,
			 .max_recv_wr = ENDPOINT_QUEUE_DEPTH,
			 .max_send_sge = ENDPOINT_MAX_PIECES,
			 .max_recv_sge = ENDPOINT_MAX_PIECES,
			 .max_inline_data = WANTED_INLINE },
	};

	endpoint->qp = ibv_create_qp(endpoint->pd, &attributes);
	if (!endpoint->qp) {
		attributes.cap.max_inline_data = 0;
		endpoint->qp = created(ibv_create_qp(endpoint->pd, &attributes), "ibv_create_qp");
	}
	endpoint->max_inline = attributes.cap.max_inline_data;
}

static void find_address(struct endpoint *endpoint)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;

	check(ibv_query_device(endpoint->context, &device), "ibv_query_device");
	check(ibv_query_port(endpoint->context, PORT, &port), "ibv_query_port");
	endpoint->ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	endpoint->address = (struct endpoint_address){
		.qpn = endpoint->qp->qp_num,
		.psn = endpoint->settings.psn,
		.lid = port.lid,
		.chosen_mtu = endpoint->settings.mtu,
		.port_mtu = port.active_mtu,
		.reads = MIN(device.max_qp_rd_atom, MAX_READS),
	};
	if (ibv_query_gid(endpoint->context, PORT, 0, &endpoint->address.gid))
		err(EXIT_FAILURE, "ibv_query_gid");
}

void endpoint_open(struct endpoint *endpoint, const struct endpoint_settings *settings)
{
	*endpoint = (struct endpoint){ .settings = *settings,
				       .context = open_device(settings->device) };
	endpoint->pd = created(ibv_alloc_pd(endpoint->context), "ibv_alloc_pd");
	endpoint->send_cq = create_cq(endpoint);
	endpoint->receive_cq = create_cq(endpoint);
	create_qp(endpoint);
	find_address(endpoint);
}

struct ibv_qp_attr endpoint_path(const struct endpoint *endpoint,
				 const struct endpoint_address *peer)
{
	const struct endpoint_address *own = &endpoint->address;
	uint8_t retries = endpoint->settings.impatient ? 1 : RETRY_LIMIT;

	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qkey = ENDPOINT_QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = own->chosen_mtu ?: peer->chosen_mtu ?: MIN(own->port_mtu, peer->port_mtu),
		.ah_attr = { .port_num = PORT,
			     .dlid = peer->lid,
			     .is_global = endpoint->ethernet,
			     .grh = { .dgid = peer->gid, .hop_limit = 1 } },
		.dest_qp_num = peer->qpn,
		.rq_psn = peer->psn,
		.sq_psn = own->psn,
		.max_dest_rd_atomic = own->reads,
		.max_rd_atomic = MIN(own->reads, peer->reads),
		.min_rnr_timer = RNR_TIMER_640_US,
		.timeout = endpoint->settings.timeout,
		.retry_cnt = retries,
		.rnr_retry = retries,
	};
}

#define TO_INIT (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define TO_PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

static const int required_attributes[][IBV_QPS_RTS + 1] = {
	[IBV_QPT_RC][IBV_QPS_INIT] = TO_INIT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPT_RC][IBV_QPS_RTR] = TO_PEER | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	[IBV_QPT_RC][IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT |
				    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
	[IBV_QPT_UC][IBV_QPS_INIT] = TO_INIT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPT_UC][IBV_QPS_RTR] = TO_PEER,
	[IBV_QPT_UC][IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	[IBV_QPT_UD][IBV_QPS_INIT] = TO_INIT | IBV_QP_QKEY,
	[IBV_QPT_UD][IBV_QPS_RTS] = IBV_QP_SQ_PSN,
};

void endpoint_advance(struct endpoint *endpoint, struct ibv_qp_attr attributes,
		      enum ibv_qp_state goal)
{
	enum ibv_qp_type type = endpoint->qp->qp_type;

	for (enum ibv_qp_state state = endpoint->qp->state + 1; state <= goal; state++) {
		attributes.qp_state = state;
		check(ibv_modify_qp(endpoint->qp, &attributes,
				    IBV_QP_STATE | required_attributes[type][state]),
		      "ibv_modify_qp");
	}
	if (type == IBV_QPT_UD && !endpoint->ah)
		endpoint->ah =
			created(ibv_create_ah(endpoint->pd, &attributes.ah_attr), "ibv_create_ah");
}

void endpoint_connect(struct endpoint *endpoint, const struct endpoint_address *peer)
{
	endpoint_advance(endpoint, endpoint_path(endpoint, peer), IBV_QPS_RTS);
}

void endpoint_close(struct endpoint *endpoint)
{
	if (endpoint->qp)
		check(ibv_destroy_qp(endpoint->qp), "ibv_destroy_qp");
	if (endpoint->ah)
		check(ibv_destroy_ah(endpoint->ah), "ibv_destroy_ah");
	destroy_cq(endpoint->send_cq);
	destroy_cq(endpoint->receive_cq);
	check(ibv_dealloc_pd(endpoint->pd), "ibv_dealloc_pd");
	if (ibv_close_device(endpoint->context))
		err(EXIT_FAILURE, "ibv_close_device");
}

struct ibv_mr *endpoint_add_region(struct endpoint *endpoint, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", size);
	return created(ibv_reg_mr(endpoint->pd, memory, size,
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS),
		       "ibv_reg_mr");
}

void endpoint_remove_region(struct ibv_mr *region)
{
	void *memory = region->addr;
	size_t size = region->length;

	check(ibv_dereg_mr(region), "ibv_dereg_mr");
	munmap(memory, size);
}

void endpoint_post_send(struct endpoint *endpoint, struct ibv_send_wr *requests)
{
	struct ibv_send_wr *refused;

	check(ibv_post_send(endpoint->qp, requests, &refused), "ibv_post_send");
}

void endpoint_post_receive(struct endpoint *endpoint, struct ibv_recv_wr *requests)
{
	struct ibv_recv_wr *refused;

	check(ibv_post_recv(endpoint->qp, requests, &refused), "ibv_post_recv");
}

bool endpoint_poll(struct ibv_cq *cq, struct ibv_wc *completion)
{
	int count = ibv_poll_cq(cq, 1, completion);

	if (count < 0)
		errx(EXIT_FAILURE, "ibv_poll_cq failed");
	return count;
}

struct ibv_wc endpoint_await(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	for (unsigned int polls = 1; !endpoint_poll(cq, &completion); polls++) {
		void *unused;

		if (!cq->channel) {
			if (polls % POLLS_PER_YIELD == 0)
				sched_yield();
			continue;
		}
		check(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
		if (endpoint_poll(cq, &completion))
			break;
		if (ibv_get_cq_event(cq->channel, &cq, &unused))
			err(EXIT_FAILURE, "ibv_get_cq_event");
		ibv_ack_cq_events(cq, 1);
	}
	return completion;
}
