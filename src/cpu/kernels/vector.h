/* What every vector header shares. One defines CVK_LANES, includes this, and supplies the functions declared here. */
#ifndef CVK_CPU_KERNELS_VECTOR_H
#define CVK_CPU_KERNELS_VECTOR_H

#include <stdint.h>
#include <string.h>

/* Constant arguments of such a function pick its loops' bounds and branches at compile time. */
#define CVK_INLINE static inline __attribute__((always_inline))

/* Arrays of vectors stay in registers only if every loop over them is unrolled. */
#ifdef __clang__
#define CVK_UNROLL _Pragma("clang loop unroll(full)")
#else
#define CVK_UNROLL _Pragma("GCC unroll 16")
#endif

/* Keeps the optimiser from reasoning about an integer. */
#define CVK_OPAQUE(value) __asm__("" : "+r"(value))

typedef float vec __attribute__((vector_size(4 * CVK_LANES)));
typedef uint32_t vec_bits __attribute__((vector_size(4 * CVK_LANES)));
typedef uint16_t vec_halves __attribute__((vector_size(2 * CVK_LANES)));
typedef float quad __attribute__((vector_size(16)));

CVK_INLINE vec vec_fma(vec a, vec b, vec sum);

/* These two touch only the memory of lanes [begin, end) and [0, end). Other lanes load as zero. */
CVK_INLINE vec vec_load_range(const float *from, int begin, int end);
CVK_INLINE void vec_store_first(float *to, vec value, int end);

CVK_INLINE vec_bits vec_widen(vec_halves halves);
CVK_INLINE vec_halves vec_narrow(vec_bits bits); /* each below 2^16 */
CVK_INLINE vec vec_from_f16(vec_halves halves);
CVK_INLINE vec_halves vec_to_f16(vec value);
CVK_INLINE void vec_transpose(vec rows[CVK_LANES]);
CVK_INLINE quad vec_fold(vec value); /* adds its quads together */

CVK_INLINE vec vec_zero(void) { return (vec){0}; }

/* Subtracting +0 changes no value, not even -0, so the compiler drops it. */
CVK_INLINE vec vec_broadcast(float value) { return value - vec_zero(); }

typedef vec vec_unaligned __attribute__((aligned(4), may_alias));

CVK_INLINE vec vec_load(const float *from) { return *(const vec_unaligned *)from; }
CVK_INLINE void vec_store(float *to, vec value) { *(vec_unaligned *)to = value; }

/* `mask` is the result of a comparison. */
CVK_INLINE vec_bits vec_select(vec_bits mask, vec_bits yes, vec_bits no) { return (mask & yes) | (~mask & no); }

CVK_INLINE vec vec_from_bf16(vec_halves halves) { return (vec)(vec_widen(halves) << 16); }

CVK_INLINE vec_halves vec_to_bf16(vec value) {
    const vec_bits bits = (vec_bits)value;
    const vec_bits rounded = bits + 0x7FFF + (bits >> 16 & 1);
    /* Rounding could carry a NaN into an infinity or a zero. */
    const vec_bits is_nan = (vec_bits)((bits & 0x7FFFFFFF) > 0x7F800000);
    return vec_narrow(vec_select(is_nan, bits | 0x400000, rounded) >> 16);
}

#endif
