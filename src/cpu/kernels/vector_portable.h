/* Vectors of any CVK_VECTOR_BYTES in the compiler's own vector extensions, for any processor. */
#ifndef CVK_CPU_KERNELS_VECTOR_PORTABLE_H
#define CVK_CPU_KERNELS_VECTOR_PORTABLE_H

/* This pass of gcc moves each product next to its last use, which across unrolled terms spills a tile's sums. */
#ifndef __clang__
#pragma GCC optimize("no-tree-ter")
#endif

#ifndef CVK_VECTOR_BYTES
#define CVK_VECTOR_BYTES 16
#endif
#include "cpu/kernels/vector.h"

#if defined __aarch64__ && CVK_VECTOR_BYTES == 16 && !defined CVK_SUMS_I32
#include <arm_neon.h>

/* Standard C fuses nothing unasked, and here that would halve the speed. */
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) {
#ifdef CVK_SUMS_F64
    return vfmaq_f64(sum, a, b);
#else
    return vfmaq_f32(sum, a, b);
#endif
}
#else
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) { return a * b + sum; }
#endif

CVK_INLINE reals reals_fma(reals a, reals b, reals sum) {
    if (!SUMS_INTEGERS) return a * b + sum;
    for (int lane = 0; lane < CVK_LANES; lane++)
        sum[lane] = __builtin_fmaf((float)a[lane], (float)b[lane], (float)sum[lane]);
    return sum;
}

CVK_INLINE reals reals_at_least(reals value, reals low) {
    return (reals)vec_select((vec_bits)(value < low), (vec_bits)low, (vec_bits)value);
}

CVK_INLINE reals reals_at_most(reals value, reals high) {
    return (reals)vec_select((vec_bits)(value > high), (vec_bits)high, (vec_bits)value);
}

CVK_INLINE vec vec_load_range(const scalar *from, int begin, int end) {
    scalar values[CVK_LANES];
    for (int lane = 0; lane < CVK_LANES; lane++) values[lane] = lane >= begin && lane < end ? from[lane] : 0;
    return vec_load(values);
}

CVK_INLINE void vec_store_first(scalar *to, vec value, int end) {
    for (int lane = 0; lane < CVK_LANES; lane++)
        if (lane < end) to[lane] = value[lane];
}

CVK_INLINE vec_bits vec_widen(vec_halves halves) { return __builtin_convertvector(halves, vec_bits); }
CVK_INLINE vec_halves vec_narrow(vec_bits bits) { return __builtin_convertvector(bits, vec_halves); }

CVK_INLINE vec_ints vec_from_u8(vec_bytes bytes) {
    return (vec_ints)vec_widen(__builtin_convertvector(bytes, vec_halves));
}
CVK_INLINE vec_ints vec_from_i8(vec_bytes bytes) { return (vec_from_u8(bytes) ^ 0x80) - 0x80; }
CVK_INLINE vec_bytes vec_low_bytes(vec_bits bits) { return __builtin_convertvector(bits, vec_bytes); }

enum {
    F16_TO_F32_BIAS = (127 - 15) << 23,
    /* The floats from 0.5 up are 2^-24 apart, as f16's subnormals are. */
    F32_ONE_HALF = 126 << 23
};

CVK_INLINE vec_floats vec_from_f16(vec_halves halves) {
    const vec_bits bits = vec_widen(halves), size = bits & 0x7FFF;
    const vec_bits normal = (size << 13) + F16_TO_F32_BIAS;
    const vec_bits subnormal = (vec_bits)((vec_floats)(size | F32_ONE_HALF) - 0.5F);
    const vec_bits finite = vec_select((vec_bits)(size < 0x400), subnormal, normal);
    return (vec_floats)(vec_select((vec_bits)(size < 0x7C00), finite, normal | 0x7F800000) | (bits & 0x8000) << 16);
}

CVK_INLINE vec_halves vec_to_f16(vec_floats value) {
    const vec_bits bits = (vec_bits)value, size = bits & 0x7FFFFFFF, zero = {0};
    const vec_bits normal = (size - F16_TO_F32_BIAS + 0xFFF + (size >> 13 & 1)) >> 13;
    const vec_bits subnormal = (vec_bits)((vec_floats)size + 0.5F) - F32_ONE_HALF;
    const vec_bits finite = vec_select((vec_bits)((vec_floats)size < 0x1p-14F), subnormal, normal);
    const vec_bits special = vec_select((vec_bits)(size > 0x7F800000), zero + 0x7E00, zero + 0x7C00);
    return vec_narrow(vec_select((vec_bits)((vec_floats)size < 0x1p16F), finite, special) | (bits >> 16 & 0x8000));
}

CVK_INLINE quad vec_fold(vec_floats value) {
    quad quads[WORDS / 4];
    memcpy(quads, &value, sizeof quads);
    for (int i = 1; i < WORDS / 4; i++) quads[0] += quads[i];
    return quads[0];
}

CVK_INLINE void vec_transpose(vec rows[CVK_LANES]) {
    scalar values[CVK_LANES][CVK_LANES];
    memcpy(values, rows, sizeof values);
    for (int row = 0; row < CVK_LANES; row++)
        for (int lane = 0; lane < CVK_LANES; lane++) rows[row][lane] = values[lane][row];
}

#endif
