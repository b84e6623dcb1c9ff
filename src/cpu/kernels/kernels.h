/* The inner loops that are compiled once for each instruction set, and what they are given. */
#ifndef CVK_CPU_KERNELS_KERNELS_H
#define CVK_CPU_KERNELS_KERNELS_H

#include <stdbool.h>

#include "convkit.h"
#include "core/primitives.h"

/* A sum runs over the taps of the three axes and then over the channels, always in that order. */
enum { CVK_C = CVK_AXES, CVK_SUM_AXES };

enum { CVK_CACHE_LINE = 64, CVK_MAX_TILE_WIDTH = 64, CVK_MAX_CONTRACT_TILES = 4 };

/* A matrix tile prefetches at most one term of the filter for this many that it multiplies. */
enum { CVK_UNROLLED_TERMS = 4 };

/* A run is a stretch of terms that are evenly spaced in the input and adjacent in the filter. */
typedef struct {
    int64_t in, filter;
} cvk_run_start;

/* Part of the sums of some pixels whose windows hold the same taps, for one panel: the outputs that lie side by side in
 * a tile's vectors. Offsets and steps count elements. */
typedef struct {
    const void *in;
    void *out;
    int32_t in_type, out_type;
    int64_t in_lane, out_lane; /* steps between the panel's lanes */
    int32_t lanes;             /* that exist; the filter holds zeros past them */

    int32_t pixels;
    const int64_t *in_offsets, *out_offsets; /* one for each pixel */

    const float *filter; /* a tile's width of values for each term */
    const cvk_run_start *runs;
    int32_t run_count;
    int64_t run_terms, in_term; /* the length of every run, and the input's step along it */

    float *sums;      /* [pixel][tile width], carried between the parts */
    bool first, last; /* the first part starts from zero, and the last one writes `out` */

    bool cold_input;    /* no earlier panel has brought it into the cache */
    const char *ahead;  /* filter to fetch for the next part */
    int64_t ahead_step; /* bytes of it for each term of a tile */
} cvk_strip;

/* Keeps the sums of `rows` pixels by `vectors` vectors in registers. */
typedef struct {
    int32_t rows, vectors;
    const char *(*run)(const cvk_strip *strip); /* returns how far `ahead` got */
} cvk_tile;

enum { CVK_BAND_ROWS = 8 };

/* Up to CVK_BAND_ROWS whole output rows of one output channel. The input's stride along W is 1. */
typedef struct {
    const cvk_conv *conv;    /* one phase */
    const void *in, *filter; /* at the image and group, and at the output channel */
    void *out;               /* at the first row */
    int64_t d, h, rows;
} cvk_band;

/* Two axes of a cvk_move. */
typedef struct {
    const cvk_move *move;
    const void *from;
    void *to;
    cvk_move_axis outer, inner;
    int64_t from_offset; /* kept apart from `from`, since padding may lie outside the tensor */
    int64_t limit;       /* what the other axes leave of the move's */
} cvk_patch;

/* Loads one panel's filter values for `terms` adjacent channels, as a cvk_strip wants them. */
typedef struct {
    const void *from;
    int32_t type, lanes;
    int64_t lane_step, term_step, terms;
} cvk_filter_run;

typedef struct {
    const char *name;
    int32_t lanes;
    double products_per_cycle, convert_cycles; /* of whole vectors, for the cost model */

    /* f32 with adjacent channels, lanes over k. Ties in the estimate go to the first. */
    const cvk_tile *contract_tiles; /* CVK_MAX_CONTRACT_TILES, of which the unused ones are zero */

    /* Any types and strides. */
    cvk_tile stencil_tile;
    void (*stage_filter)(const cvk_filter_run *run, float *to);
    void (*stencil_band)(const cvk_band *band);
    void (*move_lines)(const cvk_patch *patch);      /* reads and writes along `inner` */
    void (*move_transposed)(const cvk_patch *patch); /* reads along `outer` and writes along `inner` */

    /* Does nothing but multiply and add, and returns how many operations that was. */
    double (*spin)(int64_t rounds);
} cvk_cpu_kernels;

extern const cvk_cpu_kernels cvk_kernels_portable, cvk_kernels_avx2, cvk_kernels_avx512;

#endif
