/* The inner loops that are compiled once for each instruction set and sum type, and what they are given. Memory
 * with no type named beside it holds the sum type. */
#ifndef CVK_CPU_KERNELS_KERNELS_H
#define CVK_CPU_KERNELS_KERNELS_H

#include <stdbool.h>

#include "convkit.h"
#include "core/primitives.h"
#include "cpu/kernels/finisher.h"
#include "cpu/kernels/maps.h"
#include "cpu/kernels/windows.h"

/* A sum runs over the taps of the three axes and then over the channels, always in that order. */
enum { CVK_C = CVK_AXES, CVK_SUM_AXES };

enum {
    CVK_CACHE_LINE = 64,
    CVK_MAX_TILE_WIDTH = 64,
    CVK_MAX_TILE_BYTES = 256, /* of a row */
    CVK_MAX_CHUNK_TAPS = 128,
    CVK_MAX_CONTRACT_TILES = 4,
    CVK_THIN_TILES = 2,
    CVK_MAX_GRADIENT_TILES = 3
};

/* A matrix tile prefetches at most one term of the filter for this many that it multiplies. */
enum { CVK_UNROLLED_TERMS = 4 };

/* A run is a stretch of terms that are evenly spaced in the input and adjacent in the filter. */
typedef struct {
    int64_t in, filter;
} cvk_run_start;

/* Cache lines that matrix tiles fetch while they multiply, in pairs, so the entry at `end` is read too. */
typedef struct {
    const void **next, **end;
    int64_t per_tile;
} cvk_fetch_list;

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

    const void *filter;  /* a tile's width of values for each term */
    int64_t filter_lane; /* thin tiles have one value for each term instead, and this step to the next lane */
    const cvk_run_start *runs;
    int32_t run_count;
    int64_t run_terms, in_term; /* the length of every run, and the input's step along it */

    void *sums;       /* [pixel][tile width], carried between the parts */
    bool first, last; /* the first part starts from zero, and the last one writes `out` */

    const cvk_finisher *finisher;  /* NULL without an epilogue */
    int64_t channel, channel_lane; /* the epilogue's, for the first lane and from one to the next */
    int32_t zero_point;            /* which `stencil_tile` takes off its input */

    bool cold_input;    /* no earlier panel has brought it into the cache */
    const char *ahead;  /* filter to fetch for the next part */
    int64_t ahead_step; /* bytes of it for each term of a tile */

    cvk_fetch_list *fetches; /* or NULL */
} cvk_strip;

/* Keeps the sums of `rows` pixels by `vectors` vectors in registers. */
typedef struct {
    int32_t rows, vectors;
    const char *(*run)(const cvk_strip *strip); /* returns how far `ahead` got */
} cvk_tile;

/* What one block of pixels adds to a panel of a filter's gradient, for `k` output channels. */
typedef struct {
    const void *rows; /* dy as [tile][pixel][tile's rows] */
    int64_t tile_step, k;
    const void *columns;  /* the input as [term][tile's width] */
    const int32_t *terms; /* where each one's pixel lies in a tile of `rows` */
    int64_t term_count;

    void *out;
    int64_t out_step;
    int32_t lanes;
    bool first;  /* `out` holds nothing yet */
    bool atomic; /* other threads add to it too; never `first` */

    const void *const *ahead; /* cache lines to fetch meanwhile; the first entry is read even if there are none */
    int64_t ahead_count;
} cvk_gradient_strip;

/* Fills cvk_gradient_strip.rows, with zeros past k. It writes whole runs of 8 pixels, and up to 16 bytes past them. */
typedef struct {
    const void *from;
    const int64_t *offsets;
    void *to;
    int64_t pixels, k, tile_step;
} cvk_row_packing;

/* Fills lanes [begin, end) of some terms of cvk_gradient_strip.columns, and clears the rest of the last vector. The
 * lanes from `begin` on in the first vector must be clear, unless it starts there. */
typedef struct {
    const void *from;
    const int64_t *offsets;
    void *to;
    int32_t pixels, begin, end;
} cvk_column_packing;

/* The last tile of a strip shrinks in steps of this fraction. */
enum { CVK_TILE_PARTS = 3 };

typedef struct {
    int32_t rows, vectors;
    void (*run)(const cvk_gradient_strip *strip);
    void (*pack_rows)(const cvk_row_packing *packing);
    void (*pack_columns)(const cvk_column_packing *packing);
} cvk_gradient_tile;

enum { CVK_DOT_VECTORS = 4 };

/* sums[lane] += the sum over the terms of in * out. Terms are listed, with up to CVK_DOT_VECTORS vectors of lanes, or
 * evenly spaced, with up to one. */
