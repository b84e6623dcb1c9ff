/* What kernel choice knows of a card. It is plain data, so tests can describe cards that are not there. */
#ifndef CVK_CUDA_CHOICE_GPU_H
#define CVK_CUDA_CHOICE_GPU_H

#include "convkit.h"

typedef struct {
    int architecture; /* 10 * major + minor */
    int sms;
    int shared_per_sm, shared_per_block; /* bytes */
    double clock_hz;                     /* at full boost */
    double bytes_per_second;             /* sustained, to and from the card's memory */
} cvk_gpu;

enum { CVK_OLDEST_ARCHITECTURE = 80, CVK_HOPPER = 90, CVK_REGISTERS_PER_SM = 65536, CVK_SHARED_RESERVED = 1024 };

/* Products that an SM can do in a clock, on 16-bit operands. Only the data-centre chips have the wide matrix units. */
static inline double cvk_matrix_products_per_clock(const cvk_gpu *gpu) {
    if (gpu->architecture == CVK_OLDEST_ARCHITECTURE) return 1024;
    if (gpu->architecture == CVK_HOPPER) return 2048;
    return gpu->architecture / 10 == 10 ? 4096 : 512;
}

static inline double cvk_float_products_per_clock(const cvk_gpu *gpu) {
    return gpu->architecture == CVK_OLDEST_ARCHITECTURE ? 64 : 128;
}

/* Of f32, f64 or i32. */
static inline double cvk_plain_products_per_clock(const cvk_gpu *gpu, int32_t type) {
    if (type == CVK_F32) return cvk_float_products_per_clock(gpu);
    if (type == CVK_I32) return 64;
    return cvk_matrix_products_per_clock(gpu) > 512 ? cvk_float_products_per_clock(gpu) / 2 : 2;
}

#endif
