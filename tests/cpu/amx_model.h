/* AMX's instructions in plain C, by their definitions in Intel's manual, so that any processor can test its kernels. */
#ifndef CVK_TESTS_CPU_AMX_MODEL_H
#define CVK_TESTS_CPU_AMX_MODEL_H

#include <stdlib.h>

#define CVK_VECTOR_BYTES 64
#include "cpu/kernels/amx.h"
#include "cpu/kernels/vector_portable.h"

typedef union {
    uint8_t bytes[CVK_AMX_ROW_BYTES];
    uint16_t halves[CVK_AMX_ROW_BYTES / 2];
    scalar sums[CVK_LANES];
} tile_row;

static _Thread_local tile_row tiles[8][CVK_AMX_ROWS];
static _Thread_local bool is_configured;

static void configure_tiles(void) { is_configured = true; }
static void release_tiles(void) { is_configured = false; }

static tile_row *tile_number(int number) {
    if (!is_configured) abort(); /* the processor would fault */
    return tiles[number];
}

static void load_tile(tile_row *tile, const void *from, int64_t pitch) {
    for (int row = 0; row < CVK_AMX_ROWS; row++) memcpy(&tile[row], (const char *)from + row * pitch, sizeof *tile);
}

static void store_tile(const tile_row *tile, void *to, int64_t pitch) {
    for (int row = 0; row < CVK_AMX_ROWS; row++) memcpy((char *)to + row * pitch, &tile[row], sizeof *tile);
}

#ifdef CVK_SUMS_I32
enum { tdpbssd = 3, tdpbusd = 2, tdpbsud = 1, tdpbuud = 0, DEPTH = 4 }; /* a bit for each signed operand */

static scalar element(const tile_row *row, int index, bool is_signed) {
    return is_signed ? (scalar)(int8_t)row->bytes[index] : row->bytes[index];
}
#else
enum { tdpbf16ps = 3, DEPTH = 2 };

static scalar element(const tile_row *row, int index, bool is_signed) {
    const uint32_t bits = (uint32_t)row->halves[index] << 16;
    scalar value;
    memcpy(&value, &bits, sizeof value);
    return (void)is_signed, value;
}
#endif

static void multiply_tiles(int signs, tile_row *sums, const tile_row *rows, const tile_row *columns) {
    for (int term = 0; term < CVK_AMX_ROWS * DEPTH; term++) {
        vec weights;
        for (int lane = 0; lane < CVK_LANES; lane++)
            weights[lane] = element(&columns[term / DEPTH], lane * DEPTH + term % DEPTH, signs & 2);
        for (int row = 0; row < CVK_AMX_ROWS; row++)
            vec_store(sums[row].sums, vec_load(sums[row].sums) + element(&rows[row], term, signs & 1) * weights);
    }
}

#define TILE_CLEAR(tile) memset(tile_number(tile), 0, sizeof tiles[0])
#define TILE_LOAD(tile, from, pitch) load_tile(tile_number(tile), from, pitch)
#define TILE_STREAM(tile, from, pitch, keeps) TILE_LOAD(tile, from, pitch)
#define TILE_STORE(tile, to, pitch) store_tile(tile_number(tile), to, pitch)
#define TILE_MULTIPLY(instruction, sums, rows, columns)                                                                \
    multiply_tiles(instruction, tile_number(sums), tiles[rows], tiles[columns])

CVK_INLINE vec load_bytes(const void *from, int64_t bytes) {
    vec value = vec_zero();
    memcpy(&value, from, bytes);
    return value;
}

CVK_INLINE void store_bytes(void *to, vec value, int64_t bytes) { memcpy(to, &value, bytes); }

CVK_INLINE vec merge_bytes(vec value, const void *from, cvk_range range) {
    memcpy((char *)&value + range.begin, (const char *)from + range.begin, range.end - range.begin);
    return value;
}

CVK_INLINE void store_bf16_pair(void *to, reals low, reals high) {
    const vec_halves pair[] = {vec_to_bf16(low), vec_to_bf16(high)};
    memcpy(to, pair, sizeof pair);
}

CVK_INLINE void store_byte_pair(void *to, vec low, vec high, int32_t addend) {
    const vec_bytes pair[] = {vec_low_bytes((vec_bits)low + addend), vec_low_bytes((vec_bits)high + addend)};
    memcpy(to, pair, sizeof pair);
}

#endif
