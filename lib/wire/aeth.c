/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/aeth.h"

#include "hfi1u/clock.h"

/* In units of 10 us the codes run 1, 2, 3, 4, 6, 8, 12, 16 ..., and 0 stands for the 32nd. */
uint64_t aeth_rnr_delay(uint32_t code)
{
	uint32_t step = code ? code : 32;
	uint64_t units = BIT(step / 2);

	if (step % 2)
		units += units / 2;
	return units * 10 * MICROSECOND;
}

static const char *nak_name(uint32_t code)
{
	switch (code) {
	case NAK_SEQUENCE:
		return "NAK PSN sequence error";
	case NAK_INVALID_REQUEST:
		return "NAK invalid request";
	case NAK_REMOTE_ACCESS:
		return "NAK remote access error";
	case NAK_REMOTE_OPERATION:
		return "NAK remote operational error";
	default:
		return "NAK reserved";
	}
}

const char *aeth_syndrome_name(uint32_t aeth)
{
	switch (field_get(AETH_KIND, aeth)) {
	case AETH_ACK:
		return "ACK";
	case AETH_RNR_NAK:
		return "RNR NAK";
	case AETH_NAK:
		return nak_name(field_get(AETH_VALUE, aeth));
	default:
		return "reserved";
	}
}
