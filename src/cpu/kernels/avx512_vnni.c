/* 8-bit tiles for AVX-512 VNNI. */
#define CVK_SUMS_I32
#include "cpu/kernels/vector_avx512.h"

#include "cpu/kernels/byte_quads.h"
#include "cpu/kernels/bytes.h"

/* In assembly for the reason given in vector_avx2.h. */
CVK_INLINE vec dot_quads(vec sum, vec unsigned_bytes, vec signed_bytes) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sum;
}

static const cvk_cpu_kernels *const writer = &cvk_kernels_avx512_i32;

#include "cpu/kernels/byte_tile.h"

const cvk_byte_kernels cvk_bytes_avx512_vnni = {
    .name = "vnni", .products_per_cycle = 2, .stage_cycles = 0.1, CVK_BYTE_INSTANCES};
