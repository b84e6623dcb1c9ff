/* 8-bit tiles for AVX-VNNI. */
#define CVK_SUMS_I32
#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/byte_quads.h"
#include "cpu/kernels/bytes.h"

/* Without the prefix, the assembler picks AVX-512's encoding. */
CVK_INLINE vec dot_quads(vec sum, vec unsigned_bytes, vec signed_bytes) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(unsigned_bytes), "x"(signed_bytes));
    return sum;
}

static const cvk_cpu_kernels *const writer = &cvk_kernels_avx2_i32;

#include "cpu/kernels/byte_tile.h"

const cvk_byte_kernels cvk_bytes_avx2_vnni = {
    .name = "vnni", .products_per_cycle = 2, .stage_cycles = 0.15, CVK_BYTE_INSTANCES};
