/* Vectors for AVX-512 F. */
#ifndef CVK_CPU_KERNELS_VECTOR_AVX512_H
#define CVK_CPU_KERNELS_VECTOR_AVX512_H

#include <immintrin.h>

#define CVK_VECTOR_BYTES 64
#include "cpu/kernels/vector.h"

/* In assembly for the reason given in vector_avx2.h. */
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) {
#if defined CVK_SUMS_F32
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined CVK_SUMS_F64
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    vec product;
    __asm__("vpmulld %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(a), "v"(b));
#endif
    return sum;
}

#ifdef CVK_SUMS_F64
CVK_INLINE reals reals_fma(reals a, reals b, reals sum) { return _mm512_fmadd_pd(a, b, sum); }
CVK_INLINE reals reals_at_least(reals value, reals low) { return _mm512_max_pd(low, value); }
CVK_INLINE reals reals_at_most(reals value, reals high) { return _mm512_min_pd(high, value); }
#else
CVK_INLINE reals reals_fma(reals a, reals b, reals sum) { return _mm512_fmadd_ps(a, b, sum); }
CVK_INLINE reals reals_at_least(reals value, reals low) { return _mm512_max_ps(low, value); }
CVK_INLINE reals reals_at_most(reals value, reals high) { return _mm512_min_ps(high, value); }
#endif

CVK_INLINE __mmask16 lanes_below(int end) { return (__mmask16)((1U << end * LANE_WORDS) - 1); }

CVK_INLINE vec vec_load_range(const scalar *from, int begin, int end) {
    return (vec)_mm512_maskz_loadu_ps((__mmask16)(lanes_below(end) & ~lanes_below(begin)), from);
}

CVK_INLINE void vec_store_first(scalar *to, vec value, int end) {
    _mm512_mask_storeu_ps(to, lanes_below(end), (__m512)value);
}

CVK_INLINE vec_bits vec_widen(vec_halves halves) { return (vec_bits)_mm512_cvtepu16_epi32((__m256i)halves); }
CVK_INLINE vec_halves vec_narrow(vec_bits bits) { return (vec_halves)_mm512_cvtepi32_epi16((__m512i)bits); }
CVK_INLINE vec_ints vec_from_i8(vec_bytes bytes) { return (vec_ints)_mm512_cvtepi8_epi32((__m128i)bytes); }
CVK_INLINE vec_ints vec_from_u8(vec_bytes bytes) { return (vec_ints)_mm512_cvtepu8_epi32((__m128i)bytes); }
CVK_INLINE vec_bytes vec_low_bytes(vec_bits bits) { return (vec_bytes)_mm512_cvtepi32_epi8((__m512i)bits); }
CVK_INLINE vec_floats vec_from_f16(vec_halves halves) { return _mm512_cvtph_ps((__m256i)halves); }

CVK_INLINE vec_halves vec_to_f16(vec_floats value) {
    return (vec_halves)_mm512_maskz_cvtps_ph(lanes_below(CVK_LANES), value, _MM_FROUND_TO_NEAREST_INT);
}

CVK_INLINE quad vec_fold(vec_floats value) {
    value += _mm512_shuffle_f32x4(value, value, 0x4E);
    return _mm512_castps512_ps128(value + _mm512_shuffle_f32x4(value, value, 0xB1));
}

/* Interleaving the two halves of the matrix rotates the bits of an element's index by one, so a round for each bit of a
 * lane's swaps row and lane. */
CVK_INLINE void vec_transpose(vec rows[CVK_LANES]) {
#ifdef CVK_SUMS_F64
    const vec_bits low = {0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23}, high = low + 8;
#else
    const vec_bits low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
#endif
    CVK_UNROLL
    for (int round = 0; round < __builtin_ctz(CVK_LANES); round++) {
        vec mixed[CVK_LANES];
        CVK_UNROLL
        for (int i = 0; i < CVK_LANES; i++)
            mixed[i] = (vec)_mm512_permutex2var_ps((__m512)rows[i / 2], (__m512i)(i % 2 ? high : low),
                                                   (__m512)rows[(i + CVK_LANES) / 2]);
        CVK_UNROLL
        for (int i = 0; i < CVK_LANES; i++) rows[i] = mixed[i];
    }
}

#endif
