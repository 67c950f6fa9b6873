/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Talking to the 8051: commands, configuration fields, and the news that it posts. */
#pragma once

#include "hfi1u/failure.h"
#include "hfi1u/regs/dc8051.h"

#define DC8051_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define DC8051_START_LIMIT (5 * SECOND)

struct chip;

/* Lets freshly loaded firmware run, waits for it and learns its version. */
int dc8051_boot(struct chip *chip, struct failure *failure);
int dc8051_await_memory(struct chip *chip, struct failure *failure);
bool dc8051_is_ready(struct chip *chip);
enum physical_link_state dc8051_link_state(struct chip *chip);

/* @reply may be NULL. */
int dc8051_command(struct chip *chip, enum host_command command, uint64_t data, uint64_t *reply,
		   struct failure *failure);

/* Reads a general field. */
int dc8051_read(struct chip *chip, uint8_t field, uint32_t *value, struct failure *failure);
int dc8051_write(struct chip *chip, uint8_t field, uint8_t lane, uint32_t value,
		 struct failure *failure);
/* Replaces the bits of @mask in a general field with @bits. */
int dc8051_update(struct chip *chip, uint8_t field, uint32_t mask, uint32_t bits,
		  struct failure *failure);
int dc8051_declare_interface(struct chip *chip, struct failure *failure);

/* Reads a register of the LCB while the link is up. */
int dc8051_read_lcb(struct chip *chip, uint32_t offset, uint64_t *value, struct failure *failure);

/* Adds what the 8051 has posted to the link's messages and errors. */
void dc8051_collect_news(struct chip *chip);
/* Answers the request that EXT_DEVICE_CFG_REQ announces. */
void dc8051_answer_request(struct chip *chip);
