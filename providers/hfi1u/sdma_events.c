/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sdma_events.h"

#include "wire/tid.h"

void sdma_events_emit(const struct qp *qp, uint32_t fragments, uint32_t length)
{
	const struct egress *egress = &qp->lane->egress;
	const struct bth *bth = lrh_bth(&egress->frame.lrh);
	uint32_t traits = opcode_table[bth->opcode].traits;
	uint32_t qpn = qp_number(qp), context = qp->lane->number;
	uint32_t descriptors = 1 + fragments + (wire_pad(length) != 0);
	uint64_t first = egress->ring.queued - descriptors;
	uint32_t slot = first % SDMA_RING_DESCRIPTORS;

	if (traits & (IS_SEND | IS_WRITE) && traits & IS_FIRST) {
		trace(hfi1_sdma_user_process_request, qpn, context, slot);
		trace(hfi1_sdma_user_data_length, qpn, context, slot,
		      send_ring_at(&qp->sends, qp->sends.sending)->length);
	}
	trace(hfi1_sdma_user_compute_length, qpn, context, slot, length);
	if (traits & HAS_TID_HEADER && length > EGRESS_PIO_LIMIT) {
		const struct tid_extension *tid = (const void *)(bth + 1);
		uint32_t placement = le32toh(tid->kdeth.placement);
		uint32_t units = field_get(KDETH_OFFSET, placement);
		bool large = placement & KDETH_OFFSET_LARGE;
		uint32_t offset = units * (large ? TID_OFFSET_UNIT : sizeof(uint32_t));

		if (first == egress->ring.submitted)
			trace(hfi1_sdma_user_initial_tidoffset, qpn, context, slot, offset);
		trace(hfi1_sdma_user_tid_info, qpn, context, slot, offset, units, large);
	}
	trace(hfi1_sdma_request, qpn, context, descriptors);
}
