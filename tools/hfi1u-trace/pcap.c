/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Header events as a capture. Wireshark reaches its Omni-Path dissectors only through ERF records,
 * of a type that starts with the "snoop and capture" header (packet-opa-snc.c). Packets keep their
 * length on the wire, and are cut off soon after their headers.
 */
#include "hfi1u/clock.h"
#include "output.h"
#include "wire/headers.h"

#include <pcap/pcap.h>
#include <string.h>

#define ERF_TYPE_OPA_SNC 28
#define ERF_VARYING_LENGTH 0x04
#define SNC_OUTBOUND 0
#define SNC_INBOUND 1
/* The dissector looks ahead, and shows nothing of a UD packet that ends with its headers. */
#define ZEROES_AFTER_HEADERS 32
#define MAX_CAPTURED (16 * KIB)

struct frame {
	__le64 time; /* seconds, as 32.32 */
	uint8_t type;
	uint8_t flags;
	__be16 record_length;
	__be16 loss_count;
	__be16 wire_length;
	struct {
		uint8_t port;
		uint8_t direction;
		uint8_t reserved[6];
		__le64 pbc_or_rhf; /* not traced; zero says a 9B packet */
	} snc;
	uint8_t packet[MAX_CAPTURED];
};

static const char *capture_path;
static pcap_t *capture;
static pcap_dumper_t *dumper;

static void begin(const char *path, UNUSED const struct record_set *set)
{
	capture_path = path;
	capture = pcap_open_dead_with_tstamp_precision(DLT_ERF, UINT16_MAX,
						       PCAP_TSTAMP_PRECISION_NANO);
	dumper = capture ? pcap_dump_open(capture, path) : NULL;
	if (!dumper)
		output_failed(path);
}

static void write_packet(const struct trace_event *event, const uint8_t *bytes, size_t size)
{
	static struct frame frame = { .type = ERF_TYPE_OPA_SNC,
				      .flags = ERF_VARYING_LENGTH,
				      .snc.port = 1 };
	size_t length = lrh_packet_bytes((const struct lrh *)bytes);
	size_t captured = MIN(size + ZEROES_AFTER_HEADERS, length);
	uint64_t seconds = event->time / SECOND, nanoseconds = event->time % SECOND;
	struct pcap_pkthdr header = {
		.ts = { (time_t)seconds, (suseconds_t)nanoseconds },
		.caplen = offsetof(struct frame, packet) + captured,
		.len = offsetof(struct frame, packet) + length,
	};

	frame.time = htole64(seconds << 32 | (nanoseconds << 32) / SECOND);
	frame.record_length = htobe16(header.caplen);
	frame.wire_length = htobe16(sizeof(frame.snc) + length);
	frame.snc.direction = strcmp(event->type->name, "input_ibhdr") ? SNC_OUTBOUND : SNC_INBOUND;
	memset(frame.packet, 0, captured);
	memcpy(frame.packet, bytes, MIN(size, captured));
	pcap_dump((u_char *)dumper, &header, (const u_char *)&frame);
}

static void write_event(const struct trace_event *event)
{
	for (size_t i = 0; i < event->type->field_count; i++)
		if (event->type->fields[i].format == FORMAT_PACKET &&
		    event->values[i].number >= sizeof(struct lrh))
			write_packet(event, event->values[i].contents, event->values[i].number);
}

static void end(void)
{
	FILE *file = pcap_dump_file(dumper);

	/* pcap_dump_close() would hide an error, and does no more than this. */
	output_close(file, capture_path);
	pcap_close(capture);
}

const struct output pcap_output = { "pcap", begin, write_event, end };
