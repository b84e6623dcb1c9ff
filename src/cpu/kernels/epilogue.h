/* The epilogue of convkit.h, on sums that a tile has just left in L1. A kernel calls load_channel_terms for each vector
 * of a panel, and then finish_rows after each tile. Both are out of line, so no tile is compiled twice. Follows a
 * vector header. */
#ifndef CVK_CPU_KERNELS_EPILOGUE_H
#define CVK_CPU_KERNELS_EPILOGUE_H

#include "cpu/kernels/curves.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/finisher.h"

/* What depends on the channel, for one vector. A term that is left out has the value that changes nothing. */
typedef struct {
    vec whole; /* integers only: the integer bias, less the input's zero point times the filter's sum */
    reals scale, bias;
} channel_terms;

/* Sums as [row][lane], and where their results go. Steps and offsets count elements. */
typedef struct {
    const scalar *sums; /* readable in whole vectors */
    int64_t sum_step, rows, lanes;
    const channel_terms *terms; /* one for each vector of a row */
    void *out;
    const int64_t *offsets; /* one for each row */
    int64_t out_lane;
} sum_rows;

/* The channels of a vector's lanes. */
typedef struct {
    int64_t first, step;
    int count;
} lane_channels;

/* ---- Loads ---- */

CVK_INLINE bool holds_integers(int32_t type) { return SUMS_INTEGERS && type >= CVK_I8; }

/* As load_whole, but for integer sums also the floats, which come back as the bits of f32. */
CVK_INLINE vec load_any_whole(const void *from, int32_t type) {
#ifdef CVK_SUMS_I32
    if (type == CVK_F32) return vec_load(from);
    if (is_float(type)) {
        vec_halves halves;
        memcpy(&halves, from, sizeof halves);
        return (vec)(type == CVK_F16 ? vec_from_f16(halves) : vec_from_bf16(halves));
    }
#endif
    return load_whole(from, type);
}

CVK_SHARED vec load_any(const void *from, int32_t type, int64_t step, int count) {
    if (step == 0 && element_bytes(type) == sizeof(scalar)) return load_broadcast(from, SUM_TYPE);
    if (!SUMS_INTEGERS || holds_integers(type)) return load_lanes(from, type, step, 0, count);
    if (step == 1 && count == CVK_LANES) return load_any_whole(from, type);
    if (type == CVK_F32) return gather(from, SUM_TYPE, step, 0, count);
    uint16_t halves[CVK_LANES] = {0};
    for (int lane = 0; lane < count; lane++) halves[lane] = ((const uint16_t *)from)[lane * step];
    return load_any_whole(halves, type);
}

/* values[channel % period] for each lane. */
CVK_SHARED vec load_wrapping(const void *values, int32_t type, lane_channels lanes, int64_t period) {
    const int64_t first = lanes.first < period ? lanes.first : lanes.first % period, bytes = element_bytes(type);
    if (first + (lanes.count - 1) * lanes.step < period)
        return load_any(element_at(values, type, first), type, lanes.step, lanes.count);
    scalar picked[CVK_LANES] = {0};
    for (int lane = 0; lane < lanes.count; lane++)
        memcpy((char *)picked + lane * bytes, element_at(values, type, (first + lane * lanes.step) % period), bytes);
    return load_any_whole(picked, type);
}

CVK_SHARED channel_terms load_channel_terms(const cvk_finisher *finisher, lane_channels lanes) {
    const cvk_epilogue *epilogue = &finisher->epilogue;
    const cvk_epilogue_args *args = &finisher->args;
    channel_terms terms = {.scale = reals_broadcast((real)args->scale), .bias = reals_broadcast(-(real)0)};
    if (cvk_uses(finisher, CVK_CHANNEL_SCALES))
        terms.scale *= (reals)load_wrapping(args->channel_scales, REAL_TYPE, lanes, epilogue->channels);
    if (cvk_uses(finisher, CVK_BIAS)) {
        const vec bias = load_wrapping(args->bias, epilogue->bias_type, lanes, epilogue->channels);
        if (holds_integers(epilogue->bias_type)) {
            terms.whole = bias;
        } else {
            terms.bias = (reals)bias;
        }
    }
    if (SUMS_INTEGERS && cvk_uses(finisher, CVK_X_ZERO_POINT))
        terms.whole -=
            load_any(args->filter_sums + lanes.first, SUM_TYPE, lanes.step, lanes.count) * (scalar)args->x_zero_point;
    return terms;
}

