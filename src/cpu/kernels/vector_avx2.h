/* Vectors for AVX2 with FMA and F16C. */
#ifndef CVK_CPU_KERNELS_VECTOR_AVX2_H
#define CVK_CPU_KERNELS_VECTOR_AVX2_H

#include <immintrin.h>

#define CVK_LANES 8
#include "cpu/kernels/vector.h"

/* In assembly, since given the intrinsic gcc reorders the terms of an unrolled tile and spills its sums. */
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) {
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

CVK_INLINE __m256i lanes_below(int end) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(end), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

CVK_INLINE vec vec_load_range(const float *from, int begin, int end) {
    return _mm256_maskload_ps(from, _mm256_andnot_si256(lanes_below(begin), lanes_below(end)));
}

/* By halves, since AMD's masked store is microcoded. */
CVK_INLINE void vec_store_first(float *to, vec value, int end) {
    __m128 rest = _mm256_castps256_ps128(value);
    if (end & 8) vec_store(to, value);
    if (end & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(value, 1);
    }
    if (end & 2) {
        _mm_storeu_si64(to + (end & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (end & 1) _mm_store_ss(to + (end & 6), rest);
}

CVK_INLINE vec_bits vec_widen(vec_halves halves) { return (vec_bits)_mm256_cvtepu16_epi32((__m128i)halves); }

CVK_INLINE vec_halves vec_narrow(vec_bits bits) {
    return (vec_halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)bits),
                                        _mm256_extracti128_si256((__m256i)bits, 1));
}

CVK_INLINE vec vec_from_f16(vec_halves halves) { return _mm256_cvtph_ps((__m128i)halves); }
CVK_INLINE vec_halves vec_to_f16(vec value) { return (vec_halves)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT); }

CVK_INLINE quad vec_fold(vec value) { return _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1); }

CVK_INLINE void vec_transpose(vec rows[CVK_LANES]) {
    vec quads[CVK_LANES];
    CVK_UNROLL
    for (int i = 0; i < CVK_LANES; i += 4) {
        const vec low = _mm256_unpacklo_ps(rows[i], rows[i + 1]), high = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        const vec next_low = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        const vec next_high = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        quads[i] = _mm256_shuffle_ps(low, next_low, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(low, next_low, 0xEE);
        quads[i + 2] = _mm256_shuffle_ps(high, next_high, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(high, next_high, 0xEE);
    }
    CVK_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

#endif
