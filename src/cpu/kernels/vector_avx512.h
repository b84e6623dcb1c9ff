/* Vectors for AVX-512 F. */
#ifndef CVK_CPU_KERNELS_VECTOR_AVX512_H
#define CVK_CPU_KERNELS_VECTOR_AVX512_H

#include <immintrin.h>

#define CVK_LANES 16
#include "cpu/kernels/vector.h"

/* In assembly for the reason given in vector_avx2.h. */
CVK_INLINE vec vec_fma(vec a, vec b, vec sum) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

CVK_INLINE __mmask16 lanes_below(int end) { return (__mmask16)((1U << end) - 1); }

CVK_INLINE vec vec_load_range(const float *from, int begin, int end) {
    return _mm512_maskz_loadu_ps((__mmask16)(lanes_below(end) & ~lanes_below(begin)), from);
}

CVK_INLINE void vec_store_first(float *to, vec value, int end) { _mm512_mask_storeu_ps(to, lanes_below(end), value); }

CVK_INLINE vec_bits vec_widen(vec_halves halves) { return (vec_bits)_mm512_cvtepu16_epi32((__m256i)halves); }
CVK_INLINE vec_halves vec_narrow(vec_bits bits) { return (vec_halves)_mm512_cvtepi32_epi16((__m512i)bits); }
CVK_INLINE vec vec_from_f16(vec_halves halves) { return _mm512_cvtph_ps((__m256i)halves); }

CVK_INLINE vec_halves vec_to_f16(vec value) {
    return (vec_halves)_mm512_maskz_cvtps_ph(lanes_below(CVK_LANES), value, _MM_FROUND_TO_NEAREST_INT);
}

CVK_INLINE quad vec_fold(vec value) {
    value += _mm512_shuffle_f32x4(value, value, 0x4E);
    return _mm512_castps512_ps128(value + _mm512_shuffle_f32x4(value, value, 0xB1));
}

/* Interleaving the two halves of the matrix rotates an element's 8-bit index by one, so four rounds swap row and lane.
 */
CVK_INLINE void vec_transpose(vec rows[CVK_LANES]) {
    const vec_bits low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
    CVK_UNROLL
    for (int round = 0; round < 4; round++) {
        vec mixed[CVK_LANES];
        CVK_UNROLL
        for (int i = 0; i < CVK_LANES; i++)
            mixed[i] = _mm512_permutex2var_ps(rows[i / 2], (__m512i)(i % 2 ? high : low), rows[i / 2 + 8]);
        CVK_UNROLL
        for (int i = 0; i < CVK_LANES; i++) rows[i] = mixed[i];
    }
}

#endif
