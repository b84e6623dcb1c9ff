/* Loads and stores of any step and count, as vectors of the sum type, in the types that conversions.h allows. Follows a
 * vector header. */
#ifndef CVK_CPU_KERNELS_ELEMENTS_H
#define CVK_CPU_KERNELS_ELEMENTS_H

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/kernels.h"

CVK_INLINE const void *element_at(const void *base, int32_t type, int64_t offset) {
    return (const char *)base + offset * element_bytes(type);
}

CVK_INLINE void *output_at(void *base, int32_t type, int64_t offset) {
    return (char *)base + offset * element_bytes(type);
}

/* How many lanes of a vector hold something, when `count` elements are left. */
CVK_INLINE int lanes_of(int64_t count) { return count < 0 ? 0 : count < CVK_LANES ? (int)count : CVK_LANES; }

/* For a constant count. Unlike memcpy, it uses whole vectors under every tuning. */
CVK_INLINE void copy_scalars(scalar *to, const scalar *from, int64_t count) {
    CVK_UNROLL
    for (int64_t i = 0; i < count / CVK_LANES; i++) vec_store(to + i * CVK_LANES, vec_load(from + i * CVK_LANES));
    const int64_t done = count / CVK_LANES * CVK_LANES;
    memcpy(to + done, from + done, (count - done) * sizeof(scalar));
}

/* Clears the lanes outside [begin, end). */
CVK_INLINE vec keep_lanes(vec value, int begin, int end) {
    static const uint32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vec_bits word;
    memcpy(&word, indices, sizeof word);
    return (vec)((vec_bits)value & (vec_bits)(word / LANE_WORDS - (uint32_t)begin < (uint32_t)(end - begin)));
}

/* Lanes outside the range read its nearest element and are cleared afterwards, which takes no branches. */
CVK_INLINE vec gather_range(const void *first, int32_t type, int64_t step, int begin, int end) {
    scalar scalars[CVK_LANES];
    vec_narrows narrows = {0};
    int64_t offset = 0;
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) {
        if (is_sum_type(type)) {
            scalars[lane] = ((const scalar *)first)[offset];
        } else {
            narrows[lane] = ((const narrow *)first)[offset];
        }
        offset += lane >= begin && lane + 1 < end ? step : 0;
    }
    return keep_lanes(is_sum_type(type) ? vec_load(scalars) : from_narrows(narrows, type), begin, end);
}

static vec gather(const void *first, int32_t type, int64_t step, int begin, int end) {
    const bool whole = end - begin == CVK_LANES;
    if (is_sum_type(type))
        return whole ? gather_range(first, SUM_TYPE, step, 0, CVK_LANES)
                     : gather_range(first, SUM_TYPE, step, begin, end);
    return whole ? gather_range(first, type, step, 0, CVK_LANES) : gather_range(first, type, step, begin, end);
}

CVK_INLINE void spread_bytes(char *to, int64_t bytes, int64_t step, const char *from, int count) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * step * bytes, from + i * bytes, bytes);
}

/* Copies adjacent elements to places `step` apart. */
CVK_INLINE void spread(void *to, int32_t type, int64_t step, const void *from, int count) {
    switch (element_bytes(type)) {
    case 1: spread_bytes(to, 1, step, from, count); break;
    case 2: spread_bytes(to, 2, step, from, count); break;
    default: spread_bytes(to, sizeof(scalar), step, from, count); break;
    }
}

static void scatter(void *to, int32_t type, int64_t step, vec value, int count) {
    scalar converted[CVK_LANES];
    store_whole(converted, type, value);
    spread(to, type, step, converted, count);
}

/* Fills lanes [begin, end), of which there is at least one, from `first` on. The others are zero. */
CVK_INLINE vec load_lanes(const void *first, int32_t type, int64_t step, int begin, int end) {
    if (step == 1 && end - begin == CVK_LANES) return load_whole(first, type);
    if (step == 1 && is_sum_type(type)) return vec_load_range((const scalar *)first - begin, begin, end);
    return gather(first, type, step, begin, end);
}

CVK_INLINE void store_lanes(void *to, int32_t type, int64_t step, vec value, int count) {
    if (step == 1 && count == CVK_LANES) {
        store_whole(to, type, value);
    } else if (step == 1 && is_sum_type(type)) {
        vec_store_first(to, value, count);
    } else {
        scatter(to, type, step, value, count);
    }
}

#ifdef CVK_SUMS_I32
/* Out of line, since it has code for every type. */
static void store_result(void *to, int32_t type, int64_t step, vec sum, int count) {
    const bool whole = step == 1 && count == CVK_LANES;
    scalar converted[CVK_LANES];
    store_whole(whole ? to : converted, type, sum);
    if (!whole) spread(to, type, step, converted, count);
}
#else
CVK_INLINE void store_result(void *to, int32_t type, int64_t step, vec sum, int count) {
    store_lanes(to, type, step, sum, count);
}
#endif

#endif
