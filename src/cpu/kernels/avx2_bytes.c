/* 8-bit tiles without VNNI. vpmaddubsw would saturate a pair's sum, so both operands are widened to 16 bits for
 * vpmaddwd. Each output then has two lanes, one for each half of a quad. */
#define CVK_SUMS_I32
#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/bytes.h"

typedef int16_t staged;
enum { OUTPUTS = CVK_LANES / 2, SHIFTS = 0 };

CVK_INLINE bool is_converted(bool unsigned_input, bool unsigned_filter) {
    (void)unsigned_filter;
    return !unsigned_input;
}

CVK_INLINE __m256i widen_bytes(__m128i bytes, bool is_signed) {
    return is_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes);
}

/* `count` is 4 or 16. */
CVK_INLINE void stage_piece(staged *to, const uint8_t *from, int count, bool is_signed) {
    if (count == 4) {
        int32_t channels;
        memcpy(&channels, from, sizeof channels);
        _mm_storeu_si64(to, _mm256_castsi256_si128(widen_bytes(_mm_cvtsi32_si128(channels), is_signed)));
    } else {
        _mm256_storeu_si256((__m256i_u *)to, widen_bytes(_mm_loadu_si128((const __m128i_u *)from), is_signed));
    }
}

CVK_INLINE vec broadcast_quad(const staged *from) {
    int64_t channels;
    memcpy(&channels, from, sizeof channels);
    return (vec)_mm256_set1_epi64x(channels);
}

CVK_INLINE vec load_weights(const uint8_t *from, bool is_unsigned) {
    return (vec)widen_bytes(_mm_loadu_si128((const __m128i_u *)from), !is_unsigned);
}

/* In assembly for the reason given in vector_avx2.h. */
CVK_INLINE vec add_products(vec sum, vec input, vec weights, bool unsigned_filter) {
    (void)unsigned_filter;
    vec pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(pairs) : "x"(input), "x"(weights));
    return sum;
}

/* vphaddd works within each half of a vector, which leaves the outputs in the order 0 1 4 5 2 3 6 7. */
CVK_INLINE vec join_sums(const vec *sums) {
    return (vec)_mm256_permute4x64_epi64(_mm256_hadd_epi32((__m256i)sums[0], (__m256i)sums[1]), 0xD8);
}

static const cvk_cpu_kernels *const writer = &cvk_kernels_avx2_i32;

#include "cpu/kernels/byte_tile.h"

const cvk_byte_kernels cvk_bytes_avx2 = {
    .name = "bytes", .products_per_cycle = 1.35, .stage_cycles = 0.3, CVK_BYTE_INSTANCES};
