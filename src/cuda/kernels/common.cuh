/* Small tools that every kernel uses. */
#pragma once

#include "arguments.h"
#include "device.cuh"

template <class T> DEVICE constexpr T smaller(T a, T b) { return a < b ? a : b; }

DEVICE bool is_inside(i64 coordinate, i64 extent) { return (u64)coordinate < (u64)extent; }

template <class T> using sum_of = decltype(widen(T{}));

template <class SUM> constexpr bool IS_WHOLE = false;
template <> constexpr bool IS_WHOLE<u32> = true;

/* Past 2^24, rounding to f32 could make a tie of 16-bit values out of what was none. The bits that it would drop count
 * only as zero or not, so they are gathered into one that it keeps. */
template <class T> DEVICE float on_the_way_to(u32 sum) {
    const bool is_exact = sizeof(T) > 2 || (sum + (1U << 24)) >> 25 == 0;
    return (float)(i32)(is_exact ? sum : (sum | ((sum & 0xFF) + 0xFF)) & ~0xFFU);
}

/* A sum in the type T: rounded once, or saturated. */
template <class T, class SUM> DEVICE T narrow(SUM value) {
    if constexpr (IS_WHOLE<sum_of<T>>) {
        constexpr i32 least = T(-1) < 0 ? -128 : 0;
        i32 whole;
        if constexpr (IS_WHOLE<SUM>)
            whole = (i32)value;
        else
            whole = round_to_integer(value);
        return sizeof(T) > 1 ? (T)whole : (T)smaller(whole < least ? least : whole, least + 255);
    } else if constexpr (IS_WHOLE<SUM>) {
        return narrow<T>(on_the_way_to<T>(value));
    } else if constexpr (sizeof(T) == 2) {
        return T{(unsigned short)narrow_pair<T>(value, value)};
    } else {
        return value;
    }
}

#ifndef SCALES
#define SCALES 0
#endif

/* What becomes of a whole sum before it is narrowed to T. A float comes out wherever T is one. */
template <class T, class SUM> DEVICE auto finish(SUM sum, const cvk_addresses &call) {
    if constexpr (IS_WHOLE<SUM> && SCALES)
        return (float)(i32)sum * call.scale;
    else if constexpr (IS_WHOLE<SUM> && !IS_WHOLE<sum_of<T>>)
        return on_the_way_to<T>(sum);
    else
        return sum;
}

template <class T, class SUM> DEVICE T result_of(SUM sum, const cvk_addresses &call) {
    return narrow<T>(finish<T>(sum, call));
}

/* A measured plan compiles its arguments in, as the words FIXED_ARGUMENTS, and passes only the addresses. The index
 * arithmetic then folds away, which takes a third of a microsecond off the start of a kernel. */
#ifdef FIXED_ARGUMENTS
template <class Arguments> DEVICE Arguments resolve(const Arguments &given) {
    union {
        u32 words[sizeof(Arguments) / sizeof(u32)];
        Arguments fields;
    } fixed = {{FIXED_ARGUMENTS}};
    fixed.fields.at = given.at;
    return fixed.fields;
}
#else
template <class Arguments> DEVICE const Arguments &resolve(const Arguments &given) { return given; }
#endif

DEVICE cvk_divisor divisor_of(u32 value) {
    u32 shift = 0;
    while (1U << shift < value) shift++;
    return {value, (u32)(((u64)((1U << shift) - value) << 32) / value) + 1, shift};
}

/* Takes the fastest digit off a mixed-radix index: returns index % radix and leaves index / radix. */
DEVICE int take_digit(int &index, const cvk_divisor &radix) {
    const int whole = index;
    index = (int)((high_product((u32)whole, radix.multiplier) + whole) >> radix.shift);
    return whole - index * (int)radix.value;
}

DEVICE i64 take_digit(i64 &index, const cvk_wide_divisor &radix) {
    const i64 whole = index;
    index = (i64)((high_product((u64)whole, radix.multiplier) + whole) >> radix.shift);
    return whole - index * (i64)radix.value;
}

/* Calls body(constant<i>{}) for each i under COUNT, so that the body can use i as a template argument. */
template <int VALUE> struct constant { static constexpr int value = VALUE; };

template <int COUNT, class BODY> DEVICE void unrolled(const BODY &body) {
    if constexpr (COUNT > 0) {
        unrolled<COUNT - 1>(body);
        body(constant<COUNT - 1>{});
    }
}
