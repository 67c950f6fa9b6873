/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "dc8051.h"

#include "state.h"

#include <inttypes.h>

#define COMMAND_LIMIT SECOND
#define MEMORY_LIMIT MILLISECOND
#define OUR_INTERFACE_VERSION 1
/* Older firmware encodes link rates in another way (hfi1/chip.c:set_local_link_attributes). */
#define OLDEST_VERSION DC8051_VERSION(0, 20, 0)

int dc8051_await_memory(struct chip *chip, struct failure *failure)
{
	const uint64_t completed = DC_DC8051_CFG_RAM_ACCESS_STATUS_ACCESS_COMPLETED;

	if (!chip_await(chip, DC_DC8051_CFG_RAM_ACCESS_STATUS, completed, completed, MEMORY_LIMIT))
		return fail(failure, ETIMEDOUT, "the 8051's memory does not answer; " POWER_CYCLE);
	return 0;
}

bool dc8051_is_ready(struct chip *chip)
{
	return chip_read_field(chip, DC_DC8051_STS_CUR_STATE, DC_DC8051_STS_CUR_STATE_FIRMWARE) ==
	       DC8051_FIRMWARE_READY;
}

enum physical_link_state dc8051_link_state(struct chip *chip)
{
	return chip_read_field(chip, DC_DC8051_STS_CUR_STATE, DC_DC8051_STS_CUR_STATE_PORT);
}

void dc8051_collect_news(struct chip *chip)
{
	uint64_t flags = chip_read(chip, DC_DC8051_ERR_FLG);

	if (!flags)
		return;
	chip_write(chip, DC_DC8051_ERR_CLR, flags);
	if (flags & DC_DC8051_ERR_FLG_SET_BY_8051) {
		uint64_t news = chip_read(chip, DC_DC8051_DBG_ERR_INFO_SET_BY_8051);

		chip->link.messages |= field_get(DC_DC8051_DBG_ERR_INFO_SET_BY_8051_HOST_MSG, news);
		chip->link.errors |= field_get(DC_DC8051_DBG_ERR_INFO_SET_BY_8051_ERROR, news);
	}

	/* A lost heartbeat is raised without end, so each other flag is heard only once. */
	flags &= chip_read(chip, DC_DC8051_ERR_EN) & ~DC_DC8051_ERR_FLG_SET_BY_8051;
	if (flags) {
		chip_write(chip, DC_DC8051_ERR_EN, chip_read(chip, DC_DC8051_ERR_EN) & ~flags);
		chip_report(chip, "hardware error: DC8051 %#" PRIx64, flags);
	}
}

/* chip.c:do_8051_command */
int dc8051_command(struct chip *chip, enum host_command command, uint64_t data, uint64_t *reply,
		   struct failure *failure)
{
	const uint64_t completed = DC_DC8051_CFG_HOST_CMD_1_COMPLETED;
	uint64_t request = field_put(DC_DC8051_CFG_HOST_CMD_0_REQ_TYPE, command) |
			   field_put(DC_DC8051_CFG_HOST_CMD_0_REQ_DATA, data);
	uint64_t response;
	uint32_t code;

	dc8051_collect_news(chip); /* which the command would erase */
	chip_write(chip, DC_DC8051_CFG_HOST_CMD_0, request);
	chip_write(chip, DC_DC8051_CFG_HOST_CMD_0, request | DC_DC8051_CFG_HOST_CMD_0_REQ_NEW);
	chip_await(chip, DC_DC8051_CFG_HOST_CMD_1, completed, completed, COMMAND_LIMIT);
	response = chip_read(chip, DC_DC8051_CFG_HOST_CMD_1);
	if (reply) {
		*reply = field_get(DC_DC8051_CFG_HOST_CMD_1_RSP_DATA, response);
		if (command == HCMD_READ_LCB_CSR)
			*reply |= chip_read_field(chip, DC_DC8051_CFG_EXT_DEV_1,
						  DC_DC8051_CFG_EXT_DEV_1_REQ_DATA)
				  << 48;
	}
	chip_write(chip, DC_DC8051_CFG_HOST_CMD_0, 0);

	if (!(response & completed))
		return fail(failure, ETIMEDOUT, "the 8051 ignored command %#x; " POWER_CYCLE,
			    command);
	code = field_get(DC_DC8051_CFG_HOST_CMD_1_RETURN_CODE, response);
	if (code != HCMD_SUCCESS)
		return fail(failure, EIO,
			    "the 8051 refused command %#x (%#" PRIx64
			    ") with code %#x; check that hfi1_dc8051.fw is current",
			    command, data, code);
	return 0;
}

