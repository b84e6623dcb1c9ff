/* The epilogue of convkit.h, on one sum. Without HAS_EPILOGUE it only converts. The HAS_ macros are its features, WRAPS
 * is for channels that pass the length of the bias, and STAYS_WHOLE for an epilogue in i32. */
#pragma once

#include "common.cuh"

#ifndef HAS_EPILOGUE
enum {
    HAS_EPILOGUE,
    HAS_SCALE = 0,
    HAS_CHANNEL_SCALES = 0,
    HAS_BIAS = 0,
    HAS_RESIDUAL = 0,
    HAS_OUTPUT_SCALE = 0,
    HAS_X_ZERO_POINT = 0,
    HAS_Y_ZERO_POINT = 0,
    ACTIVATION = 0,
    WRAPS = 0,
    STAYS_WHOLE = 0,
    ALIGNED_VECTORS = 0
};
typedef f32 BIAS_TYPE;
#endif

enum { IDENTITY, RELU, CLAMP, HSWISH, SILU, GELU };

typedef sum_of<IN_TYPE> finished_sum;

DEVICE const cvk_scalars &scalars_for(u32, const cvk_finish &call) { return call.scalars; }
DEVICE const cvk_scalars &scalars_for(float, const cvk_finish &call) { return call.scalars; }
DEVICE const cvk_wide_scalars &scalars_for(double, const cvk_finish &call) { return call.wide_scalars; }

typedef decltype(scalars_for(finished_sum{}, cvk_finish{}).scale) fraction;

constexpr bool HAS_FRACTIONAL_BIAS = HAS_BIAS && !IS_WHOLE<sum_of<BIAS_TYPE>>;

/* What all sums of one channel share. */
struct channel_terms {
    fraction scale, bias;
    u32 offset;
};

/* A channel counted through all groups, and its place in the bias. */
struct channel_index {
    i64 whole, wrapped;

    DEVICE channel_index(i64 channel, const cvk_finish &call)
        : whole(channel), wrapped(WRAPS ? channel % call.channels : channel) {}
};

template <int COUNT, class T> DEVICE vector<T, COUNT> load_if(bool exists, const T *from) {
    return exists ? load_fresh((const vector<T, COUNT> *)from) : vector<T, COUNT>{};
}

/* Of COUNT channels from `first` + `skipped` on, within one group. If there are several, they are aligned. */
template <int COUNT>
DEVICE void load_terms(channel_terms *terms, const cvk_finish &call, const channel_index &first, int skipped,
                       bool exist) {
    const auto bias = load_if<COUNT>(HAS_BIAS && exist, (const BIAS_TYPE *)call.bias + first.wrapped + skipped);
    const auto scales =
        load_if<COUNT>(HAS_CHANNEL_SCALES && exist, (const fraction *)call.channel_scales + first.wrapped + skipped);
    const auto sums = load_if<COUNT>(HAS_X_ZERO_POINT && exist, call.filter_sums + first.whole + skipped);
    const fraction scale = scalars_for(finished_sum{}, call).scale;
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        terms[i] = {HAS_CHANNEL_SCALES ? scale * scales.at[i] : scale,
                    HAS_FRACTIONAL_BIAS ? (fraction)widen(bias.at[i]) : -fraction(0),
                    (HAS_BIAS && !HAS_FRACTIONAL_BIAS ? (u32)widen(bias.at[i]) : 0) -
                        (u32)call.x_zero_point * sums.at[i]};
}

DEVICE channel_terms terms_of(const cvk_finish &call, const channel_index &first, int skipped = 0, bool exists = true) {
    channel_terms terms;
    load_terms<1>(&terms, call, first, skipped, exists);
    return terms;
}

/* The residual that goes with a place in the result. */
template <class T> DEVICE const T *residual_for(const T *place, const cvk_addresses &at) {
    return (const T *)((const char *)at.finish.residual + ((const char *)place - (const char *)at.result));
}