/* For a panel of `lanes.count` lanes, which may be several vectors. */
CVK_SHARED void load_panel_terms(const cvk_finisher *finisher, lane_channels lanes, channel_terms *terms) {
    for (int lane = 0; lane < lanes.count; lane += CVK_LANES)
        terms[lane / CVK_LANES] = load_channel_terms(
            finisher, (lane_channels){lanes.first + lane * lanes.step, lanes.step, lanes_of(lanes.count - lane)});
}

/* ---- One vector ---- */

/* What decides the code. The common cases pass constants, and have no branch left. */
typedef struct {
    int32_t type;
    bool has_residual, curved, stays_whole;
    bool adjacent; /* whole vectors in memory */
} finish_form;

/* The run's scalars, where no store can alias them. */
typedef struct {
    reals residual_scale, output_scale, low, high;
    int32_t activation, zero_point;
} run_terms;

CVK_INLINE run_terms load_run_terms(const cvk_finisher *finisher) {
    const cvk_epilogue_args *args = &finisher->args;
    return (run_terms){.residual_scale = reals_broadcast((real)args->residual_scale),
                       .output_scale = reals_broadcast((real)args->output_scale),
                       .low = reals_broadcast((real)finisher->low),
                       .high = reals_broadcast((real)finisher->high),
                       .activation = finisher->epilogue.activation,
                       .zero_point = args->y_zero_point};
}

#ifdef CVK_SUMS_I32

CVK_INLINE reals scale_sum(vec sum, const channel_terms *terms) {
    return reals_fma(to_floats(sum + terms->whole), terms->scale, terms->bias);
}

CVK_INLINE reals residual_value(vec residual, int32_t type, const run_terms *run) {
    return is_float(type) ? (reals)residual : to_floats(residual - (scalar)run->zero_point);
}

/* Only the total saturates, and it needs more bits than a lane has. */
CVK_SHARED vec round_to_i32(reals value, int32_t zero_point) {
    vec result = (vec)vec_to_i32(value);
    for (int lane = 0; zero_point && lane < CVK_LANES; lane++) {
        const double total = (isnan(value[lane]) ? 0 : rint((double)value[lane])) + zero_point;
        result[lane] = (scalar)(int32_t)fmin(fmax(total, INT32_MIN), INT32_MAX);
    }
    return result;
}

CVK_INLINE void store_reals(void *to, int32_t type, reals value, const run_terms *run) {
    if (is_float(type)) {
        store_floats(to, type, value);
    } else if (type == CVK_I32) {
        vec_store(to, round_to_i32(value, run->zero_point));
    } else {
        const float low = (float)((type == CVK_I8 ? INT8_MIN : 0) - run->zero_point);
        const reals number = (reals)((vec_ints)value & (value >= -INFINITY));
        const reals rounded = reals_clamp(number, reals_broadcast(low), reals_broadcast(low + UINT8_MAX)) + ROUNDER;
        const vec_bytes bytes = vec_low_bytes((vec_bits)rounded + (scalar)run->zero_point);
        memcpy(to, &bytes, sizeof bytes);
    }
}

CVK_INLINE vec finish_whole(vec sum, vec residual, finish_form form, const run_terms *run) {
    if (form.has_residual) sum += residual - (scalar)run->zero_point;
    if (run->activation == CVK_RELU) sum &= (vec)((vec_ints)sum > 0);
    return sum + (scalar)run->zero_point;
}

#else

CVK_INLINE reals scale_sum(vec sum, const channel_terms *terms) { return reals_fma(sum, terms->scale, terms->bias); }

CVK_INLINE reals residual_value(vec residual, int32_t type, const run_terms *run) {
    return (void)type, (void)run, residual;
}

CVK_INLINE void store_reals(void *to, int32_t type, reals value, const run_terms *run) {
    (void)run, store_whole(to, type, value);
}

#endif

/* Writes a whole vector of the result's type. */
CVK_INLINE void finish_vector(void *to, vec sum, vec residual, finish_form form, const channel_terms *terms,
                              const run_terms *run) {
#ifdef CVK_SUMS_I32
    if (form.stays_whole) {
        store_whole(to, form.type, finish_whole(sum + terms->whole, residual, form, run));
        return;
    }
#endif
    reals value = scale_sum(sum, terms);
    if (form.has_residual) value = reals_fma(residual_value(residual, form.type, run), run->residual_scale, value);
    value = form.curved ? apply_curve(run->activation, value) : reals_clamp(value, run->low, run->high);
    store_reals(to, form.type, value * run->output_scale, run);
}

/* ---- Rows ---- */

CVK_INLINE void store_converted(void *to, int32_t type, int64_t step, const scalar *converted, int count) {
    if (step == 1 && element_bytes(type) == sizeof(scalar)) {
        vec_store_first(to, vec_load(converted), count);
    } else {
        spread(to, type, step, converted, count);
    }
}

