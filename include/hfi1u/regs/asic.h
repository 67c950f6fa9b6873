/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The ASIC block: SBus, QSFP pins, EPROM and thermal sensor. The two HFIs of a chip share it, and
 * a function reset leaves it alone. Names and offsets are those of hfi1/chip_registers.h.
 */
#pragma once

#include "hfi1u/compiler.h"

#define ASIC 0x400000
#define ASIC_END 0x500000

/* In fast mode, writing a request executes it (firmware.c:sbus_request, sbus_request_slow). */
#define ASIC_CFG_SBUS_REQUEST (ASIC + 0x000)
#define ASIC_CFG_SBUS_REQUEST_RECEIVER_ADDR BITS(7, 0)
#define ASIC_CFG_SBUS_REQUEST_DATA_ADDR BITS(15, 8)
#define ASIC_CFG_SBUS_REQUEST_COMMAND BITS(23, 16)
#define ASIC_CFG_SBUS_REQUEST_DATA_IN BITS(63, 32)
#define ASIC_CFG_SBUS_EXECUTE (ASIC + 0x008)
#define ASIC_CFG_SBUS_EXECUTE_EXECUTE BIT(0)
#define ASIC_CFG_SBUS_EXECUTE_FAST_MODE BIT(1)
#define ASIC_STS_SBUS_RESULT (ASIC + 0x010)
#define ASIC_STS_SBUS_RESULT_DONE BIT(0)
#define ASIC_STS_SBUS_RESULT_RCV_DATA_VALID BIT(1)
#define ASIC_STS_SBUS_RESULT_RESULT_CODE BITS(4, 2)
#define ASIC_STS_SBUS_RESULT_DATA_OUT BITS(63, 32)
#define ASIC_STS_SBUS_COUNTERS (ASIC + 0x018)
#define ASIC_STS_SBUS_COUNTERS_EXECUTE_CNT BITS(15, 0)
#define ASIC_STS_SBUS_COUNTERS_RCV_DATA_VALID_CNT BITS(31, 16)

enum sbus_command {
	RESET_SBUS_RECEIVER = 0x20,
	WRITE_SBUS_RECEIVER = 0x21,
	READ_SBUS_RECEIVER = 0x22,
};

#define SBUS_READ_COMPLETE 4 /* a result code */

/* SBus receivers (firmware.c:fabric_serdes_addrs, fabric_serdes_broadcast; chip.c). */
#define NUM_FABRIC_SERDES 4
#define SBUS_FABRIC_SERDES(hfi, lane) (((hfi) ? 0x28 : 0x01) + (lane))
#define SBUS_THERMAL 0x4f
#define SBUS_ALL_FABRIC_SERDES_BROADCAST 0xe1
#define SBUS_FABRIC_SERDES_BROADCAST(hfi) (0xe4 + (hfi))
#define SBUS_MASTER_BROADCAST 0xfd

/*
 * A SerDes's registers. Linux gives only numbers; the names are inferred from the steps of
 * firmware.c:load_fabric_serdes_firmware and set_serdes_broadcast.
 */
#define SERDES_IMEM_CONTROL 0x00
#define SERDES_IMEM_CONTROL_OVERRIDE BIT(30)
#define SERDES_CONTROL 0x07
#define SERDES_CONTROL_RESET BIT(0)
#define SERDES_CONTROL_SPICO_ENABLE BIT(1)
#define SERDES_CONTROL_SPICO_HOLD BIT(4)
#define SERDES_INTERRUPT_DISABLE 0x08
#define SERDES_IMEM_BURST 0x0a
#define SERDES_ECC 0x0b
#define SERDES_ECC_ON BITS(19, 18)
#define SERDES_BROADCAST 0xfd
#define SERDES_BROADCAST_GROUP_1 BITS(11, 4)
#define SERDES_BROADCAST_GROUP_2 BITS(23, 16)

/* The thermal sensor's registers, likewise from chip.c:thermal_init. */
#define THERMAL_CONTROL 0x00
#define THERMAL_CONTROL_RESET BIT(0)
#define THERMAL_CONTROL_CONVERT BIT(1)
#define THERMAL_CLOCK_DIVIDER 0x01
#define THERMAL_MODE 0x03
#define SBUS_THERM_MONITOR_MODE 1

