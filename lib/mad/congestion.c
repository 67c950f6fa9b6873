/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Congestion control, which hfi1u does not take part in: it offers a table and a log of no entries.
 * The setting is kept only because a manager that has the feature on writes it to every adapter.
 */
#include "attribute.h"

#include <string.h>

#define LOG_TYPE_ADAPTER 2

static enum mad_status get_info(struct exchange *exchange UNUSED)
{
	return MAD_OK;
}

const struct attribute congestion_info_attribute = {
	.id = 0x8b,
	.size = 4,
	.rule = MODIFIER_ANY,
	.get = get_info,
};

static enum mad_status get_log(struct exchange *exchange)
{
	*(uint8_t *)exchange->data = LOG_TYPE_ADAPTER;
	return MAD_OK;
}

const struct attribute congestion_log_attribute = {
	.id = 0x8f,
	.size = 1548,
	.get = get_log,
};

static enum mad_status get_setting(struct exchange *exchange)
{
	memcpy(exchange->data, exchange->agent->congestion_setting,
	       SUBNET_CONGESTION_SETTING_BYTES);
	return MAD_OK;
}

static enum mad_status set_setting(struct exchange *exchange)
{
	memcpy(exchange->agent->congestion_setting, exchange->data,
	       SUBNET_CONGESTION_SETTING_BYTES);
	return MAD_OK;
}

const struct attribute congestion_setting_attribute = {
	.id = 0x90,
	.size = SUBNET_CONGESTION_SETTING_BYTES,
	.rule = MODIFIER_ANY,
	.get = get_setting,
	.set = set_setting,
};
