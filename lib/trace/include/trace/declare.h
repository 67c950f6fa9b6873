/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The preprocessor's half of trace/events.def: walking a list of fields. */
#pragma once

#include "hfi1u/compiler.h"

/* Each way to write a field, as: storage, C type, name, format, enumeration. */
#define TRACE_FIELD_u32(name) NUMBER, uint32_t, name, FORMAT_UNSIGNED, ""
#define TRACE_FIELD_u64(name) NUMBER, uint64_t, name, FORMAT_UNSIGNED, ""
#define TRACE_FIELD_s32(name) NUMBER, int32_t, name, FORMAT_SIGNED, ""
#define TRACE_FIELD_hex32(name) NUMBER, uint32_t, name, FORMAT_HEX, ""
#define TRACE_FIELD_hex64(name) NUMBER, uint64_t, name, FORMAT_HEX, ""
#define TRACE_FIELD_named(name, names) NUMBER, uint32_t, name, FORMAT_NAMED, #names
#define TRACE_FIELD_text(name) TEXT, uint16_t, name, FORMAT_TEXT, ""
#define TRACE_FIELD_bytes(name) BYTES, uint16_t, name, FORMAT_BYTES, ""
#define TRACE_FIELD_packet(name) BYTES, uint16_t, name, FORMAT_PACKET, ""

/* Expands ACTION_STORAGE(event, type, name, format, names) for each field. */
#define TRACE_FIELDS(action, event, ...) TRACE_EACH(TRACE_STEP, (action, event), __VA_ARGS__)
#define TRACE_STEP(with, field) TRACE_APPLY(TRACE_DISPATCH, TRACE_UNWRAP with, TRACE_FIELD_##field)
#define TRACE_DISPATCH(action, event, storage, ...) action##_##storage(event, __VA_ARGS__)
#define TRACE_APPLY(macro, ...) macro(__VA_ARGS__)
#define TRACE_UNWRAP(...) __VA_ARGS__

#define TRACE_PARAMETERS(...) TRACE_REST(TRACE_FIELDS(TRACE_PARAMETER, , __VA_ARGS__))
#define TRACE_PARAMETER_NUMBER(event, type, name, ...) , type name
#define TRACE_PARAMETER_TEXT(event, type, name, ...) , const char *name
#define TRACE_PARAMETER_BYTES(event, type, name, ...) , const void *name, size_t name##_size
#define TRACE_REST(...) TRACE_DROP_FIRST(__VA_ARGS__)
#define TRACE_DROP_FIRST(first, ...) __VA_ARGS__

/* Expands step(with, item) for each of up to 24 items. */
#define TRACE_EACH(step, with, ...) \
	TRACE_JOIN(TRACE_EACH_, TRACE_COUNT(__VA_ARGS__))(step, with, __VA_ARGS__)
#define TRACE_JOIN(left, right) TRACE_PASTE(left, right)
#define TRACE_PASTE(left, right) left##right
#define TRACE_PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, \
		   _18, _19, _20, _21, _22, _23, _24, picked, ...)                             \
	picked
#define TRACE_COUNT(...)                                                                          \
	TRACE_PICK(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, \
		   7, 6, 5, 4, 3, 2, 1, 0)
#define TRACE_EACH_1(step, with, item) step(with, item)
#define TRACE_EACH_2(step, with, item, ...) step(with, item) TRACE_EACH_1(step, with, __VA_ARGS__)
#define TRACE_EACH_3(step, with, item, ...) step(with, item) TRACE_EACH_2(step, with, __VA_ARGS__)
#define TRACE_EACH_4(step, with, item, ...) step(with, item) TRACE_EACH_3(step, with, __VA_ARGS__)
#define TRACE_EACH_5(step, with, item, ...) step(with, item) TRACE_EACH_4(step, with, __VA_ARGS__)
#define TRACE_EACH_6(step, with, item, ...) step(with, item) TRACE_EACH_5(step, with, __VA_ARGS__)
#define TRACE_EACH_7(step, with, item, ...) step(with, item) TRACE_EACH_6(step, with, __VA_ARGS__)
#define TRACE_EACH_8(step, with, item, ...) step(with, item) TRACE_EACH_7(step, with, __VA_ARGS__)
#define TRACE_EACH_9(step, with, item, ...) step(with, item) TRACE_EACH_8(step, with, __VA_ARGS__)
#define TRACE_EACH_10(step, with, item, ...) step(with, item) TRACE_EACH_9(step, with, __VA_ARGS__)
#define TRACE_EACH_11(step, with, item, ...) step(with, item) TRACE_EACH_10(step, with, __VA_ARGS__)
#define TRACE_EACH_12(step, with, item, ...) step(with, item) TRACE_EACH_11(step, with, __VA_ARGS__)
#define TRACE_EACH_13(step, with, item, ...) step(with, item) TRACE_EACH_12(step, with, __VA_ARGS__)
#define TRACE_EACH_14(step, with, item, ...) step(with, item) TRACE_EACH_13(step, with, __VA_ARGS__)
#define TRACE_EACH_15(step, with, item, ...) step(with, item) TRACE_EACH_14(step, with, __VA_ARGS__)
#define TRACE_EACH_16(step, with, item, ...) step(with, item) TRACE_EACH_15(step, with, __VA_ARGS__)
#define TRACE_EACH_17(step, with, item, ...) step(with, item) TRACE_EACH_16(step, with, __VA_ARGS__)
#define TRACE_EACH_18(step, with, item, ...) step(with, item) TRACE_EACH_17(step, with, __VA_ARGS__)
#define TRACE_EACH_19(step, with, item, ...) step(with, item) TRACE_EACH_18(step, with, __VA_ARGS__)
#define TRACE_EACH_20(step, with, item, ...) step(with, item) TRACE_EACH_19(step, with, __VA_ARGS__)
#define TRACE_EACH_21(step, with, item, ...) step(with, item) TRACE_EACH_20(step, with, __VA_ARGS__)
#define TRACE_EACH_22(step, with, item, ...) step(with, item) TRACE_EACH_21(step, with, __VA_ARGS__)
#define TRACE_EACH_23(step, with, item, ...) step(with, item) TRACE_EACH_22(step, with, __VA_ARGS__)
#define TRACE_EACH_24(step, with, item, ...) step(with, item) TRACE_EACH_23(step, with, __VA_ARGS__)
