/* Small tools that every kernel uses. */
#pragma once

#include "arguments.h"
#include "device.cuh"

template <class T> DEVICE constexpr T smaller(T a, T b) { return a < b ? a : b; }

DEVICE bool is_inside(i64 coordinate, i64 extent) { return (u64)coordinate < (u64)extent; }

template <class T> DEVICE T narrow(float value) {
    if constexpr (sizeof(T) == sizeof(float))
        return value;
    else
        return T{(unsigned short)narrow_pair<T>(value, value)};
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
