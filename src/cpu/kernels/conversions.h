/* Whole vectors of each type in memory, to and from the sum type. Follows a vector header.
 *
 * A sum type is read from itself or from one of its two narrow types. It is written as any of those three, and i32 as
 * any float but f64 too. */
#ifndef CVK_CPU_KERNELS_CONVERSIONS_H
#define CVK_CPU_KERNELS_CONVERSIONS_H

#include <stdbool.h>

#include "cpu/kernels/vector.h"

CVK_INLINE void store_floats(void *to, int32_t type, vec_floats value) {
    if (type == CVK_F32) {
        vec_store(to, (vec)value);
    } else {
        const vec_halves halves = type == CVK_F16 ? vec_to_f16(value) : vec_to_bf16(value);
        memcpy(to, &halves, sizeof halves);
    }
}

#if defined CVK_SUMS_F32

enum { FIRST_NARROW_TYPE = CVK_F16, SECOND_NARROW_TYPE = CVK_BF16 };
typedef uint16_t narrow;
typedef vec_halves vec_narrows;

CVK_INLINE int64_t element_bytes(int32_t type) { return type == CVK_F32 ? 4 : 2; }

CVK_INLINE vec from_narrows(vec_narrows halves, int32_t type) {
    return type == CVK_F16 ? vec_from_f16(halves) : vec_from_bf16(halves);
}

CVK_INLINE void store_whole(void *to, int32_t type, vec value) { store_floats(to, type, value); }

#elif defined CVK_SUMS_I32

enum { FIRST_NARROW_TYPE = CVK_I8, SECOND_NARROW_TYPE = CVK_U8 };
typedef uint8_t narrow;
typedef vec_bytes vec_narrows;

CVK_INLINE int64_t element_bytes(int32_t type) {
    return type == CVK_I8 || type == CVK_U8 ? 1 : type == CVK_F16 || type == CVK_BF16 ? 2 : 4;
}

CVK_INLINE vec from_narrows(vec_narrows bytes, int32_t type) {
    return (vec)(type == CVK_I8 ? vec_from_i8(bytes) : vec_from_u8(bytes));
}

CVK_INLINE bool is_float(int32_t type) { return type != CVK_I8 && type != CVK_U8 && type != CVK_I32; }

CVK_INLINE vec_floats to_floats(vec value) { return __builtin_convertvector((vec_ints)value, vec_floats); }

/* Past 2^24, rounding to f32 could make a tie of bf16's out of what was none. The bits that it would drop count only as
 * zero or not, so they are gathered into one that it keeps. */
CVK_INLINE vec_floats to_floats_for_halves(vec value) {
    const vec sticky = (value | ((value & 0xFF) + 0xFF)) & ~0xFFU;
    return to_floats(vec_select((vec_bits)((value + (1U << 24)) >> 25 == 0), value, sticky));
}

CVK_INLINE vec clamp(vec value, int32_t low, int32_t high) {
    const vec raised = vec_select((vec_bits)((vec_ints)value < low), vec_broadcast(low), value);
    return vec_select((vec_bits)((vec_ints)value > high), vec_broadcast(high), raised);
}

CVK_INLINE void store_whole(void *to, int32_t type, vec value) {
    if (type == CVK_I32) {
        vec_store(to, value);
    } else if (is_float(type)) {
        store_floats(to, type, type == CVK_F32 ? to_floats(value) : to_floats_for_halves(value));
    } else {
        const int32_t low = type == CVK_I8 ? INT8_MIN : 0;
        const vec_bytes bytes = vec_low_bytes(clamp(value, low, low + UINT8_MAX));
        memcpy(to, &bytes, sizeof bytes);
    }
}

#else

/* f64 stands in for its own narrow types. */
enum { FIRST_NARROW_TYPE = CVK_F64, SECOND_NARROW_TYPE = CVK_F64 };
typedef scalar narrow;
typedef vec vec_narrows;

CVK_INLINE int64_t element_bytes(int32_t type) { return (void)type, 8; }
CVK_INLINE vec from_narrows(vec_narrows value, int32_t type) { return (void)type, value; }
CVK_INLINE void store_whole(void *to, int32_t type, vec value) { (void)type, vec_store(to, value); }

#endif

/* A constant for f64, which drops the code for other types. */
CVK_INLINE bool is_sum_type(int32_t type) { return sizeof(narrow) == sizeof(scalar) || type == SUM_TYPE; }

CVK_INLINE bool is_readable(int32_t type) {
    return !SUMS_INTEGERS || type == SUM_TYPE || element_bytes(type) == sizeof(narrow);
}

CVK_INLINE vec load_whole(const void *from, int32_t type) {
    if (is_sum_type(type)) return vec_load(from);
    vec_narrows narrows;
    memcpy(&narrows, from, sizeof narrows);
    return from_narrows(narrows, type);
}

CVK_INLINE vec load_broadcast(const void *from, int32_t type) {
    if (is_sum_type(type)) return vec_broadcast(*(const scalar *)from);
#ifdef CVK_SUMS_I32
    return vec_broadcast(type == CVK_I8 ? (scalar)(*(const int8_t *)from) : *(const uint8_t *)from);
#else
    return from_narrows((vec_narrows){0} + *(const narrow *)from, type);
#endif
}

#endif
