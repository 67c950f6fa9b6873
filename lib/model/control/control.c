/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Resets the control plane, and hands each register access to its block. */
#include "blocks.h"
#include "hfi1u/regs/misc.h"

#include <string.h>

/* Intel's OUI, then a serial number. Linux takes GUIDs that differ only in bit 39 for one chip. */
#define FIRST_GUID 0x0011750101000001ULL

static void hold_dc_in_reset(struct model_adapter *adapter)
{
	struct model_dc *dc = &adapter->control.dc;

	adapter->control.dc_in_reset = true;
	adapter->port = (struct model_port){ .link = MODEL_LINK_DOWN };
	memset(dc, 0, sizeof(*dc));
	csr_set(&dc->common, DCC_CFG_RESET, DCC_CFG_RESET_ENABLE_CCLK_BCC);
	csr_set(&dc->common, DCC_CFG_PORT_CONFIG,
		field_put(DCC_CFG_PORT_CONFIG_LINK_STATE, LSTATE_DOWN));
	csr_set(&dc->dc8051, DC_DC8051_CFG_LOCAL_GUID, adapter->control.guid);
	csr_set(&dc->dc8051, DC_DC8051_CFG_RST,
		DC_DC8051_CFG_RST_M8051W | DC_DC8051_CFG_RST_MEMORIES);
	csr_set(&dc->dc8051, DC_DC8051_CFG_CSR_ACCESS_SEL,
		DC_DC8051_CFG_CSR_ACCESS_SEL_LCB | DC_DC8051_CFG_CSR_ACCESS_SEL_DCC);
	dc->dc8051.physical_state = PLS_OFFLINE;
}

void model_control_power_on(struct model_adapter *adapter, uint32_t number)
{
	adapter->control.guid = FIRST_GUID + number;
	hold_dc_in_reset(adapter);
}

static void reset_dc(struct model_host *host)
{
	training_abandon(host);
	hold_dc_in_reset(host->adapter);
}

/*
 * CceDcCtrl resets to 1 (chip_registers.h:CCE_DC_CTRL_RESETCSR). The ASIC block is left alone, but
 * for the QSFP's pins, which fall and so hold the module in reset (chip.c:init_chip).
 */
void model_control_reset(struct model_host *host)
{
	reset_dc(host);
	asic_write(host, ASIC_QSFP_OUT(0), 0);
	host->adapter->control.misc = (struct model_misc){ 0 };
}

static bool is_within(uint32_t offset, uint32_t base, size_t size)
{
	return offset - base < size;
}

uint64_t model_control_read(struct model_host *host, uint32_t offset)
{
	struct model_control *control = &host->adapter->control;

	if (offset == CCE_DC_CTRL)
		return control->dc_in_reset;
	if (is_within(offset, ASIC, sizeof(control->asic.csr)))
		return asic_read(control, offset);
	if (is_within(offset, MISC, MISC_END - MISC))
		return misc_read(&control->misc, offset);
	/* Not even the GUID can be read in reset (firmware.c:read_guid). */
	if (control->dc_in_reset)
		return 0;
	if (is_within(offset, DCC_CSRS, sizeof(control->dc.common.csr)))
		return port_read(host, offset);
	if (is_within(offset, DC_LCB_CSRS, sizeof(control->dc.lcb.csr)))
		return lcb_read(host, offset);
	if (is_within(offset, DC_8051_CSRS, sizeof(control->dc.dc8051.csr)))
		return dc8051_register_read(host, offset);
	return 0;
}

static void write_dc(struct model_host *host, uint32_t offset, uint64_t value)
{
	if (is_within(offset, DCC_CSRS, sizeof(host_dc(host)->common.csr)))
		port_write(host, offset, value);
	else if (is_within(offset, DC_LCB_CSRS, sizeof(host_dc(host)->lcb.csr)))
		lcb_write(host, offset, value);
	else if (is_within(offset, DC_8051_CSRS, sizeof(host_dc(host)->dc8051.csr)))
		dc8051_register_write(host, offset, value);
}

void model_control_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	struct model_control *control = &host->adapter->control;

	if (offset == CCE_DC_CTRL && (value & CCE_DC_CTRL_DC_RESET))
		reset_dc(host);
	else if (offset == CCE_DC_CTRL)
		control->dc_in_reset = false;
	else if (is_within(offset, ASIC, sizeof(control->asic.csr)))
		asic_write(host, offset, value);
	else if (is_within(offset, MISC, MISC_END - MISC))
		misc_write(host, offset, value);
	else if (!control->dc_in_reset)
		write_dc(host, offset, value);
}
