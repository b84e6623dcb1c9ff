/* Vectors for AVX2 with FMA and F16C. */
#ifndef CVK_CPU_KERNELS_VECTOR_AVX2_H
#define CVK_CPU_KERNELS_VECTOR_AVX2_H

#include <immintrin.h>

#define CVK_VECTOR_BYTES 32
#include "cpu/kernels/vector.h"

/* In assembly, since given the intrinsic gcc reorders the terms of an unrolled tile and spills its sums. */
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) {
#if defined CVK_SUMS_F32
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined CVK_SUMS_F64
    __asm__("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#else
    vec product;
    __asm__("vpmulld %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "x"(b));
#endif
    return sum;
}

#ifdef CVK_SUMS_F64
CVK_INLINE reals reals_fma(reals a, reals b, reals sum) { return _mm256_fmadd_pd(a, b, sum); }
CVK_INLINE reals reals_at_least(reals value, reals low) { return _mm256_max_pd(low, value); }
CVK_INLINE reals reals_at_most(reals value, reals high) { return _mm256_min_pd(high, value); }
#else
CVK_INLINE reals reals_fma(reals a, reals b, reals sum) { return _mm256_fmadd_ps(a, b, sum); }
CVK_INLINE reals reals_at_least(reals value, reals low) { return _mm256_max_ps(low, value); }
CVK_INLINE reals reals_at_most(reals value, reals high) { return _mm256_min_ps(high, value); }
#endif

CVK_INLINE __m256i lanes_below(int end) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(end * LANE_WORDS), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

CVK_INLINE vec vec_load_range(const scalar *from, int begin, int end) {
    return (vec)_mm256_maskload_ps((const float *)from, _mm256_andnot_si256(lanes_below(begin), lanes_below(end)));
}

/* By halves, since AMD's masked store is microcoded. */
CVK_INLINE void vec_store_first(scalar *to, vec value, int end) {
    const int count = end * LANE_WORDS;
    float *words = (float *)to;
    __m128 rest = _mm256_castps256_ps128((__m256)value);
    if (count & 8) vec_store(to, value);
    if (count & 4) {
        _mm_storeu_ps(words, rest);
        rest = _mm256_extractf128_ps((__m256)value, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(words + (count & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1) memcpy(words + (count & 6), &rest, sizeof *words);
}

CVK_INLINE vec_bits vec_widen(vec_halves halves) { return (vec_bits)_mm256_cvtepu16_epi32((__m128i)halves); }

CVK_INLINE vec_halves vec_narrow(vec_bits bits) {
    return (vec_halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)bits),
                                        _mm256_extracti128_si256((__m256i)bits, 1));
}

CVK_INLINE vec_ints vec_from_i8(vec_bytes bytes) { return (vec_ints)_mm256_cvtepi8_epi32(_mm_loadu_si64(&bytes)); }
CVK_INLINE vec_ints vec_from_u8(vec_bytes bytes) { return (vec_ints)_mm256_cvtepu8_epi32(_mm_loadu_si64(&bytes)); }

CVK_INLINE vec_bytes vec_low_bytes(vec_bits bits) {
    const __m128i halves = (__m128i)vec_narrow(bits & 0xFF);
    return (vec_bytes)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
}

CVK_INLINE vec_floats vec_from_f16(vec_halves halves) { return _mm256_cvtph_ps((__m128i)halves); }
CVK_INLINE vec_halves vec_to_f16(vec_floats value) {
    return (vec_halves)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

CVK_INLINE quad vec_fold(vec_floats value) { return _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1); }

/* Transposes the square in each half of as many rows as that has lanes. */
CVK_INLINE void transpose_halves(const vec *rows, __m256 *to) {
#ifdef CVK_SUMS_F64
    to[0] = (__m256)_mm256_unpacklo_pd(rows[0], rows[1]);
    to[1] = (__m256)_mm256_unpackhi_pd(rows[0], rows[1]);
#else
    const __m256 a = (__m256)rows[0], b = (__m256)rows[1], c = (__m256)rows[2], d = (__m256)rows[3];
    const __m256 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
    const __m256 next_low = _mm256_unpacklo_ps(c, d), next_high = _mm256_unpackhi_ps(c, d);
    to[0] = _mm256_shuffle_ps(low, next_low, 0x44);
    to[1] = _mm256_shuffle_ps(low, next_low, 0xEE);
    to[2] = _mm256_shuffle_ps(high, next_high, 0x44);
    to[3] = _mm256_shuffle_ps(high, next_high, 0xEE);
#endif
}

CVK_INLINE void vec_transpose(vec rows[CVK_LANES]) {
    enum { HALF = CVK_LANES / 2 };
    __m256 upper[HALF], lower[HALF];
    transpose_halves(rows, upper);
    transpose_halves(rows + HALF, lower);
    CVK_UNROLL
    for (int i = 0; i < HALF; i++) {
        rows[i] = (vec)_mm256_permute2f128_ps(upper[i], lower[i], 0x20);
        rows[i + HALF] = (vec)_mm256_permute2f128_ps(upper[i], lower[i], 0x31);
    }
}

#endif
