/* The lanes of a cvk_panels, and its filter on the way to and from the stack. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_SLIDE_PANELS_H
#define CVK_CPU_KERNELS_SLIDE_PANELS_H

#include "core/arithmetic.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/slides.h"

#ifdef __clang__
#define UNROLL_COLUMNS CVK_UNROLL
#else
#define UNROLL_COLUMNS _Pragma("GCC unroll 64")
#endif

/* The constants of a tile. */
typedef struct {
    int taps, stride;
    cvk_lane_source source;
} slide_shape;

/* Lanes [shift, shift + count) hold the channels that start `at` past the first of all the panels. */
typedef struct {
    int64_t at;
    int shift, count;
} panel_lanes;

CVK_INLINE panel_lanes lanes_at(const cvk_panels *panels, int64_t at) {
    const int count = (int)cvk_min(panels->count - at, CVK_LANES);
    return (panel_lanes){at, panels->shifts ? CVK_LANES - count : 0, count};
}

CVK_INLINE vec permute(vec value, vec_ints lanes) {
#ifdef __clang__
    vec picked;
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) picked[lane] = value[lanes[lane]];
    return picked;
#else
    return __builtin_shuffle(value, lanes);
#endif
}

/* One channel of each lane's group. */
typedef struct {
    int64_t term;
    vec_ints lanes;
} group_channel;

CVK_INLINE group_channel first_channel(int32_t width) {
    vec_ints lanes;
    for (int lane = 0; lane < CVK_LANES; lane++) lanes[lane] = lane;
    return (group_channel){0, lanes & -width};
}

CVK_INLINE group_channel next_channel(group_channel channel) {
    return (group_channel){channel.term + 1, channel.lanes + 1};
}

CVK_INLINE vec load_channel(const float *from, cvk_lane_source source, const group_channel *channel) {
    if (source == CVK_BROADCAST_LANE) return vec_broadcast(from[channel->term]);
    return source == CVK_PERMUTED_LANES ? permute(vec_load(from), channel->lanes) : vec_load(from);
}

/* In place, so from the last panel to the first. */
static void repeat_channels(const cvk_panels *panels, int64_t copies, float *pixels, int64_t count) {
    const int64_t pitch = cvk_round_up(panels->count, CVK_LANES);
    for (int64_t at = pitch - CVK_LANES; at >= 0; at -= CVK_LANES) {
        const int64_t channel = panels->first + at, source = channel / copies - panels->first / copies;
        vec_ints lanes = {0};
        for (int64_t lane = 1, copy = channel % copies; lane < lanes_at(panels, at).count; lane++) {
            copy = copy + 1 < copies ? copy + 1 : 0;
            lanes[lane] = lanes[lane - 1] + (copy == 0);
        }
        for (float *pixel = pixels; pixel < pixels + count * pitch; pixel += pitch)
            vec_store(pixel + at, permute(vec_load(pixel + source), lanes));
    }
}

/* Where each lane's filter starts. Those that hold no channel repeat the nearest that does. */
static void find_lanes(const cvk_slide_filter *filter, const cvk_panels *panels, panel_lanes lanes, int64_t *offsets) {
    const int bits = __builtin_ctz(panels->width);
    for (int lane = 0; lane < CVK_LANES; lane++) {
        const int64_t channel = panels->first + lanes.at + cvk_min(cvk_max(lane - lanes.shift, 0), lanes.count - 1);
        offsets[lane] = (channel >> bits) * filter->group + (channel & (panels->width - 1)) * filter->lane;
    }
}

/* Counts through the taps and a group's terms, and returns the step that this takes in memory. */
CVK_INLINE int64_t next_term(const cvk_slide_filter *filter, int32_t width, int64_t index[CVK_SUM_AXES]) {
    int64_t step = 0;
    for (int axis = CVK_C; axis >= CVK_D; axis--) {
        const int64_t stride = axis == CVK_C ? filter->term : filter->axis[axis];
        if (++index[axis] < (axis == CVK_C ? width : filter->taps[axis])) return step + stride;
        step -= (index[axis] - 1) * stride;
        index[axis] = 0;
    }
    return step;
}

