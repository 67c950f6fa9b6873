/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ASIC block: the SBus with the fabric SerDes on it, the chip's mutex, and an empty cage. */
#include "blocks.h"

#define QUARTER_DEGREES(celsius) (4 * (celsius))

static bool serdes_is_addressed(const struct model_serdes *serdes, uint32_t lane, uint32_t receiver)
{
	return receiver == SBUS_FABRIC_SERDES(0, lane) ||
	       (serdes->broadcast &&
		(receiver == field_get(SERDES_BROADCAST_GROUP_1, serdes->broadcast) ||
		 receiver == field_get(SERDES_BROADCAST_GROUP_2, serdes->broadcast)));
}

/* Returns whether the write put a dword of code in the SerDes's memory. */
static bool serdes_write(struct model_serdes *serdes, uint32_t address, uint32_t data)
{
	switch (address) {
	case SERDES_BROADCAST:
		serdes->broadcast = data;
		break;
	case SERDES_IMEM_CONTROL:
		serdes->memory_control = data;
		break;
	case SERDES_CONTROL:
		/* Inferred: the security block keeps unauthenticated code from starting. */
		if (serdes->code != MODEL_CODE_AUTHENTIC)
			data &= ~SERDES_CONTROL_SPICO_ENABLE;
		serdes->control = data;
		break;
	case SERDES_IMEM_BURST:
		if (serdes->control != SERDES_CONTROL_SPICO_HOLD ||
		    !(serdes->memory_control & SERDES_IMEM_CONTROL_OVERRIDE))
			break;
		serdes->code = MODEL_CODE_DOWNLOADED;
		return true;
	}
	return false;
}

bool asic_serdes_are_running(const struct model_asic *asic)
{
	for (uint32_t lane = 0; lane < NUM_FABRIC_SERDES; lane++)
		if (asic->serdes[lane].control != SERDES_CONTROL_SPICO_ENABLE ||
		    asic->serdes[lane].memory_control & SERDES_IMEM_CONTROL_OVERRIDE)
			return false;
	return true;
}

static void sbus_write(struct model_control *control, uint64_t request)
{
	uint32_t receiver = field_get(ASIC_CFG_SBUS_REQUEST_RECEIVER_ADDR, request);
	uint32_t address = field_get(ASIC_CFG_SBUS_REQUEST_DATA_ADDR, request);
	uint32_t data = field_get(ASIC_CFG_SBUS_REQUEST_DATA_IN, request);
	bool is_code = false;

	for (uint32_t lane = 0; lane < NUM_FABRIC_SERDES; lane++) {
		struct model_serdes *serdes = &control->asic.serdes[lane];

		if (serdes_is_addressed(serdes, lane, receiver))
			is_code |= serdes_write(serdes, address, data);
	}
	if (is_code)
		misc_digest(&control->misc, data);
}

/* Every receiver answers at once, and reads as zero. */
static void sbus_execute(struct model_control *control)
{
	struct model_asic *asic = &control->asic;
	uint64_t request = csr_get(asic, ASIC_CFG_SBUS_REQUEST);
	uint64_t command = field_get(ASIC_CFG_SBUS_REQUEST_COMMAND, request);
	uint64_t result = ASIC_STS_SBUS_RESULT_DONE | ASIC_STS_SBUS_RESULT_RCV_DATA_VALID;
	uint64_t count = csr_get(asic, ASIC_STS_SBUS_COUNTERS) + 1;

	if (command == WRITE_SBUS_RECEIVER)
		sbus_write(control, request);
	else if (command == READ_SBUS_RECEIVER)
		result |= field_put(ASIC_STS_SBUS_RESULT_RESULT_CODE, SBUS_READ_COMPLETE);
	csr_set(asic, ASIC_STS_SBUS_RESULT, result);
	csr_set(asic, ASIC_STS_SBUS_COUNTERS,
		field_put(ASIC_STS_SBUS_COUNTERS_EXECUTE_CNT, count) |
			field_put(ASIC_STS_SBUS_COUNTERS_RCV_DATA_VALID_CNT, count));
}

static uint32_t read_eprom_data(struct model_control *control)
{
	struct model_asic *asic = &control->asic;
	uint64_t command = csr_get(asic, ASIC_EEP_ADDR_CMD);

	if (field_get(ASIC_EEP_ADDR_CMD_COMMAND, command) != EP_CMD_READ_DATA)
		return UINT32_MAX;
	asic->eprom_address += 4;
	return eprom_read(asic->eprom_address - 4, control->cable);
}

uint64_t asic_read(struct model_control *control, uint32_t offset)
{
	switch (offset) {
	case ASIC_EEP_DATA:
		return read_eprom_data(control);
	case ASIC_QSFP_IN(0):
		return qsfp_pins(control);
	case ASIC_QSFP_IN(1):
		return QSFP_ALL_PINS; /* pulled up, as no module is there */
	case ASIC_STS_THERM:
		return field_put(ASIC_STS_THERM_CURR_TEMP, QUARTER_DEGREES(45)) |
		       field_put(ASIC_STS_THERM_HI_TEMP, QUARTER_DEGREES(95)) |
		       field_put(ASIC_STS_THERM_CRIT_TEMP, QUARTER_DEGREES(105));
	default:
		return csr_get(&control->asic, offset);
	}
}

void asic_write(struct model_host *host, uint32_t offset, uint64_t value)
{
	struct model_control *control = &host->adapter->control;
	struct model_asic *asic = &control->asic;

	if (offset == ASIC_CFG_MUTEX && value && csr_get(asic, offset))
		return;
	csr_set(asic, offset, value);

	switch (offset) {
	case ASIC_CFG_SBUS_REQUEST:
		if (csr_get(asic, ASIC_CFG_SBUS_EXECUTE) & ASIC_CFG_SBUS_EXECUTE_FAST_MODE)
			sbus_execute(control);
		break;
	case ASIC_CFG_SBUS_EXECUTE:
		if (value & ASIC_CFG_SBUS_EXECUTE_EXECUTE)
			sbus_execute(control);
		else
			csr_set(asic, ASIC_STS_SBUS_RESULT, 0);
		break;
	case ASIC_QSFP_OE(0):
	case ASIC_QSFP_INVERT(0):
	case ASIC_QSFP_OUT(0):
		qsfp_settle(host);
		break;
	case ASIC_QSFP_CLEAR(0):
		*CSR(asic, ASIC_QSFP_STATUS(0)) &= ~value;
		break;
	case ASIC_EEP_ADDR_CMD:
		asic->eprom_address = field_get(ASIC_EEP_ADDR_CMD_EP_ADDR, value);
		break;
	}
}
