/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From the header queue to a QP: the checks that every packet must pass. Peers are not trusted. */
#include "lane.h"
#include "multicast.h"
#include "qp.h"
#include "rc.h"
#include "unreliable.h"

#define PACKETS_PER_POLL 32

static COLD void drop(struct lane *lane, const struct packet *packet, enum drop_reason reason,
		      uint32_t qpn)
{
	stats_lane_dropped(lane->stats, reason, be16toh(packet->lrh->slid), qpn);
}

static ALWAYS_INLINE enum drop_reason deliver(struct qp *qp, const struct packet *packet)
{
	const struct bth *bth = packet->bth;

	if (unlikely(!qp_is_receiving(qp))) {
		qp->stats->not_ready_drops++;
		return DROP_WRONG_STATE;
	}
	if (unlikely((bth->opcode & OPCODE_TRANSPORT) != qp->transport))
		return DROP_WRONG_TRANSPORT;
	if (unlikely(!pkeys_match(be16toh(bth->pkey), be16toh(qp->bth.pkey))))
		return DROP_BAD_PKEY;
	if (qp->transport == IBV_OPCODE_UD)
		return ud_receive(qp, packet);
	if (unlikely(packet->lrh->slid != qp->route.lrh.dlid))
		return DROP_WRONG_SOURCE;
	if (qp->transport == IBV_OPCODE_UC)
		return uc_receive(qp, packet);

	if (packet->traits & IS_RESPONSE)
		rc_receive_response(qp, packet);
	else
		rc_receive_request(qp, packet);
	return DROP_NONE;
}

static NOINLINE enum drop_reason deliver_multicast(struct lane *lane, const struct packet *packet)
{
	enum drop_reason reason = DROP_UNKNOWN_QPN;

	if (!lrh_has_grh(packet->lrh))
		return reason;

	const struct grh *grh = (const void *)(packet->lrh + 1);
	list_for_each(link, &lane->multicast) {
		struct multicast_attachment *attachment =
			container_of(link, struct multicast_attachment, link);

		if (!memcmp(attachment->gid.raw, grh->dgid, sizeof(grh->dgid)))
			reason = deliver(attachment->qp, packet);
	}
	return reason;
}

static ALWAYS_INLINE void dispatch(struct lane *lane, struct packet *packet)
{
	if (unlikely(packet->rhf & RHF_ERROR)) {
		drop(lane, packet, DROP_HEADER_ERROR, 0);
		return;
	}
	if (unlikely(!receive_parse(&lane->receive, packet))) {
		drop(lane, packet, DROP_MALFORMED, 0);
		return;
	}

	uint32_t qpn = bth_qpn(packet->bth);
	struct qp *qp = lane->qps[qpn_index(qpn)];
	enum drop_reason reason = DROP_UNKNOWN_QPN;

	trace(input_ibhdr, qpn, packet->lrh, packet->header_bytes);
	trace(input_payload, qpn, packet->payload, packet->payload ? packet->length : 0);
	if (likely(qp && qp_number(qp) == qpn))
		reason = deliver(qp, packet);
	else if (qpn == lane_qpn(lane->number, 0))
		reason = deliver_multicast(lane, packet);
	if (unlikely(reason))
		drop(lane, packet, reason, qpn);
}

uint32_t lane_receive(struct lane *lane)
{
	struct packet packet;
	uint32_t count = 0;

	while (count < PACKETS_PER_POLL && receive_peek(&lane->receive, &packet)) {
		dispatch(lane, &packet);
		receive_advance(&lane->receive, &packet);
		lane->stats->packets_received++;
		count++;
	}
	return count;
}
