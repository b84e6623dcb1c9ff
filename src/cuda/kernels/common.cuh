/* Small tools that every kernel uses. */
#pragma once

#include "arguments.h"
#include "device.cuh"

template <class T> DEVICE constexpr T smaller(T a, T b) { return a < b ? a : b; }

DEVICE bool is_inside(i64 coordinate, i64 extent) { return (u64)coordinate < (u64)extent; }

DEVICE bool is_nan(float value) { return value != value; }

/* A NaN in any term makes the total one, as do infinities of both signs, which only cost the time. */
template <int COUNT> DEVICE bool may_hold_nan(const float (&sums)[COUNT]) {
    float totals[2] = {};
#pragma unroll
    for (int i = 0; i < COUNT; i++) totals[i % 2] += sums[i];
    return is_nan(totals[0] + totals[1]);
}

/* Ends a kernel that has not waited for the launch ahead of it, so that whoever waits for this one waits for both. */
DEVICE void outlast_last_launch() {
    if (block_x() == grid_x() - 1) wait_for_last_launch();
}

template <class T> using sum_of = decltype(widen(T{}));

template <class SUM> constexpr bool IS_WHOLE = false;
template <> constexpr bool IS_WHOLE<u32> = true;

/* A sum in the type T: rounded once, or saturated. An integer sum becomes a float only through finish.cuh. */
template <class T, class SUM> DEVICE T narrow(SUM value) {
    if constexpr (sizeof(T) == 1)
        return bits_as<T>(push_bytes(T{}, (i32)value, 0, 0));
    else if constexpr (sizeof(T) == 2)
        return T{(unsigned short)narrow_pair<T>(value, value)};
    else
        return (T)value;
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
