/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every opcode that hfi1u carries, described once for the builder, the parser and the dump. */
#pragma once

#include "wire/headers.h"

#include <infiniband/opcode.h>

/* Those that older rdma-core headers lack (include/rdma/ib_pack.h, tid_rdma_defs.h). */
enum {
	OPCODE_RC_SEND_LAST_WITH_INVALIDATE = 0x16,
	OPCODE_RC_SEND_ONLY_WITH_INVALIDATE = 0x17,
	OPCODE_TID_RDMA_WRITE_REQ = 0xe0,
	OPCODE_TID_RDMA_WRITE_RESP = 0xe1,
	OPCODE_TID_RDMA_WRITE_DATA = 0xe2,
	OPCODE_TID_RDMA_WRITE_DATA_LAST = 0xe3,
	OPCODE_TID_RDMA_READ_REQ = 0xe4,
	OPCODE_TID_RDMA_READ_RESP = 0xe5,
	OPCODE_TID_RDMA_RESYNC = 0xe6,
	OPCODE_TID_RDMA_ACK = 0xe7,
};

/* The bits that name the transport: IBV_OPCODE_RC, IBV_OPCODE_UC or IBV_OPCODE_UD. */
#define OPCODE_TRANSPORT 0xe0

enum opcode_trait {
	/* Extension headers, in the order in which they follow the BTH. */
	HAS_DETH = 1 << 0,
	HAS_RETH = 1 << 1,
	HAS_ATOMIC_ETH = 1 << 2,
	HAS_AETH = 1 << 3,
	HAS_ATOMIC_ACK = 1 << 4,
	HAS_IMMEDIATE = 1 << 5,
	HAS_IETH = 1 << 6,
	HAS_TID_HEADER = 1 << 7,

	/* What the packet is part of. */
	IS_SEND = 1 << 8,
	IS_WRITE = 1 << 9,
	IS_READ = 1 << 10,
	IS_ATOMIC = 1 << 11,
	IS_RESPONSE = 1 << 12,

	/* Where it stands in its message. */
	IS_FIRST = 1 << 13,
	IS_LAST = 1 << 14,
	IS_ONLY = IS_FIRST | IS_LAST,
};

struct opcode_info {
	uint16_t traits;
	/* The BTH and its extensions; 0 for an opcode that we do not carry. */
	uint16_t header_bytes;
};

extern const struct opcode_info opcode_table[256];

/* Such as "RC_SEND_ONLY"; NULL for an opcode that we do not carry. */
const char *opcode_name(uint8_t opcode);

/* The immediate data or the key to invalidate: either is the last dword of the header. */
static inline __be32 bth_trailing_dword(const struct bth *bth)
{
	__be32 dword;

	__builtin_memcpy(&dword, (const char *)bth + opcode_table[bth->opcode].header_bytes - 4, 4);
	return dword;
}
