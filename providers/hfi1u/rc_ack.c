/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * When to acknowledge. An ACK waits at least for the end of the poll, so that it covers a batch.
 *
 * Holding it a little longer pays if more packets or a post of our own come meanwhile. A stream
 * then needs fewer ACKs. An answer overtakes its ACK, so a peer that polls for the ACK is still
 * polling when the answer comes, and needs no progress thread. But a peer that sends nothing until
 * it has the ACK would only be slowed. So each QP learns: it becomes patient when an ACK could have
 * waited, and when one has waited in vain it stops, for twice as long each time.
 */
#include "rc.h"

#define PACKETS_PER_ACK 16
#define MAX_PENALTY 4096

void rc_owe_ack(struct qp *qp, uint32_t psn)
{
	struct responder *responder = &qp->responder;
	struct patience *patience = &responder->patience;
	struct lane *lane = qp->lane;

	responder->ack_psn = psn;
	responder->ack_owed = true;
	if (!list_is_linked(&responder->delay_link)) {
		rc_learn_patience(qp);
		patience->beat = lane->beat;
		patience->packets = 0;
		list_append(patience->patient ? &lane->delayed_acks : &lane->prompt_acks,
			    &responder->delay_link);
	}
	if (++patience->packets == PACKETS_PER_ACK) {
		patience->next_penalty = 0;
		list_remove(&responder->delay_link);
		list_append(&lane->prompt_acks, &responder->delay_link);
	}
}

void rc_release_ack(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	list_remove(&responder->delay_link);
	responder->patience.beat = qp->lane->beat;
	if (rc_send_responses(qp))
		qp_schedule(qp);
}

void rc_send_overdue_ack(struct qp *qp)
{
	struct patience *patience = &qp->responder.patience;

	patience->patient = false;
	patience->penalty = patience->next_penalty;
	patience->next_penalty = MIN(2 * patience->next_penalty + 1, MAX_PENALTY);
	rc_release_ack(qp);
}

void rc_release_ack_after_post(struct qp *qp)
{
	qp->responder.patience.next_penalty = 0;
	rc_release_ack(qp);
	egress_flush(&qp->lane->egress);
}
