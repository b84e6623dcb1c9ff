/* vpdpbusd in the compiler's own vector extensions, for any processor and any CVK_VECTOR_BYTES. */
#ifndef CVK_CPU_KERNELS_BYTE_PORTABLE_H
#define CVK_CPU_KERNELS_BYTE_PORTABLE_H

#define CVK_SUMS_I32
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/byte_quads.h"

typedef uint16_t vec_pairs __attribute__((vector_size(CVK_VECTOR_BYTES)));
typedef int16_t vec_signed_pairs __attribute__((vector_size(CVK_VECTOR_BYTES)));

CVK_INLINE vec_pairs signed_high_bytes(vec_pairs pairs) { return (vec_pairs)((vec_signed_pairs)pairs >> 8); }
CVK_INLINE vec add_halves(vec halves) { return (vec)(((vec_ints)(halves << 16) >> 16) + ((vec_ints)halves >> 16)); }

/* One product fits in 16 bits, but the sum of two does not. */
CVK_INLINE vec dot_quads(vec sum, vec unsigned_bytes, vec signed_bytes) {
    const vec_pairs a = (vec_pairs)unsigned_bytes, b = (vec_pairs)signed_bytes;
    const vec_pairs low = (a & 0xFF) * signed_high_bytes(b << 8), high = (a >> 8) * signed_high_bytes(b);
    return sum + add_halves((vec)low) + add_halves((vec)high);
}

#endif