/* Scratch 0 records which HFI holds each shared resource (chip.h:CR_SBUS). */
#define ASIC_CFG_SCRATCH (ASIC + 0x020)
#define CR_SBUS BIT(0)
#define CR_EPROM BIT(1)
#define CR_I2C1 BIT(2)
#define CR_I2C2 BIT(3)
#define CR_DYN(hfi) (BITS(7, 0) << 8 * (hfi))
#define CR_THERM_INIT BIT(16)
#define ASIC_CFG_SCRATCH_1 (ASIC + 0x028)
#define ASIC_CFG_SCRATCH_2 (ASIC + 0x030)
#define ASIC_CFG_SCRATCH_3 (ASIC + 0x038)

/* Guards scratch 0. A write of BIT(hfi) sticks only while the mutex is free; 0 frees it. */
#define ASIC_CFG_MUTEX (ASIC + 0x040)
#define ASIC_CFG_MUTEX_USER BITS(7, 0)

#define ASIC_CFG_THERM_POLL_EN (ASIC + 0x050)
/* Temperatures are in quarter degrees Celsius. */
#define ASIC_STS_THERM (ASIC + 0x058)
#define ASIC_STS_THERM_CURR_TEMP BITS(12, 2)
#define ASIC_STS_THERM_CRIT_TEMP BITS(28, 18)
#define ASIC_STS_THERM_LO_TEMP BITS(44, 34)
#define ASIC_STS_THERM_HI_TEMP BITS(60, 50)

/* Linux's ASIC_QSFP1_* belong to HFI 0 and ASIC_QSFP2_* to HFI 1. Each has a bit per pin. */
#define ASIC_QSFP_IN(hfi) (ASIC + 0x240 + 0x40 * (hfi))
#define ASIC_QSFP_OE(hfi) (ASIC + 0x248 + 0x40 * (hfi))
#define ASIC_QSFP_INVERT(hfi) (ASIC + 0x250 + 0x40 * (hfi))
#define ASIC_QSFP_OUT(hfi) (ASIC + 0x258 + 0x40 * (hfi))
#define ASIC_QSFP_MASK(hfi) (ASIC + 0x260 + 0x40 * (hfi))
#define ASIC_QSFP_STATUS(hfi) (ASIC + 0x268 + 0x40 * (hfi))
#define ASIC_QSFP_CLEAR(hfi) (ASIC + 0x270 + 0x40 * (hfi))
#define ASIC_QSFP_FORCE(hfi) (ASIC + 0x278 + 0x40 * (hfi))
/* The pins (qsfp.h). _N is active low. */
#define QSFP_I2CCLK BIT(0)
#define QSFP_I2CDAT BIT(1)
#define QSFP_RESET_N BIT(2)
#define QSFP_INT_N BIT(3)
#define QSFP_MODPRST_N BIT(4)
#define QSFP_ALL_PINS BITS(4, 0)

/* After a read command, ASIC_EEP_DATA yields a page a dword at a time (eprom.c:read_page). */
#define ASIC_EEP_CTL_STAT (ASIC + 0x300)
#define ASIC_EEP_CTL_STAT_EP_RESET BIT(2)
#define ASIC_EEP_CTL_STAT_RATE_SPI BITS(9, 8) /* width inferred */
#define ASIC_EEP_ADDR_CMD (ASIC + 0x308)
#define ASIC_EEP_ADDR_CMD_EP_ADDR BITS(23, 0)
#define ASIC_EEP_ADDR_CMD_COMMAND BITS(31, 24)
#define ASIC_EEP_DATA (ASIC + 0x310)

#define EP_PAGE_SIZE 256
#define EP_SPEED_FULL 2

enum eprom_command {
	EP_CMD_NOP = 0x00,
	EP_CMD_READ_DATA = 0x03,
	EP_CMD_RELEASE_POWERDOWN_NOID = 0xab,
};
