/* Compiles the templates for one instruction set and sum type. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_INSTANCES_H
#define CVK_CPU_KERNELS_INSTANCES_H

#include "cpu/kernels/band_tile.h"
#include "cpu/kernels/contract_tile.h"
#include "cpu/kernels/finish_patch.h"
#include "cpu/kernels/map_instances.h"
#include "cpu/kernels/move_tile.h"
#include "cpu/kernels/stencil_tile.h"

#ifdef CVK_SUMS_F32
#include "cpu/kernels/thin_tile.h"
#endif
#ifndef CVK_SUMS_I32
#include "cpu/kernels/correlate_tile.h"
#include "cpu/kernels/dot_tile.h"
#endif

/* A tile needs rows * vectors + vectors + 1 vector registers, one more for integers, and a general register for each
 * row. Only f32 has the shapes that merely fit odd counts of channels better. */
static const char *contract_8x1(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){8, 1}); }

#if CVK_VECTOR_BYTES == 64 /* 32 registers */
static const char *contract_6x4(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){6, 4}); }
static const char *contract_8x2(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){8, 2}); }
#else
static const char *contract_6x2(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){6, 2}); }
#endif

#if defined CVK_SUMS_F32 && CVK_VECTOR_BYTES == 64
static const char *contract_8x3(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){8, 3}); }
static const char *thin_7x3(const cvk_strip *strip) { return thin_strip(strip, (tile_shape){7, 3}); }
static const char *thin_6x4(const cvk_strip *strip) { return thin_strip(strip, (tile_shape){6, 4}); }

#define CONTRACT_TILES                                                                                                 \
    .contract_tiles = {{6, 4, contract_6x4}, {8, 3, contract_8x3}, {8, 2, contract_8x2}, {8, 1, contract_8x1}},        \
    .thin_tiles = {{7, 3, thin_7x3}, {6, 4, thin_6x4}}
#elif defined CVK_SUMS_F32
static const char *contract_4x3(const cvk_strip *strip) { return multiply_strip(strip, (tile_shape){4, 3}); }
static const char *thin_4x3(const cvk_strip *strip) { return thin_strip(strip, (tile_shape){4, 3}); }
static const char *thin_6x2(const cvk_strip *strip) { return thin_strip(strip, (tile_shape){6, 2}); }

#define CONTRACT_TILES                                                                                                 \
    .contract_tiles = {{6, 2, contract_6x2}, {4, 3, contract_4x3}, {8, 1, contract_8x1}},                              \
    .thin_tiles = {{4, 3, thin_4x3}, {6, 2, thin_6x2}}
#elif CVK_VECTOR_BYTES == 64
#define CONTRACT_TILES .contract_tiles = {{6, 4, contract_6x4}, {8, 2, contract_8x2}, {8, 1, contract_8x1}}
#else
#define CONTRACT_TILES .contract_tiles = {{6, 2, contract_6x2}, {8, 1, contract_8x1}}
#endif

#ifdef CVK_SUMS_I32
#define GRADIENT_KERNELS .add_dot = NULL
#else
static void pack_rows_6(const cvk_row_packing *packing) { pack_rows(packing, 6); }
static void pack_rows_12(const cvk_row_packing *packing) { pack_rows(packing, 12); }
static void pack_columns_1(const cvk_column_packing *packing) { pack_columns(packing, 1); }
static void pack_columns_2(const cvk_column_packing *packing) { pack_columns(packing, 2); }
static void gradient_12x1(const cvk_gradient_strip *strip) { gradient_strip(strip, (tile_shape){12, 1}); }

#if CVK_VECTOR_BYTES == 64
static void pack_columns_4(const cvk_column_packing *packing) { pack_columns(packing, 4); }
static void gradient_12x2(const cvk_gradient_strip *strip) { gradient_strip(strip, (tile_shape){12, 2}); }
static void gradient_6x4(const cvk_gradient_strip *strip) { gradient_strip(strip, (tile_shape){6, 4}); }

#define GRADIENT_KERNELS                                                                                               \
    .add_dot = add_dot, .store_dot = store_dot,                                                                        \
    .gradient_tiles = {{12, 2, gradient_12x2, pack_rows_12, pack_columns_2},                                           \
                       {6, 4, gradient_6x4, pack_rows_6, pack_columns_4},                                              \
                       {12, 1, gradient_12x1, pack_rows_12, pack_columns_1}}
#else
static void gradient_6x2(const cvk_gradient_strip *strip) { gradient_strip(strip, (tile_shape){6, 2}); }

#define GRADIENT_KERNELS                                                                                               \
    .add_dot = add_dot, .store_dot = store_dot,                                                                        \
    .gradient_tiles = {{6, 2, gradient_6x2, pack_rows_6, pack_columns_2},                                              \
                       {12, 1, gradient_12x1, pack_rows_12, pack_columns_1}}
#endif
#endif

static double spin(int64_t rounds) {
    enum { CHAINS = 12 }; /* more than the units' count times their latency */
    volatile scalar opaque = 1;
    const vec factor = vec_broadcast(opaque);
    vec chains[CHAINS];
    CVK_UNROLL
    for (int i = 0; i < CHAINS; i++) chains[i] = vec_broadcast(opaque);
    for (int64_t round = 0; round < rounds; round++) {
        /* Integers add in place, as a tile does: a copy beside their two instructions would hold them back. */
        CVK_UNROLL
        for (int i = 0; i < CHAINS; i++) chains[i] = vec_fma(chains[i], factor, SUMS_INTEGERS ? chains[i] : factor);
    }
    vec total = vec_zero();
    CVK_UNROLL
    for (int i = 0; i < CHAINS; i++) total += chains[i];
    for (int lane = 0; lane < CVK_LANES; lane++) opaque += total[lane];
    return 2.0 * CHAINS * CVK_LANES * (double)rounds;
}

/* The rest of a cvk_cpu_kernels' initialiser. */
#define CVK_KERNEL_INSTANCES                                                                                           \
    .lanes = CVK_LANES, .sum_bytes = sizeof(scalar), CONTRACT_TILES, GRADIENT_KERNELS,                                 \
    .write_strip = SUMS_INTEGERS ? write_strip : NULL, .stencil_tile = {STENCIL_ROWS, 1, stencil_strip},               \
    .stage_filter = stage_filter, .stencil_band = stencil_band, .move_lines = move_lines,                              \
    .move_transposed = move_transposed, .finish_patch = finish_patch, .spin = spin, MAP_KERNELS

#endif
