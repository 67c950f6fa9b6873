/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells systemd how the start went, by sd_notify(3)'s protocol. Does nothing outside a service. */
#pragma once

#include "hfi1u/failure.h"

void systemd_report_ready(void);
/* `systemctl status` and `hfi1u-ctl bind` then show the reason. */
void systemd_report_failure(const struct failure *failure);
