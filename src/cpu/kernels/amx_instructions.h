/* AMX, and the parts of AVX-512 that every processor with it has. The compilers' intrinsics for tiles do not declare
 * the memory that they read, so those are in assembly. */
#ifndef CVK_CPU_KERNELS_AMX_INSTRUCTIONS_H
#define CVK_CPU_KERNELS_AMX_INSTRUCTIONS_H

#include "cpu/kernels/amx.h"
#include "cpu/kernels/vector_avx512.h"

/* A tile's number is part of an instruction's name. */
#define TILE_CLEAR(tile) __asm__ volatile("tilezero %%tmm" #tile ::)
#define TILE_LOAD(tile, from, pitch)                                                                                   \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile ::"r"(from), "r"((int64_t)(pitch)) : "memory")
/* Unless it `keeps` them, the rows leave L1 first. */
#define TILE_STREAM(tile, from, pitch, keeps)                                                                          \
    do {                                                                                                               \
        if (keeps)                                                                                                     \
            TILE_LOAD(tile, from, pitch);                                                                              \
        else                                                                                                           \
            __asm__ volatile("tileloaddt1 (%0,%1,1), %%tmm" #tile ::"r"(from), "r"((int64_t)(pitch)) : "memory");      \
    } while (0)
#define TILE_STORE(tile, to, pitch)                                                                                    \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(to), "r"((int64_t)(pitch)) : "memory")
#define TILE_MULTIPLY(instruction, sums, rows, columns)                                                                \
    __asm__ volatile(#instruction " %%tmm" #columns ", %%tmm" #rows ", %%tmm" #sums ::)

static void configure_tiles(void) {
    static const struct {
        uint8_t palette, unused[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } whole_tiles = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(whole_tiles));
}

/* Tiles in use make every switch of threads save 8 KiB more. */
static void release_tiles(void) { __asm__ volatile("tilerelease" ::); }

CVK_INLINE __mmask64 bytes_below(int64_t end) { return _bzhi_u64(~0ULL, (unsigned)end); }

/* These two touch only the first `bytes`, of at most a vector. */
CVK_INLINE vec load_bytes(const void *from, int64_t bytes) {
    if (__builtin_constant_p(bytes) && bytes == CVK_VECTOR_BYTES) return (vec)_mm512_loadu_si512(from);
    return (vec)_mm512_maskz_loadu_epi8(bytes_below(bytes), from);
}

CVK_INLINE void store_bytes(void *to, vec value, int64_t bytes) {
    if (__builtin_constant_p(bytes) && bytes == CVK_VECTOR_BYTES) {
        _mm512_storeu_si512(to, (__m512i)value);
    } else {
        _mm512_mask_storeu_epi8(to, bytes_below(bytes), (__m512i)value);
    }
}

/* Replaces those of a vector's bytes that are in `range`, and touches no others of `from`. */
CVK_INLINE vec merge_bytes(vec value, const void *from, cvk_range range) {
    return (vec)_mm512_mask_loadu_epi8((__m512i)value, bytes_below(range.end) & ~bytes_below(range.begin), from);
}

/* Subnormal numbers become zeros, as they do in the products. */
CVK_INLINE void store_bf16_pair(void *to, reals low, reals high) {
    _mm512_storeu_si512(to, (__m512i)_mm512_cvtne2ps_pbh(high, low));
}

/* The lowest byte of each lane, plus `addend`. */
CVK_INLINE void store_byte_pair(void *to, vec low, vec high, int32_t addend) {
    const vec_bits every_fourth = (vec_bits){0, 1, 2, 3, 4, 5, 6, 7} * 0x10101010 + 0x0C080400;
    const __m512i bytes = _mm512_permutex2var_epi8((__m512i)low, (__m512i)every_fourth, (__m512i)high);
    _mm256_storeu_si256(to, _mm256_add_epi8(_mm512_castsi512_si256(bytes), _mm256_set1_epi8((char)addend)));
}

#endif
