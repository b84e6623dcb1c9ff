/* The matrix tiles for 8-bit operands, which are compiled once for each multiply instruction. */
#ifndef CVK_CPU_KERNELS_BYTES_H
#define CVK_CPU_KERNELS_BYTES_H

#include "cpu/kernels/kernels.h"

enum {
    CVK_QUAD = 4,              /* channels that a tile multiplies at once: the packed filter's depth */
    CVK_MAX_BYTE_TERMS = 1024, /* of a chunk, with each tap's channels rounded up to whole quads */
    CVK_BYTE_TILES = 3
};

/* A tile's strip has a panel of up to CVK_MAX_TILE_WIDTH lanes, which may span several blocks of the filter. */
typedef struct cvk_byte_kernels {
    const char *name;
    int32_t outputs;                         /* of a vector of sums */
    double products_per_cycle, stage_cycles; /* of whole vectors, and for one quad of one pixel */
    cvk_tile tiles[CVK_BYTE_TILES];          /* for an i8 filter; unused entries are zero */
    cvk_tile unsigned_tile;                  /* for a u8 filter */
    double (*spin)(int64_t rounds);
} cvk_byte_kernels;

extern const cvk_byte_kernels cvk_bytes_portable, cvk_bytes_avx2, cvk_bytes_avx2_vnni, cvk_bytes_avx512_vnni;

#endif
