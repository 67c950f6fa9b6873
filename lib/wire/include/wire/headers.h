/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The headers of a 9B packet (include/rdma/ib_hdrs.h). A packet is an LRH, perhaps a GRH, a BTH,
 * the extensions that its opcode names, the payload, padding to a dword, and an ICRC that the
 * adapter adds and checks. Members are big-endian; masks apply to a member in host order.
 */
#pragma once

#include "hfi1u/compiler.h"

#include <assert.h>
#include <endian.h>
#include <linux/types.h>

#define WIRE_ICRC_BYTES 4
/* LRH, GRH, BTH and the longest extension, which is TID RDMA's. */
#define WIRE_MAX_HEADER_BYTES (8 + 40 + 12 + 36)

#define LID_MULTICAST_BASE 0xc000
#define LID_PERMISSIVE 0xffff
#define QPN_MULTICAST 0xffffff

static inline bool lid_is_multicast(uint16_t lid)
{
	return lid >= LID_MULTICAST_BASE && lid != LID_PERMISSIVE;
}

static inline bool gid_is_multicast(const uint8_t gid[16])
{
	return gid[0] == 0xff;
}

struct lrh {
	__be16 control;
	__be16 dlid;
	__be16 length;
	__be16 slid;
} PACKED;

#define LRH_SC BITS(15, 12) /* the fifth bit travels in the PBC and the RHF */
#define LRH_VERSION BITS(11, 8)
#define LRH_SL BITS(7, 4)
#define LRH_NEXT_HEADER BITS(1, 0)
#define LRH_NEXT_BTH 2
#define LRH_NEXT_GRH 3
#define LRH_DWORDS BITS(11, 0) /* of length: the whole packet, ICRC included */

struct grh {
	__be32 version_class_flow;
	__be16 payload_length; /* bytes after the GRH, ICRC included */
	uint8_t next_header;
	uint8_t hop_limit;
	uint8_t sgid[16];
	uint8_t dgid[16];
} PACKED;

#define GRH_VERSION BITS(31, 28)
#define GRH_TRAFFIC_CLASS BITS(27, 20)
#define GRH_FLOW_LABEL BITS(19, 0)
#define GRH_VERSION_6 6
#define GRH_NEXT_BTH 0x1b

struct bth {
	uint8_t opcode;
	uint8_t flags;
	__be16 pkey;
	__be32 destination;
	__be32 sequence;
} PACKED;

#define BTH_SOLICITED BIT(7) /* of flags */
#define BTH_MIGRATED BIT(6)
#define BTH_PAD BITS(5, 4)
#define BTH_VERSION BITS(3, 0)
#define BTH_FECN BIT(31) /* of destination */
#define BTH_BECN BIT(30)
#define BTH_OPFN BIT(24) /* hfi1/opfn.h:IB_BTHE_E_SHIFT */
#define BTH_QPN BITS(23, 0)
#define BTH_ACK_REQUEST BIT(31) /* of sequence */
#define BTH_PSN BITS(30, 0)

#define PKEY_FULL_MEMBER BIT(15)
#define PKEY_PARTITION BITS(14, 0)

/* Two limited members of a partition may not talk to each other. */
static inline bool pkeys_match(uint16_t one, uint16_t other)
{
	return !((one ^ other) & PKEY_PARTITION) && (one & PKEY_PARTITION) &&
	       ((one | other) & PKEY_FULL_MEMBER);
}

struct deth {
	__be32 qkey;
	__be32 source_qpn;
} PACKED;

struct reth {
	__be64 address;
	__be32 rkey;
	__be32 length;
} PACKED;

struct atomic_eth {
	__be64 address;
	__be32 rkey;
	__be64 swap_or_add;
	__be64 compare;
} PACKED;

struct atomic_ack_eth {
	__be32 aeth;
	__be64 original;
} PACKED;

/* The two dwords after the BTH that the adapter itself reads (hfi1/exp_rcv.h). Little-endian. */
struct kdeth {
	__le32 placement;
	__le32 key;
} PACKED;

#define KDETH_OFFSET BITS(14, 0)   /* of placement */
#define KDETH_OFFSET_LARGE BIT(15) /* the offset counts 64 bytes, not 4 */
#define KDETH_TID BITS(25, 16)
#define KDETH_TID_CTRL BITS(27, 26)
#define KDETH_INTERRUPT BIT(28)
#define KDETH_SUPPRESS BIT(29)
#define KDETH_VERSION BITS(31, 30)
#define KDETH_JKEY BITS(15, 0) /* of key */
#define KDETH_HCRC BITS(31, 16)

static_assert(sizeof(struct lrh) == 8 && sizeof(struct grh) == 40 && sizeof(struct bth) == 12,
	      "routing and transport headers");
static_assert(sizeof(struct deth) == 8 && sizeof(struct reth) == 16 &&
		      sizeof(struct atomic_eth) == 28 && sizeof(struct atomic_ack_eth) == 12,
	      "extension headers");

static inline bool lrh_has_grh(const struct lrh *lrh)
{
	return field_get(LRH_NEXT_HEADER, be16toh(lrh->control)) == LRH_NEXT_GRH;
}

static inline uint32_t lrh_packet_bytes(const struct lrh *lrh)
{
	return field_get(LRH_DWORDS, be16toh(lrh->length)) * 4;
}

/* Bytes from the start of the packet to its BTH. */
static inline uint32_t lrh_bth_offset(const struct lrh *lrh)
{
	return sizeof(*lrh) + (lrh_has_grh(lrh) ? sizeof(struct grh) : 0);
}

static inline const struct bth *lrh_bth(const struct lrh *lrh)
{
	return (const void *)((const char *)lrh + lrh_bth_offset(lrh));
}

static inline uint32_t bth_qpn(const struct bth *bth)
{
	return field_get(BTH_QPN, be32toh(bth->destination));
}

static inline uint32_t bth_psn(const struct bth *bth)
{
	return field_get(BTH_PSN, be32toh(bth->sequence));
}

static inline bool bth_requests_ack(const struct bth *bth)
{
	return bth->sequence & htobe32(BTH_ACK_REQUEST);
}

static inline uint32_t bth_pad(const struct bth *bth)
{
	return field_get(BTH_PAD, bth->flags);
}

/* Bytes that round a payload up to a dword. */
static inline uint32_t wire_pad(uint32_t payload_bytes)
{
	return -payload_bytes & 3;
}
