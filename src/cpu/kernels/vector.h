/* What every vector header shares. One defines CVK_VECTOR_BYTES, includes this, and supplies the functions declared
 * here.
 *
 * The templates are compiled once for each sum type: f32, unless the file first defines CVK_SUMS_F64 or CVK_SUMS_I32.
 * `scalar` is that type, and a `vec` holds CVK_LANES of it. */
#ifndef CVK_CPU_KERNELS_VECTOR_H
#define CVK_CPU_KERNELS_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "convkit.h"

/* Constant arguments of such a function pick its loops' bounds and branches at compile time. */
#define CVK_INLINE static inline __attribute__((always_inline))

/* One copy serves all its callers, of which a file may have none. */
#define CVK_SHARED static __attribute__((noinline, unused))

/* Arrays of vectors stay in registers only if every loop over them is unrolled. */
#ifdef __clang__
#define CVK_UNROLL _Pragma("clang loop unroll(full)")
#else
#define CVK_UNROLL _Pragma("GCC unroll 16")
#endif

/* Keeps the optimiser from reasoning about an integer. */
#define CVK_OPAQUE(value) __asm__("" : "+r"(value))

#if defined CVK_SUMS_F64
typedef double scalar;
enum { SUM_TYPE = CVK_F64, SUMS_INTEGERS = 0 };
#elif defined CVK_SUMS_I32
typedef uint32_t scalar; /* unsigned, so that it wraps */
enum { SUM_TYPE = CVK_I32, SUMS_INTEGERS = 1 };
#else
#define CVK_SUMS_F32
typedef float scalar;
enum { SUM_TYPE = CVK_F32, SUMS_INTEGERS = 0 };
#endif

/* A word has 32 bits. */
enum { CVK_LANES = CVK_VECTOR_BYTES / sizeof(scalar), WORDS = CVK_VECTOR_BYTES / 4, LANE_WORDS = WORDS / CVK_LANES };

typedef scalar vec __attribute__((vector_size(CVK_VECTOR_BYTES)));

/* These have an element for each word, whatever the sum type. */
typedef float vec_floats __attribute__((vector_size(4 * WORDS)));
typedef int32_t vec_ints __attribute__((vector_size(4 * WORDS)));
typedef uint32_t vec_bits __attribute__((vector_size(4 * WORDS)));
typedef uint16_t vec_halves __attribute__((vector_size(2 * WORDS)));
typedef uint8_t vec_bytes __attribute__((vector_size(WORDS)));

/* What an epilogue's fractions are computed in, with a lane for each of a `vec`. */
#ifdef CVK_SUMS_F64
typedef double real;
enum { REAL_TYPE = CVK_F64 };
#else
typedef float real;
enum { REAL_TYPE = CVK_F32 };
#endif
typedef real reals __attribute__((vector_size(CVK_VECTOR_BYTES)));

typedef float quad __attribute__((vector_size(16)));

CVK_INLINE vec vec_fma(vec a, vec b, vec sum);
CVK_INLINE void vec_transpose(vec rows[CVK_LANES]);

/* These two touch only the memory of lanes [begin, end) and [0, end). Other lanes load as zero. */
CVK_INLINE vec vec_load_range(const scalar *from, int begin, int end);
CVK_INLINE void vec_store_first(scalar *to, vec value, int end);

CVK_INLINE vec_bits vec_widen(vec_halves halves);
CVK_INLINE vec_halves vec_narrow(vec_bits bits); /* each below 2^16 */
CVK_INLINE vec_ints vec_from_i8(vec_bytes bytes);
CVK_INLINE vec_ints vec_from_u8(vec_bytes bytes);
CVK_INLINE vec_bytes vec_low_bytes(vec_bits bits);
CVK_INLINE vec_floats vec_from_f16(vec_halves halves);
CVK_INLINE vec_halves vec_to_f16(vec_floats value);
CVK_INLINE quad vec_fold(vec_floats value); /* adds its quads together */

CVK_INLINE reals reals_fma(reals a, reals b, reals sum); /* rounds once, at least where the sums are integers */

/* These two pass on a NaN in `value`. */
CVK_INLINE reals reals_at_least(reals value, reals low);
CVK_INLINE reals reals_at_most(reals value, reals high);

CVK_INLINE vec vec_zero(void) { return (vec){0}; }

/* Subtracting +0 changes no value, not even -0, so the compiler drops it. */
CVK_INLINE vec vec_broadcast(scalar value) { return value - vec_zero(); }
CVK_INLINE reals reals_broadcast(real value) { return value - (reals){0}; }

typedef vec vec_unaligned __attribute__((aligned(4), may_alias));

CVK_INLINE vec vec_load(const scalar *from) { return *(const vec_unaligned *)from; }
CVK_INLINE void vec_store(scalar *to, vec value) { *(vec_unaligned *)to = value; }

/* `mask` is the result of a comparison. */
CVK_INLINE vec_bits vec_select(vec_bits mask, vec_bits yes, vec_bits no) { return (mask & yes) | (~mask & no); }

CVK_INLINE vec_floats vec_from_bf16(vec_halves halves) { return (vec_floats)(vec_widen(halves) << 16); }

CVK_INLINE vec_halves vec_to_bf16(vec_floats value) {
    const vec_bits bits = (vec_bits)value;
    const vec_bits rounded = bits + 0x7FFF + (bits >> 16 & 1);
    /* Rounding could carry a NaN into an infinity or a zero. */
    const vec_bits is_nan = (vec_bits)((bits & 0x7FFFFFFF) > 0x7F800000);
    return vec_narrow(vec_select(is_nan, bits | 0x400000, rounded) >> 16);
}

/* Rounds to nearest even and saturates. A NaN becomes 0. */
CVK_INLINE vec_ints vec_to_i32(vec_floats value) {
    const vec_bits sign = (vec_bits)value & 0x80000000;
    const vec_floats size = (vec_floats)((vec_bits)value ^ sign);
    /* The floats from 2^23 up are whole. */
    const vec_bits whole = vec_select((vec_bits)(size < 0x1p23F), (vec_bits)(size + 0x1p23F - 0x1p23F), (vec_bits)size);
    const vec_floats fitting = (vec_floats)((whole | sign) & (vec_bits)(size < 0x1p31F));
    const vec_bits saturated = (INT32_MAX + (sign >> 31)) & (vec_bits)(size >= 0x1p31F);
    return __builtin_convertvector(fitting, vec_ints) | (vec_ints)saturated;
}

#endif
