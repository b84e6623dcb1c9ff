/* The activations that are not clamps. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_CURVES_H
#define CVK_CPU_KERNELS_CURVES_H

#include <math.h>

#include "cpu/kernels/vector.h"

CVK_INLINE reals reals_clamp(reals value, reals low, reals high) {
    return reals_at_most(reals_at_least(value, low), high);
}

#ifdef CVK_SUMS_F64

CVK_INLINE reals silu(reals value) {
    for (int lane = 0; lane < CVK_LANES; lane++) value[lane] /= 1 + exp(-value[lane]);
    return value;
}

CVK_INLINE reals gelu(reals value) {
    for (int lane = 0; lane < CVK_LANES; lane++) value[lane] *= erfc(-value[lane] * sqrt(0.5)) / 2;
    return value;
}

#else

/* Adding this rounds a float below 2^22 to the nearest even integer, which is then the sum's low bits. */
static const float ROUNDER = 0x1.8p23F;

CVK_INLINE reals polynomial(reals x, const float *falling, int count) {
    reals sum = reals_broadcast(falling[0]);
    CVK_UNROLL
    for (int i = 1; i < count; i++) sum = reals_fma(sum, x, reals_broadcast(falling[i]));
    return sum;
}

/* 2^n e^r with |r| <= ln(2) / 2, to about one rounding. At its ends the range of n gives zero and infinity. */
CVK_INLINE reals exponential(reals x) {
    static const float taylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    x = reals_clamp(x, reals_broadcast(-88), reals_broadcast(89));
    const reals rounded = reals_fma(x, reals_broadcast(1.44269504F), reals_broadcast(ROUNDER)), n = rounded - ROUNDER;
    /* ln(2) in two parts, of which the first is so short that its product is exact. */
    const reals r = reals_fma(n, reals_broadcast(2.12194440e-4F), reals_fma(n, reals_broadcast(-0.693359375F), x));
    return polynomial(r, taylor, 8) * (reals)(((vec_bits)rounded + 127) << 23);
}

CVK_INLINE reals silu(reals value) { return value / (1 + exponential(-value)); }

/* The normal distribution's tail by Abramowitz and Stegun's 7.1.26, which is within 2^-23 of it. */
CVK_INLINE reals gelu(reals value) {
    static const float factors[] = {0.5307027145F, -0.7265760135F, 0.7107068705F, -0.142248368F, 0.127414796F};
    const reals size = (reals)((vec_bits)value & 0x7FFFFFFF);
    const reals t = 1 / reals_fma(size, reals_broadcast(0.231641888F), reals_broadcast(1));
    const reals tail = polynomial(t, factors, 5) * t * exponential(size * size * -0.5F);
    return value * (reals)vec_select((vec_bits)(value < 0), (vec_bits)tail, (vec_bits)(1 - tail));
}

#endif

CVK_INLINE reals hard_swish(reals value) {
    return value * reals_clamp(value + 3, reals_broadcast(0), reals_broadcast(6)) / 6;
}

static reals apply_curve(int32_t activation, reals value) {
    return activation == CVK_HSWISH ? hard_swish(value) : activation == CVK_SILU ? silu(value) : gelu(value);
}

#endif