CVK_INLINE vec gather_listed(const void *from, int32_t type, const int64_t *offsets) {
    vec scalars = {0};
    vec_narrows narrows = {0};
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) {
        if (is_sum_type(type)) {
            scalars[lane] = ((const scalar *)from)[offsets[lane]];
        } else {
            narrows[lane] = ((const narrow *)from)[offsets[lane]];
        }
    }
    return is_sum_type(type) ? scalars : from_narrows(narrows, type);
}

CVK_SHARED vec gather_lanes(const void *from, int32_t type, const int64_t *offsets) {
    return is_sum_type(type) ? gather_listed(from, SUM_TYPE, offsets) : gather_listed(from, type, offsets);
}

/* A vector's worth of adjacent terms for every lane. */
static void load_square(const void *from, int32_t type, const int64_t *offsets, float *to, int64_t step) {
    vec square[CVK_LANES];
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) square[lane] = load_whole(element_at(from, type, offsets[lane]), type);
    vec_transpose(square);
    CVK_UNROLL
    for (int term = 0; term < CVK_LANES; term++) vec_store(to + term * step, square[term]);
}

static void load_filter(const cvk_slide_filter *filter, const cvk_panels *panels, const void *from, float *to) {
    const int64_t terms = cvk_volume(filter->taps) * panels->width, pitch = filter->pitch;
    const int32_t type = filter->type;
    for (int64_t at = 0; at < panels->count; at += CVK_LANES, to += terms * CVK_LANES) {
        int64_t offsets[CVK_LANES], index[CVK_SUM_AXES] = {0};
        find_lanes(filter, panels, lanes_at(panels, at), offsets);
        if (pitch && terms >= CVK_LANES) {
            /* The last square overlaps the one before it. */
            for (int64_t done = 0; done < terms; done += CVK_LANES) {
                const int64_t term = cvk_min(done, terms - CVK_LANES) + (pitch < 0 ? CVK_LANES - 1 : 0);
                load_square(element_at(from, type, term * pitch), type, offsets, to + term * CVK_LANES,
                            pitch * CVK_LANES);
            }
            continue;
        }
        for (int64_t term = 0, offset = 0; term < terms; term++, offset += next_term(filter, panels->width, index))
            vec_store(to + term * CVK_LANES, gather_lanes(element_at(from, type, offset), type, offsets));
    }
}

static void store_square(const float *from, float *to, const int64_t *offsets) {
    vec square[CVK_LANES];
    CVK_UNROLL
    for (int64_t term = 0; term < CVK_LANES; term++) square[term] = vec_load(from + term * CVK_LANES);
    vec_transpose(square);
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) vec_store(to + offsets[lane], square[lane]);
}

CVK_INLINE void scatter_listed(char *to, int64_t bytes, const int64_t *offsets, const void *from, panel_lanes lanes) {
    for (int lane = lanes.shift; lane < lanes.shift + lanes.count; lane++)
        memcpy(to + offsets[lane] * bytes, (const char *)from + lane * bytes, bytes);
}

static void store_filter(const cvk_slide_filter *filter, const cvk_panels *panels, const float *from, void *to,
                         bool accumulates) {
    const int64_t terms = cvk_volume(filter->taps) * panels->width;
    const int32_t type = filter->type;
    for (int64_t at = 0; at < panels->count; at += CVK_LANES) {
        const panel_lanes lanes = lanes_at(panels, at);
        int64_t offsets[CVK_LANES], index[CVK_SUM_AXES] = {0};
        find_lanes(filter, panels, lanes, offsets);
        if (filter->pitch == 1 && terms >= CVK_LANES && is_sum_type(type) && lanes.count == CVK_LANES && !accumulates) {
            for (int64_t done = 0; done < terms; done += CVK_LANES) {
                const int64_t term = cvk_min(done, terms - CVK_LANES);
                store_square(from + (at * terms + term * CVK_LANES), (float *)to + term, offsets);
            }
            continue;
        }
        for (int64_t term = 0, offset = 0; term < terms; term++, offset += next_term(filter, panels->width, index)) {
            void *first = output_at(to, type, offset);
            vec sum = vec_load(from + (at * terms + term * CVK_LANES));
            if (accumulates) sum += gather_lanes(first, type, offsets);
            scalar converted[CVK_LANES];
            store_whole(converted, type, sum);
            if (is_sum_type(type)) {
                scatter_listed(first, sizeof(scalar), offsets, converted, lanes);
            } else {
                scatter_listed(first, sizeof(narrow), offsets, converted, lanes);
            }
        }
    }
}

#endif