/* firmware.c:read_8051_data */
int dc8051_read(struct chip *chip, uint8_t field, uint32_t *value, struct failure *failure)
{
	uint32_t address = dc8051_config_address(field, GENERAL_CONFIG);
	int error;

	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_SETUP, 0);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_CTRL, address);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_CTRL,
		   address | DC_DC8051_CFG_RAM_ACCESS_CTRL_READ_ENA);
	error = dc8051_await_memory(chip, failure);
	*value = chip_read(chip, DC_DC8051_CFG_RAM_ACCESS_RD_DATA) >> 8 * (address % 8);
	chip_write(chip, DC_DC8051_CFG_RAM_ACCESS_CTRL, 0);
	return error;
}

int dc8051_write(struct chip *chip, uint8_t field, uint8_t lane, uint32_t value,
		 struct failure *failure)
{
	return dc8051_command(chip, HCMD_LOAD_CONFIG_DATA,
			      field_put(LOAD_DATA_FIELD_ID, field) |
				      field_put(LOAD_DATA_LANE_ID, lane) | value,
			      NULL, failure);
}

int dc8051_update(struct chip *chip, uint8_t field, uint32_t mask, uint32_t bits,
		  struct failure *failure)
{
	uint32_t value;

	return dc8051_read(chip, field, &value, failure)
		       ?: dc8051_write(chip, field, GENERAL_CONFIG, (value & ~mask) | bits,
				       failure);
}

int dc8051_declare_interface(struct chip *chip, struct failure *failure)
{
	return dc8051_update(chip, RESERVED_REGISTERS, HOST_INTERFACE_VERSION,
			     field_put(HOST_INTERFACE_VERSION, OUR_INTERFACE_VERSION), failure);
}

int dc8051_read_lcb(struct chip *chip, uint32_t offset, uint64_t *value, struct failure *failure)
{
	return dc8051_command(chip, HCMD_READ_LCB_CSR, (offset - DC_LCB_CSRS) / 8, value, failure);
}

static int learn_version(struct chip *chip, struct failure *failure)
{
	uint32_t status, patch, major, minor;
	int error = dc8051_read(chip, MISC_STATUS, &status, failure);

	if (error)
		return error;
	error = dc8051_read(chip, VERSION_PATCH, &patch, failure);
	if (error)
		return error;
	major = field_get(STS_FM_VERSION_MAJOR, status);
	minor = field_get(STS_FM_VERSION_MINOR, status);
	chip->port.identity.firmware_version =
		DC8051_VERSION(major, minor, field_get(STS_FM_VERSION_PATCH, patch));
	if (chip->port.identity.firmware_version < OLDEST_VERSION)
		return fail(failure, ENOTSUP,
			    "hfi1_dc8051.fw is version %u.%u; install version 0.20 or later", major,
			    minor);
	return 0;
}

int dc8051_boot(struct chip *chip, struct failure *failure)
{
	const uint64_t firmware = DC_DC8051_STS_CUR_STATE_FIRMWARE;

	chip_write(chip, DC_DC8051_CFG_RST, 0);
	if (!chip_await(chip, DC_DC8051_STS_CUR_STATE, firmware,
			field_put(firmware, DC8051_FIRMWARE_READY), DC8051_START_LIMIT))
		return fail(failure, ETIMEDOUT, "hfi1_dc8051.fw did not start; " POWER_CYCLE);
	return learn_version(chip, failure) ?: dc8051_declare_interface(chip, failure);
}

/* chip.c:handle_8051_request */
void dc8051_answer_request(struct chip *chip)
{
	uint64_t request = chip_read(chip, DC_DC8051_CFG_EXT_DEV_1);
	uint64_t code = HREQ_SUCCESS;
	uint64_t data = 0;

	if (!(request & DC_DC8051_CFG_EXT_DEV_1_REQ_NEW))
		return;
	chip_write(chip, DC_DC8051_CFG_EXT_DEV_0, 0);
	switch (field_get(DC_DC8051_CFG_EXT_DEV_1_REQ_TYPE, request)) {
	case HREQ_LCB_RESET:
		chip_write_now(chip, DCC_CFG_RESET,
			       DCC_CFG_RESET_ENABLE_CCLK_BCC | DCC_CFG_RESET_RESET_LCB |
				       DCC_CFG_RESET_RESET_TX_FPE | DCC_CFG_RESET_RESET_RX_FPE);
		chip_delay(MICROSECOND);
		chip_write(chip, DCC_CFG_RESET, DCC_CFG_RESET_ENABLE_CCLK_BCC);
		break;
	case HREQ_INTERFACE_TEST:
		data = field_get(DC_DC8051_CFG_EXT_DEV_1_REQ_DATA, request);
		break;
	case HREQ_CONFIG_DONE:
		break;
	default:
		code = HREQ_NOT_SUPPORTED;
	}
	chip_write(chip, DC_DC8051_CFG_EXT_DEV_0,
		   DC_DC8051_CFG_EXT_DEV_0_COMPLETED |
			   field_put(DC_DC8051_CFG_EXT_DEV_0_RETURN_CODE, code) |
			   field_put(DC_DC8051_CFG_EXT_DEV_0_RSP_DATA, data));
}