/* The vector that starts at `lane`, of every row. */
CVK_INLINE void finish_column(const cvk_finisher *finisher, const sum_rows *rows, const run_terms *run, int64_t lane,
                              finish_form form) {
    const channel_terms terms = rows->terms[lane / CVK_LANES];
    const sum_rows block = *rows;
    const int count = lanes_of(block.lanes - lane);
    void *const out = output_at(block.out, form.type, lane * block.out_lane);
    const void *const residuals = form.has_residual ? cvk_residual_of(finisher, out) : out;
    for (int64_t row = 0; row < block.rows; row++) {
        const void *from = element_at(residuals, form.type, block.offsets[row]);
        void *to = output_at(out, form.type, block.offsets[row]);
        vec residual = vec_zero();
        if (form.has_residual)
            residual =
                form.adjacent ? load_any_whole(from, form.type) : load_any(from, form.type, block.out_lane, count);
        scalar converted[CVK_LANES];
        finish_vector(form.adjacent ? to : converted, vec_load(block.sums + row * block.sum_step + lane), residual,
                      form, &terms, run);
        if (!form.adjacent) store_converted(to, form.type, block.out_lane, converted, count);
    }
}

CVK_SHARED void finish_any_column(const cvk_finisher *finisher, const sum_rows *rows, int64_t lane) {
    const run_terms run = load_run_terms(finisher);
    finish_column(finisher, rows, &run, lane,
                  (finish_form){.type = finisher->type,
                                .has_residual = cvk_uses(finisher, CVK_RESIDUAL),
                                .curved = finisher->epilogue.activation > CVK_CLAMP,
                                .stays_whole = finisher->stays_whole,
                                .adjacent = rows->out_lane == 1 && lane + CVK_LANES <= rows->lanes});
}

/* Whole vectors with a clamp for their activation. Returns how many lanes that was. */
CVK_INLINE int64_t finish_common(const cvk_finisher *finisher, const sum_rows *rows, int32_t type) {
    const run_terms run = load_run_terms(finisher);
    int64_t lane = 0;
    for (; lane + CVK_LANES <= rows->lanes; lane += CVK_LANES) {
        if (cvk_uses(finisher, CVK_RESIDUAL)) {
            finish_column(finisher, rows, &run, lane,
                          (finish_form){.type = type, .has_residual = true, .adjacent = true});
        } else {
            finish_column(finisher, rows, &run, lane, (finish_form){.type = type, .adjacent = true});
        }
    }
    return lane;
}

CVK_SHARED void finish_rows(const cvk_finisher *finisher, const sum_rows *rows) {
    int64_t lane = 0;
    if (rows->out_lane == 1 && finisher->epilogue.activation <= CVK_CLAMP && !finisher->stays_whole) {
        if (!SUMS_INTEGERS && is_sum_type(finisher->type)) lane = finish_common(finisher, rows, SUM_TYPE);
        if (SUMS_INTEGERS && finisher->type == CVK_I8) lane = finish_common(finisher, rows, CVK_I8);
        if (SUMS_INTEGERS && finisher->type == CVK_U8) lane = finish_common(finisher, rows, CVK_U8);
    }
    for (; lane < rows->lanes; lane += CVK_LANES) finish_any_column(finisher, rows, lane);
}

/* ---- Strips ---- */

CVK_INLINE void load_strip_terms(const cvk_strip *strip, channel_terms *terms) {
    load_panel_terms(strip->finisher, (lane_channels){strip->channel, strip->channel_lane, strip->lanes}, terms);
}

/* Finishes some pixels, whose sums lie `width` apart at the start of strip->sums. */
CVK_SHARED void finish_strip_rows(const cvk_strip *strip, const channel_terms *terms, int64_t width, cvk_range pixels) {
    finish_rows(strip->finisher, &(sum_rows){.sums = strip->sums,
                                             .sum_step = width,
                                             .rows = pixels.end - pixels.begin,
                                             .lanes = strip->lanes,
                                             .terms = terms,
                                             .out = strip->out,
                                             .offsets = strip->out_offsets + pixels.begin,
                                             .out_lane = strip->out_lane});
}

/* For a panel of at most one vector, all of whose sums fit L1. */
CVK_SHARED void finish_narrow_strip(const cvk_strip *strip, int64_t width) {
    channel_terms terms;
    load_strip_terms(strip, &terms);
    finish_strip_rows(strip, &terms, width, (cvk_range){0, strip->pixels});
}

#endif
