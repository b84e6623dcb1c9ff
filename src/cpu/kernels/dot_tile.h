/* Direct sums over pixels in any types and strides, for the gradients of thin filters and of the bias. Follows a vector
 * header. */
#ifndef CVK_CPU_KERNELS_DOT_TILE_H
#define CVK_CPU_KERNELS_DOT_TILE_H

#include "cpu/kernels/elements.h"
#include "cpu/kernels/kernels.h"

/* How the operands are read. The fast cases pass constants. */
typedef struct {
    int32_t in_type, out_type;
    int64_t in_lane, out_lane;
    int lanes;
    bool sums_only;
} dot_access;

CVK_INLINE vec add_product(const cvk_dot *dot, dot_access access, int64_t in, int64_t out, vec sum) {
    const void *dy = element_at(dot->out, access.out_type, out);
    const vec factor = load_lanes(dy, access.out_type, access.out_lane, 0, access.lanes);
    if (access.sums_only) return sum + factor;
    const void *x = element_at(dot->in, access.in_type, in);
    const vec value = access.in_lane ? load_lanes(x, access.in_type, access.in_lane, 0, access.lanes)
                                     : load_broadcast(x, access.in_type);
    return vec_fma(value, factor, sum);
}

CVK_INLINE void add_to_sums(const cvk_dot *dot, int64_t lane, vec value) {
    scalar *sums = (scalar *)dot->sums + lane;
    vec_store(sums, vec_load(sums) + value);
}

/* One vector, with independent sums for neighbouring terms to hide the latency. */
CVK_INLINE void dot_vector(const cvk_dot *dot, dot_access access, bool listed, int64_t lane) {
    const int64_t in = lane * access.in_lane, out = lane * access.out_lane;
    vec sums[CVK_DOT_VECTORS] = {0};
    for (int64_t first = 0; first < dot->terms; first += CVK_DOT_VECTORS) {
        CVK_UNROLL
        for (int i = 0; i < CVK_DOT_VECTORS; i++) {
            const int64_t term = first + i;
            if (term >= dot->terms) continue;
            sums[i] = add_product(dot, access, in + (listed ? dot->in_offsets[term] : term * dot->in_step),
                                  out + (listed ? dot->out_offsets[term] : term * dot->out_step), sums[i]);
        }
    }
    add_to_sums(dot, lane, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* A whole panel of listed pixels, whose lanes are adjacent in `out`. */
CVK_INLINE void dot_panel(const cvk_dot *dot, dot_access access) {
    vec sums[CVK_DOT_VECTORS] = {0};
    for (int64_t term = 0; term < dot->terms; term++) {
        const int64_t in = dot->in_offsets[term], out = dot->out_offsets[term];
        CVK_UNROLL
        for (int64_t v = 0; v < CVK_DOT_VECTORS; v++) {
            const int64_t lane = v * CVK_LANES;
            if (access.sums_only && lane * element_bytes(access.out_type) % CVK_CACHE_LINE == 0)
                __builtin_prefetch(element_at(dot->out, access.out_type, dot->ahead + term * dot->ahead_step + lane), 0,
                                   2);
            sums[v] = add_product(dot, access, in + lane * access.in_lane, out + lane, sums[v]);
        }
    }
    CVK_UNROLL
    for (int64_t v = 0; v < CVK_DOT_VECTORS; v++) add_to_sums(dot, v * CVK_LANES, sums[v]);
}

CVK_INLINE void dot_adjacent(const cvk_dot *dot, dot_access access) {
    if (!dot->in_offsets) {
        dot_vector(dot, access, false, 0);
    } else if (dot->lanes == CVK_DOT_VECTORS * CVK_LANES) {
        dot_panel(dot, access);
    } else {
        for (int lane = 0; lane + CVK_LANES <= dot->lanes; lane += CVK_LANES) dot_vector(dot, access, true, lane);
    }
}

/* The whole vectors of operands of one type. */
CVK_INLINE void dot_whole_vectors(const cvk_dot *dot, int32_t type) {
    if (!dot->in) {
        dot_adjacent(dot, (dot_access){type, type, 0, 1, CVK_LANES, true});
    } else if (dot->in_lane == 0) {
        dot_adjacent(dot, (dot_access){type, type, 0, 1, CVK_LANES, false});
    } else {
        dot_adjacent(dot, (dot_access){type, type, 1, 1, CVK_LANES, false});
    }
}

static void add_dot(const cvk_dot *dot) {
    const bool adjacent = dot->out_lane == 1 && (dot->in_lane == 0 || dot->in_lane == 1);
    const bool fast = adjacent && (!dot->in || dot->in_type == dot->out_type);
    int lane = 0;
    if (fast && dot->lanes >= CVK_LANES) {
        if (is_sum_type(dot->out_type)) {
            dot_whole_vectors(dot, SUM_TYPE);
        } else if (dot->out_type == FIRST_NARROW_TYPE) {
            dot_whole_vectors(dot, FIRST_NARROW_TYPE);
        } else {
            dot_whole_vectors(dot, SECOND_NARROW_TYPE);
        }
        lane = dot->lanes / CVK_LANES * CVK_LANES;
    }
    for (; lane < dot->lanes; lane += CVK_LANES) {
        const int lanes = lanes_of(dot->lanes - lane);
        if (fast && is_sum_type(dot->out_type) && dot->in_lane == 1 && !dot->in_offsets) {
            dot_vector(dot, (dot_access){SUM_TYPE, SUM_TYPE, 1, 1, lanes, false}, false, lane);
        } else {
            dot_vector(dot, (dot_access){dot->in_type, dot->out_type, dot->in_lane, dot->out_lane, lanes, !dot->in},
                       dot->in_offsets, lane);
        }
    }
}

static void store_dot(const cvk_dot_result *result) {
    for (int lane = 0; lane < result->lanes; lane += CVK_LANES) {
        void *to = output_at(result->to, result->type, lane * result->step);
        const int count = lanes_of(result->lanes - lane);
        vec sum = vec_load((const scalar *)result->sums + lane);
        for (int i = 1; result->adds_lanes && i < CVK_LANES; i++) sum[0] += sum[i];
        if (result->accumulates) sum += load_lanes(to, result->type, result->step, 0, count);
        store_lanes(to, result->type, result->step, sum, count);
    }
}

#endif