DEVICE fraction activate(fraction value, const cvk_finish &call) {
    const fraction *clamp = scalars_for(finished_sum{}, call).clamp;
    if (ACTIVATION == RELU) return at_least(value, fraction(0));
    if (ACTIVATION == CLAMP) return -at_least(-at_least(value, clamp[0]), -clamp[1]);
    if (ACTIVATION == HSWISH) return value * smaller(at_least(value + 3, fraction(0)), fraction(6)) * fraction(1.0 / 6);
    if (ACTIVATION == SILU) return silu(value);
    if (ACTIVATION == GELU)
        return value * (fraction(0.5) + fraction(0.5) * error_function(value * fraction(0.70710678118654752440)));
    return value;
}

/* Past 2^24, rounding to f32 could make a tie of 16-bit values out of what was none. The bits that it would drop count
 * only as zero or not, so they are gathered into one that it keeps. */
template <class T> DEVICE float on_the_way_to(u32 sum) {
    const bool is_exact = HAS_EPILOGUE || sizeof(T) > 2 || (sum + (1U << 24)) >> 25 == 0;
    return (float)(i32)(is_exact ? sum : (sum | ((sum & 0xFF) + 0xFF)) & ~0xFFU);
}

template <class T, class SUM>
DEVICE fraction finish_fraction(SUM sum, const channel_terms &terms, T residual, const cvk_finish &call) {
    const auto &scalars = scalars_for(sum, call);
    fraction value, old;
    if constexpr (IS_WHOLE<SUM>)
        value = on_the_way_to<T>(sum + terms.offset);
    else
        value = sum;
    if constexpr (IS_WHOLE<sum_of<T>>)
        old = (fraction)(i32)(widen(residual) - (HAS_Y_ZERO_POINT ? call.y_zero_point : 0));
    else
        old = widen(residual);
    if (HAS_SCALE || HAS_CHANNEL_SCALES)
        value = multiply_add(value, terms.scale, terms.bias);
    else if (HAS_FRACTIONAL_BIAS)
        value += terms.bias;
    if (HAS_RESIDUAL) value = multiply_add(old, scalars.residual_scale, value);
    return HAS_OUTPUT_SCALE ? activate(value, call) * scalars.output_scale : activate(value, call);
}

/* Only the total saturates: a zero point of i32 may bring a value back from outside that range. */
template <class T> DEVICE i32 round_and_shift(float value, i32 zero) {
    constexpr float far = sizeof(T) == 1 ? 0x1p10F : 0x1p33F;
    constexpr i64 most = 0x7FFFFFFF;
    value = -at_least(-at_least(value, -far), -far);
    if (sizeof(T) == 1) return round_to_integer(value) + zero;
    const i64 total = (value >= 0x1p30F || value <= -0x1p30F ? (i64)value : round_to_integer(value)) + zero;
    return (i32)(total > most ? most : total < ~most ? ~most : total);
}

/* What is left is to narrow it to T. */
template <class T, class SUM>
DEVICE auto finish(SUM sum, const channel_terms &terms, T residual, const cvk_finish &call) {
    const i32 zero = HAS_Y_ZERO_POINT ? call.y_zero_point : 0;
    if constexpr (!IS_WHOLE<sum_of<T>>) {
        return finish_fraction(sum, terms, residual, call);
    } else if constexpr (STAYS_WHOLE || !HAS_EPILOGUE) {
        const i32 value = (i32)(sum + terms.offset + (HAS_RESIDUAL ? widen(residual) - zero : 0));
        return (u32)(ACTIVATION == RELU && value < 0 ? 0 : value) + zero;
    } else {
        const float value = finish_fraction(sum, terms, residual, call);
        return (u32)(HAS_Y_ZERO_POINT ? round_and_shift<T>(value, zero) : round_to_integer(value));
    }
}

template <class T, class SUM>
DEVICE T result_of(SUM sum, const channel_terms &terms, T residual, const cvk_finish &call) {
    return narrow<T>(finish(sum, terms, residual, call));
}
