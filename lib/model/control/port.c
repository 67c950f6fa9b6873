/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The DC's common block, with the logical port's state, LID and counters, and the LCB. */
#include "blocks.h"

#define IS_DCC_ERR IS_DC(0) /* chip.c:dc_errs */
#define DWORDS_PER_FLIT 2

void port_set_state(struct model_host *host, enum logical_link_state state)
{
	uint64_t *config = CSR(&host_dc(host)->common, DCC_CFG_PORT_CONFIG);

	*config = (*config & ~DCC_CFG_PORT_CONFIG_LINK_STATE) |
		  field_put(DCC_CFG_PORT_CONFIG_LINK_STATE, state);
	__atomic_store_n(&host->adapter->port.link, MODEL_LINK_DOWN + (state - LSTATE_DOWN),
			 __ATOMIC_RELEASE);
	model_note_settings(host->adapter);
}

static struct model_traffic sent_on_all_vls(const struct model_adapter *adapter)
{
	struct model_traffic total = { 0 };

	for (uint32_t vl = 0; vl < MODEL_VLS; vl++) {
		struct model_traffic sent = model_sent(adapter, vl);

		total.packets += sent.packets;
		total.dwords += sent.dwords;
	}
	return total;
}

/* The data path's total for a counter register, which holds what to add to that; 0 for others. */
static uint64_t counted(const struct model_adapter *adapter, uint32_t offset)
{
	switch (offset) {
	case DCC_PRF_PORT_XMIT_DATA_CNT:
		return sent_on_all_vls(adapter).dwords / DWORDS_PER_FLIT;
	case DCC_PRF_PORT_XMIT_PKTS_CNT:
		return sent_on_all_vls(adapter).packets;
	case DCC_PRF_PORT_RCV_DATA_CNT:
		return model_received(adapter).dwords / DWORDS_PER_FLIT;
	case DCC_PRF_PORT_RCV_PKTS_CNT:
		return model_received(adapter).packets;
	default:
		return 0;
	}
}

uint64_t port_read(struct model_host *host, uint32_t offset)
{
	return csr_get(&host_dc(host)->common, offset) + counted(host->adapter, offset);
}

/* The host may take a link that is up one step further; any other state it writes is ignored. */
static void write_config(struct model_host *host, uint64_t value)
{
	uint64_t *config = CSR(&host_dc(host)->common, DCC_CFG_PORT_CONFIG);
	uint32_t state = field_get(DCC_CFG_PORT_CONFIG_LINK_STATE, *config);
	uint32_t wanted = field_get(DCC_CFG_PORT_CONFIG_LINK_STATE, value);

	if ((state == LSTATE_INIT || state == LSTATE_ARMED) && wanted == state + 1)
		state = wanted;
	*config = value;
	port_set_state(host, state);
}

void port_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	struct model_adapter *adapter = host->adapter;
	struct model_dc *dc = host_dc(host);

	switch (offset) {
	case DCC_CFG_PORT_CONFIG:
		write_config(host, value);
		return;
	case DCC_CFG_PORT_CONFIG1:
		adapter->port.lid = field_get(DCC_CFG_PORT_CONFIG1_TARGET_DLID, value);
		adapter->port.lid_mask = field_get(DCC_CFG_PORT_CONFIG1_DLID_MASK, value);
		break;
	case DCC_ERR_FLG_CLR:
		*CSR(&dc->common, DCC_ERR_FLG) &= ~value;
		return;
	}
	csr_set(&dc->common, offset, value - counted(adapter, offset));
}

/* Flags an access while the LCB is the 8051's (chip.c:handle_dcc_err). */
static bool lcb_admits_host(struct model_host *host)
{
	struct model_dc *dc = host_dc(host);

	if (csr_get(&dc->dc8051, DC_DC8051_CFG_CSR_ACCESS_SEL) & DC_DC8051_CFG_CSR_ACCESS_SEL_LCB)
		return true;
	*CSR(&dc->common, DCC_ERR_FLG) |= DCC_ERR_FLG_CSR_ACCESS_BLOCKED_HOST;
	if (csr_get(&dc->common, DCC_ERR_FLG_EN) & DCC_ERR_FLG_CSR_ACCESS_BLOCKED_HOST)
		model_raise(host, IS_DCC_ERR);
	return false;
}

uint64_t lcb_read(struct model_host *host, uint32_t offset)
{
	return lcb_admits_host(host) ? csr_get(&host_dc(host)->lcb, offset) : 0;
}

void lcb_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	if (lcb_admits_host(host))
		csr_set(&host_dc(host)->lcb, offset, value);
}
