/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The 8051 as the host sees it: its memories, its start from reset, its commands and messages. */
#include "blocks.h"
#include "hfi1u/regs/misc.h"

#include <string.h>

#define IS_DC8051 IS_DC(2) /* chip.c:dc_errs */
#define HCMD_REFUSED 1     /* inferred from HREQ_INVALID; Linux tests only for success */

#define INFO DC_DC8051_DBG_ERR_INFO_SET_BY_8051
#define INFO_MESSAGES DC_DC8051_DBG_ERR_INFO_SET_BY_8051_HOST_MSG
#define INFO_ERRORS DC_DC8051_DBG_ERR_INFO_SET_BY_8051_ERROR

static void interrupt_if_flagged(struct model_host *host)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);

	if (csr_get(dc8051, DC_DC8051_ERR_FLG) & csr_get(dc8051, DC_DC8051_ERR_EN))
		model_raise(host, IS_DC8051);
}

/*
 * Silicon clears its messages on the next command (chip.c:handle_8051_interrupt). This 8051 takes
 * no time over anything, so it keeps those that the host has had no chance to read.
 */
static void forget_seen_messages(struct model_dc8051 *dc8051)
{
	*CSR(dc8051, INFO) &= ~dc8051->messages_seen;
	dc8051->messages_seen = 0;
}

void dc8051_notify(struct model_host *host, uint32_t messages, uint32_t errors)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);

	forget_seen_messages(dc8051);
	*CSR(dc8051, INFO) |= field_put(INFO_MESSAGES, messages) | field_put(INFO_ERRORS, errors);
	*CSR(dc8051, DC_DC8051_ERR_FLG) |= DC_DC8051_ERR_FLG_SET_BY_8051;
	interrupt_if_flagged(host);
}

static void start_firmware(struct model_dc8051 *dc8051)
{
	memset(dc8051->config, 0, sizeof(dc8051->config));
	dc8051->config[MISC_STATUS] =
		field_put(STS_FM_VERSION_MAJOR, 1) | field_put(STS_FM_VERSION_MINOR, 27);
	dc8051->running = true;
}

static void write_reset(struct model_host *host, uint64_t value)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);

	if (value & DC_DC8051_CFG_RST_MEMORIES)
		dc8051->code = MODEL_CODE_NONE;
	if (value) {
		training_abandon(host);
		dc8051->running = false;
	} else if (!dc8051->running && dc8051->code == MODEL_CODE_AUTHENTIC) {
		start_firmware(dc8051);
	}
}

static void complete_access(struct model_dc8051 *dc8051, bool completed)
{
	csr_set(dc8051, DC_DC8051_CFG_RAM_ACCESS_STATUS,
		field_put(DC_DC8051_CFG_RAM_ACCESS_STATUS_ACCESS_COMPLETED, completed));
}

/* Of data memory, only the configuration fields at its start hold anything. */
static void write_access_control(struct model_dc8051 *dc8051, uint64_t value)
{
	uint32_t address = align_down(field_get(DC_DC8051_CFG_RAM_ACCESS_CTRL_ADDRESS, value), 8);
	uint64_t data = 0;

	complete_access(dc8051, value & DC_DC8051_CFG_RAM_ACCESS_CTRL_READ_ENA);
	if (!(value & DC_DC8051_CFG_RAM_ACCESS_CTRL_READ_ENA))
		return;
	if (address < sizeof(dc8051->config))
		memcpy(&data, &dc8051->config[address / 4],
		       MIN(sizeof(data), sizeof(dc8051->config) - address));
	csr_set(dc8051, DC_DC8051_CFG_RAM_ACCESS_RD_DATA, data);
}

/* Code goes in with the core in reset and its memories out (firmware.c:load_8051_firmware). */
static void write_code(struct model_control *control, uint64_t value)
{
	struct model_dc8051 *dc8051 = &control->dc.dc8051;
	bool accepted = csr_get(dc8051, DC_DC8051_CFG_RST) == DC_DC8051_CFG_RST_M8051W &&
			csr_get(dc8051, DC_DC8051_CFG_RAM_ACCESS_SETUP) ==
				(DC_DC8051_CFG_RAM_ACCESS_SETUP_RAM_SEL |
				 DC_DC8051_CFG_RAM_ACCESS_SETUP_AUTO_INCR_ADDR) &&
			csr_get(dc8051, DC_DC8051_CFG_RAM_ACCESS_CTRL) ==
				DC_DC8051_CFG_RAM_ACCESS_CTRL_WRITE_ENA &&
			!(control->misc.firmware_control & MISC_CFG_FW_CTRL_FW_8051_LOADED);

	complete_access(dc8051, accepted);
	if (!accepted)
		return;
	dc8051->code = MODEL_CODE_DOWNLOADED;
	misc_digest(&control->misc, (uint32_t)value);
	misc_digest(&control->misc, value >> 32);
}

/* The configuration field that a command's data names, or null. */
static uint32_t *config_field(struct model_dc8051 *dc8051, uint64_t data)
{
	uint32_t field = field_get(LOAD_DATA_FIELD_ID, data);
	uint32_t lane = field_get(LOAD_DATA_LANE_ID, data);

	if (lane > GENERAL_CONFIG ||
	    field >= (lane == GENERAL_CONFIG ? NUM_GENERAL_FIELDS : NUM_LANE_FIELDS))
		return NULL;
	return &dc8051->config[dc8051_config_address(field, lane) / 4];
}

