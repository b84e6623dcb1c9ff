/* Loads and stores of any type, step and count, as vectors of f32. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_ELEMENTS_H
#define CVK_CPU_KERNELS_ELEMENTS_H

#include <stdbool.h>

#include "convkit.h"
#include "cpu/kernels/vector.h"

CVK_INLINE int64_t element_bytes(int32_t type) { return type == CVK_F32 ? 4 : 2; }

CVK_INLINE const void *element_at(const void *base, int32_t type, int64_t offset) {
    return (const char *)base + offset * element_bytes(type);
}

CVK_INLINE void *output_at(void *base, int32_t type, int64_t offset) {
    return (char *)base + offset * element_bytes(type);
}

/* How many lanes of a vector hold something, when `count` elements are left. */
CVK_INLINE int lanes_of(int64_t count) { return count < 0 ? 0 : count < CVK_LANES ? (int)count : CVK_LANES; }

CVK_INLINE vec from_halves(vec_halves halves, int32_t type) {
    return type == CVK_F16 ? vec_from_f16(halves) : vec_from_bf16(halves);
}

CVK_INLINE vec_halves to_halves(vec value, int32_t type) {
    return type == CVK_F16 ? vec_to_f16(value) : vec_to_bf16(value);
}

CVK_INLINE vec load_whole(const void *from, int32_t type) {
    if (type == CVK_F32) return vec_load(from);
    vec_halves halves;
    memcpy(&halves, from, sizeof halves);
    return from_halves(halves, type);
}

CVK_INLINE void store_whole(void *to, int32_t type, vec value) {
    if (type == CVK_F32) {
        vec_store(to, value);
    } else {
        const vec_halves halves = to_halves(value, type);
        memcpy(to, &halves, sizeof halves);
    }
}

/* For a constant count. Unlike memcpy, it uses whole vectors under every tuning. */
CVK_INLINE void copy_floats(float *to, const float *from, int64_t count) {
    CVK_UNROLL
    for (int64_t i = 0; i < count / CVK_LANES; i++) vec_store(to + i * CVK_LANES, vec_load(from + i * CVK_LANES));
    const int64_t done = count / CVK_LANES * CVK_LANES;
    memcpy(to + done, from + done, (count - done) * sizeof(float));
}

CVK_INLINE vec load_broadcast(const void *from, int32_t type) {
    if (type == CVK_F32) return vec_broadcast(*(const float *)from);
    return from_halves((vec_halves){0} + *(const uint16_t *)from, type);
}

/* Lanes outside the range read its nearest element and are cleared afterwards, which takes no branches. */
CVK_INLINE vec gather_range(const void *first, int32_t type, int64_t step, int begin, int end) {
    static const uint32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    float floats[CVK_LANES];
    vec_halves halves = {0};
    int64_t offset = 0;
    CVK_UNROLL
    for (int lane = 0; lane < CVK_LANES; lane++) {
        if (type == CVK_F32) {
            floats[lane] = ((const float *)first)[offset];
        } else {
            halves[lane] = ((const uint16_t *)first)[offset];
        }
        offset += lane >= begin && lane + 1 < end ? step : 0;
    }
    const vec value = type == CVK_F32 ? vec_load(floats) : from_halves(halves, type);
    vec_bits index;
    memcpy(&index, indices, sizeof index);
    return (vec)((vec_bits)value & (vec_bits)(index - (uint32_t)begin < (uint32_t)(end - begin)));
}

static vec gather(const void *first, int32_t type, int64_t step, int begin, int end) {
    const bool whole = end - begin == CVK_LANES;
    if (type == CVK_F32)
        return whole ? gather_range(first, CVK_F32, step, 0, CVK_LANES)
                     : gather_range(first, CVK_F32, step, begin, end);
    return whole ? gather_range(first, type, step, 0, CVK_LANES) : gather_range(first, type, step, begin, end);
}

static void scatter(void *to, int32_t type, int64_t step, vec value, int count) {
    if (type == CVK_F32) {
        for (int lane = 0; lane < count; lane++) ((float *)to)[lane * step] = value[lane];
    } else {
        const vec_halves halves = to_halves(value, type);
        for (int lane = 0; lane < count; lane++) ((uint16_t *)to)[lane * step] = halves[lane];
    }
}

/* Fills lanes [begin, end), of which there is at least one, from `first` on. The others are zero. */
CVK_INLINE vec load_lanes(const void *first, int32_t type, int64_t step, int begin, int end) {
    if (step == 1 && end - begin == CVK_LANES) return load_whole(first, type);
    if (step == 1 && type == CVK_F32) return vec_load_range((const float *)first - begin, begin, end);
    return gather(first, type, step, begin, end);
}

CVK_INLINE void store_lanes(void *to, int32_t type, int64_t step, vec value, int count) {
    if (step == 1 && count == CVK_LANES) {
        store_whole(to, type, value);
    } else if (step == 1 && type == CVK_F32) {
        vec_store_first(to, value, count);
    } else {
        scatter(to, type, step, value, count);
    }
}

#endif
