/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which register stands for which port counter (hfi1/mad.c:pma_get_opa_portstatus). */
#include "dc8051.h"
#include "hfi1u/regs/link.h"
#include "hfi1u/regs/receive.h"
#include "hfi1u/regs/send.h"
#include "state.h"

#include <string.h>

#define DWORDS_PER_FLIT 2
/* Waiting is counted in cycles of the send block (mad.h:convert_xmit_counter, for four lanes). */
#define FLITS_PER_CYCLE 2

static const uint32_t port_registers[PORT_COUNTERS] = {
	[PORT_XMIT_DATA] = DCC_PRF_PORT_XMIT_DATA_CNT,
	[PORT_RCV_DATA] = DCC_PRF_PORT_RCV_DATA_CNT,
	[PORT_XMIT_PKTS] = DCC_PRF_PORT_XMIT_PKTS_CNT,
	[PORT_RCV_PKTS] = DCC_PRF_PORT_RCV_PKTS_CNT,
	[PORT_MULTICAST_XMIT_PKTS] = DCC_PRF_PORT_XMIT_MULTICAST_CNT,
	[PORT_MULTICAST_RCV_PKTS] = DCC_PRF_PORT_RCV_MULTICAST_PKT_CNT,
	[PORT_XMIT_WAIT] = SEND_COUNTER_ARRAY64(SEND_WAIT_CNT),
	[PORT_RCV_FECN] = DCC_PRF_PORT_RCV_FECN_CNT,
	[PORT_RCV_BECN] = DCC_PRF_PORT_RCV_BECN_CNT,
	[PORT_RCV_REMOTE_PHYSICAL_ERRORS] = DCC_ERR_RCVREMOTE_PHY_ERR_CNT,
	[PORT_RCV_ERRORS] = DCC_ERR_PORTRCV_ERR_CNT,
	[PORT_EXCESSIVE_BUFFER_OVERRUNS] = RCV_COUNTER_ARRAY32(RCV_BUF_OVFL_CNT),
	[PORT_FM_CONFIG_ERRORS] = DCC_ERR_FMCONFIG_ERR_CNT,
	[PORT_UNCORRECTABLE_ERRORS] = DCC_ERR_UNCORRECTABLE_CNT,
};

/* Each is the first of nine: VL0 to VL7, then VL15. */
static const uint32_t vl_registers[PORT_COUNTERS] = {
	[PORT_XMIT_DATA] = SEND_COUNTER_ARRAY64(SEND_DATA_VL0_CNT),
	[PORT_RCV_DATA] = DCC_PRF_PORT_VL_RCV_DATA_CNT,
	[PORT_XMIT_PKTS] = SEND_COUNTER_ARRAY64(SEND_DATA_PKT_VL0_CNT),
	[PORT_RCV_PKTS] = DCC_PRF_PORT_VL_RCV_PKTS_CNT,
	[PORT_XMIT_WAIT] = SEND_COUNTER_ARRAY64(SEND_WAIT_VL0_CNT),
	[PORT_RCV_FECN] = DCC_PRF_PORT_VL_RCV_FECN_CNT,
	[PORT_RCV_BECN] = DCC_PRF_PORT_VL_RCV_BECN_CNT,
};

static void read_registers(struct chip *chip, const uint32_t *registers, uint32_t index,
			   uint64_t *counts)
{
	for (uint32_t counter = 0; counter < PORT_COUNTERS; counter++) {
		if (registers[counter])
			counts[counter] = chip_read(chip, registers[counter] + 8 * index);
	}
	counts[PORT_XMIT_WAIT] *= FLITS_PER_CYCLE;
}

/* These need the 8051 and a link. Without one, the counts keep their last values. */
static int ask_link(struct chip *chip, uint8_t *quality, struct failure *failure)
{
	uint64_t replays, bad_sequences, restarts;
	uint32_t info;
	int error = dc8051_read_lcb(chip, DC_LCB_ERR_INFO_RX_REPLAY_CNT, &replays, failure)
		?: dc8051_read_lcb(chip, DC_LCB_ERR_INFO_SEQ_CRC_CNT, &bad_sequences, failure)
		?: dc8051_read_lcb(chip, DC_LCB_ERR_INFO_REINIT_FROM_PEER_CNT, &restarts, failure)
		?: dc8051_read(chip, LINK_QUALITY_INFO, &info, failure);

	if (error)
		return error;
	chip->counts[PORT_LOCAL_LINK_INTEGRITY_ERRORS] = replays;
	chip->counts[PORT_LINK_ERROR_RECOVERY] = bad_sequences + restarts;
	*quality = field_get(LINK_QUALITY, info);
	return 0;
}

void chip_read_counters(struct chip *chip, struct port_counters *counters)
{
	struct failure failure;

	memset(counters, 0, sizeof(*counters));
	if (chip->port.state != PORT_DOWN && ask_link(chip, &counters->link_quality, &failure))
		chip_report(chip, "%s", failure.text);
	memcpy(counters->port, chip->counts, sizeof(counters->port));
	read_registers(chip, port_registers, 0, counters->port);
	for (uint32_t vl = 0; vl < PORT_VLS; vl++) {
		if (!port_has_vl(vl))
			continue;
		read_registers(chip, vl_registers, MIN(vl, PORT_DATA_VLS), counters->vls[vl]);
		counters->vls[vl][PORT_XMIT_DATA] /= DWORDS_PER_FLIT;
	}
}