typedef struct {
    const void *in, *out; /* `in` is NULL for ones */
    int32_t in_type, out_type;
    int64_t in_lane, out_lane;
    int32_t lanes;
    int64_t terms;
    const int64_t *in_offsets, *out_offsets; /* or NULL */
    int64_t in_step, out_step;
    int64_t ahead, ahead_step; /* what of `out` to fetch with each term of a plain sum */
    void *sums;
} cvk_dot;

typedef struct {
    const void *sums;
    void *to;
    int64_t step;
    int32_t type, lanes;
    bool accumulates;
    bool adds_lanes; /* the one result is the total of a vector */
} cvk_dot_result;

enum { CVK_BAND_ROWS = 8 };

/* Up to CVK_BAND_ROWS whole output rows of one output channel. The input's stride along W is 1. */
typedef struct {
    const cvk_conv *conv;    /* one phase */
    const void *in, *filter; /* at the image and group, and at the output channel */
    void *out;               /* at the first row */
    int64_t d, h, rows;
    const cvk_finisher *finisher; /* these three as in a cvk_strip */
    int64_t channel;
    int32_t zero_point;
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
    int32_t lanes, sum_bytes;
    double products_per_cycle, convert_cycles; /* of whole vectors, for the cost model */

    /* The sum type with adjacent channels. Unused entries are zero, and ties in the estimate go to the first. */
    cvk_tile contract_tiles[CVK_MAX_CONTRACT_TILES];          /* lanes over k */
    cvk_tile thin_tiles[CVK_THIN_TILES];                      /* a vector along the sum for each k */
    cvk_gradient_tile gradient_tiles[CVK_MAX_GRADIENT_TILES]; /* lanes over taps and c */
    /* Integers only. Writes sums that lie `width` apart, a whole number of vectors, for the 8-bit tiles. */
    void (*write_strip)(const cvk_strip *strip, int64_t width);

    /* Any types of this sum type, and any strides. Integers have no dots. */
    cvk_tile stencil_tile;
    void (*stage_filter)(const cvk_filter_run *run, void *to);
    void (*stencil_band)(const cvk_band *band);
    void (*add_dot)(const cvk_dot *dot);
    void (*store_dot)(const cvk_dot_result *result);
    void (*move_lines)(const cvk_patch *patch);      /* reads and writes along `inner` */
    void (*move_transposed)(const cvk_patch *patch); /* reads along `outer` and writes along `inner` */
    /* Applies the epilogue to a patch whose `from` holds sums, adjacent along `inner` and readable in whole vectors. */
    void (*finish_patch)(const cvk_finisher *finisher, const cvk_patch *patch, int64_t first_channel);
    void (*add_lines)(const cvk_sum_lines *lines);
    void (*write_lines)(const cvk_sum_lines *lines);

    const struct cvk_slide_kernels *slides; /* f32 only */

    /* Floats only. */
    const struct cvk_staging_kernels *staging;
    void (*map_tile)(const cvk_tile_map *tile);
    void (*fourier_column)(const cvk_fourier_column *column);

    /* These copy bytes, so those of i32 serve every type. */
    void (*unfold_any)(const cvk_unfolding *job, cvk_unfold_data data, cvk_range items);
    void (*unfold_pixels)(const cvk_pixel_unfolding *job, cvk_unfold_data data, cvk_range windows);
    void (*unfold_plane)(const cvk_plane_unfolding *job, cvk_unfold_data plane);

    /* Does nothing but multiply and add, and returns how many operations that was. */
    double (*spin)(int64_t rounds);
} cvk_cpu_kernels;

/* An instruction set. */
typedef struct {
    const cvk_cpu_kernels *f32, *f64, *i32;
    const struct cvk_byte_kernels *bytes;
    const struct cvk_amx_kernels *amx_bf16, *amx_bytes; /* or NULL */
} cvk_kernel_set;

extern const cvk_cpu_kernels cvk_kernels_portable_f32, cvk_kernels_portable_f64, cvk_kernels_portable_i32;
extern const cvk_cpu_kernels cvk_kernels_avx2_f32, cvk_kernels_avx2_f64, cvk_kernels_avx2_i32;
extern const cvk_cpu_kernels cvk_kernels_avx512_f32, cvk_kernels_avx512_f64, cvk_kernels_avx512_i32;

extern const struct cvk_staging_kernels cvk_staging_portable_f32, cvk_staging_portable_f64, cvk_staging_avx2_f32,
    cvk_staging_avx2_f64, cvk_staging_avx512_f32, cvk_staging_avx512_f64;

#endif