static uint64_t read_lcb(struct model_dc *dc, uint64_t data)
{
	uint64_t value = dc->lcb.csr[field_get(LCB_CSR_INDEX, data)];

	csr_set(&dc->dc8051, DC_DC8051_CFG_EXT_DEV_1,
		field_put(DC_DC8051_CFG_EXT_DEV_1_REQ_DATA, value >> 48));
	return value;
}

static void write_lcb(struct model_dc *dc, uint64_t data)
{
	uint64_t high =
		field_get(DC_DC8051_CFG_EXT_DEV_0_RETURN_CODE | DC_DC8051_CFG_EXT_DEV_0_RSP_DATA,
			  csr_get(&dc->dc8051, DC_DC8051_CFG_EXT_DEV_0));

	dc->lcb.csr[field_get(LCB_CSR_INDEX, data)] =
		high << 40 | field_get(LCB_CSR_VALUE_LOW, data);
}

static bool execute(struct model_host *host, uint32_t command, uint64_t data, uint64_t *response)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);
	uint32_t *field = config_field(dc8051, data);

	switch (command) {
	case HCMD_LOAD_CONFIG_DATA:
		if (field)
			*field = field_get(LOAD_DATA_DATA, data);
		return field;
	case HCMD_READ_CONFIG_DATA:
		if (field)
			*response = *field;
		return field;
	case HCMD_CHANGE_PHY_STATE:
		return training_change_state(host, field_get(PHY_STATE_STATE, data),
					     field_get(PHY_STATE_REASON, data));
	case HCMD_SEND_LCB_IDLE_MSG:
		return training_send_idle(host, data);
	case HCMD_READ_LCB_IDLE_MSG:
		*response = dc8051->sma_message;
		return field_get(IDLE_MSG_TYPE, data) == IDLE_SMA;
	case HCMD_READ_LCB_CSR:
		*response = read_lcb(host_dc(host), data);
		return true;
	case HCMD_WRITE_LCB_CSR:
		write_lcb(host_dc(host), data);
		return true;
	case HCMD_MISC:
	case HCMD_INTERFACE_TEST:
		*response = data;
		return true;
	default:
		return false;
	}
}

/* A command is written, then written again with REQ_NEW (chip.c:do_8051_command). */
static void write_command(struct model_host *host, uint64_t previous, uint64_t value)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);
	uint64_t response = 0;
	bool succeeded;

	if (!(value & DC_DC8051_CFG_HOST_CMD_0_REQ_NEW))
		csr_set(dc8051, DC_DC8051_CFG_HOST_CMD_1, 0);
	if (!dc8051->running || (previous ^ value) != DC_DC8051_CFG_HOST_CMD_0_REQ_NEW ||
	    previous > value)
		return;

	forget_seen_messages(dc8051);
	succeeded = execute(host, field_get(DC_DC8051_CFG_HOST_CMD_0_REQ_TYPE, value),
			    field_get(DC_DC8051_CFG_HOST_CMD_0_REQ_DATA, value), &response);
	*CSR(dc8051, INFO) |= field_put(INFO_MESSAGES, HOST_REQ_DONE);
	csr_set(dc8051, DC_DC8051_CFG_HOST_CMD_1,
		DC_DC8051_CFG_HOST_CMD_1_COMPLETED |
			field_put(DC_DC8051_CFG_HOST_CMD_1_RETURN_CODE,
				  succeeded ? HCMD_SUCCESS : HCMD_REFUSED) |
			field_put(DC_DC8051_CFG_HOST_CMD_1_RSP_DATA, response));
}

uint64_t dc8051_register_read(struct model_host *host, uint32_t offset)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);

	if (offset == DC_DC8051_STS_CUR_STATE)
		return field_put(DC_DC8051_STS_CUR_STATE_PORT, dc8051->physical_state) |
		       field_put(DC_DC8051_STS_CUR_STATE_FIRMWARE,
				 dc8051->running ? DC8051_FIRMWARE_READY : 0);
	if (offset == INFO)
		dc8051->messages_seen = csr_get(dc8051, INFO) & INFO_MESSAGES;
	return csr_get(dc8051, offset);
}

void dc8051_register_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	struct model_dc8051 *dc8051 = host_dc8051(host);
	uint64_t previous = csr_get(dc8051, offset);

	csr_set(dc8051, offset, value);
	switch (offset) {
	case DC_DC8051_CFG_RST:
		write_reset(host, value);
		break;
	case DC_DC8051_CFG_RAM_ACCESS_CTRL:
		write_access_control(dc8051, value);
		break;
	case DC_DC8051_CFG_RAM_ACCESS_WR_DATA:
		write_code(&host->adapter->control, value);
		break;
	case DC_DC8051_CFG_HOST_CMD_0:
		write_command(host, previous, value);
		break;
	case DC_DC8051_ERR_CLR:
		*CSR(dc8051, DC_DC8051_ERR_FLG) &= ~value;
		break;
	case DC_DC8051_ERR_EN:
		interrupt_if_flagged(host);
		break;
	}
}
