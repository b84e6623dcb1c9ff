/* The matrix tile of a filter's gradient: each pixel broadcasts a few output channels of dy against a row of packed
 * input. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_CORRELATE_TILE_H
#define CVK_CPU_KERNELS_CORRELATE_TILE_H

#include "core/arithmetic.h"
#include "cpu/kernels/contract_tile.h"

enum { MAX_GRADIENT_ROWS = 12, FETCHES_PER_ROUND = 2, FETCH_FRACTION_BITS = 16, PACKED_PIXELS = 8 };

typedef vec gradient_sums[MAX_GRADIENT_ROWS][MAX_VECTORS];

/* A place in strip->ahead, in fixed point so that the fetches spread evenly without a branch. */
typedef struct {
    const void *const *lines;
    int64_t at, step;
} fetch_cursor;

CVK_INLINE void add_pixel(gradient_sums sums, tile_shape shape, const scalar *rows, const scalar *columns) {
    vec inputs[MAX_VECTORS];
    CVK_UNROLL
    for (int64_t v = 0; v < shape.vectors; v++) inputs[v] = vec_load(columns + v * CVK_LANES);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        const vec value = vec_broadcast(rows[row]);
        CVK_UNROLL
        for (int v = 0; v < shape.vectors; v++) sums[row][v] = vec_fma(value, inputs[v], sums[row][v]);
    }
}

/* The end of the parallel region orders these before any reader. */
CVK_INLINE void add_atomically(scalar *to, scalar term) {
    scalar old, sum;
    __atomic_load(to, &old, __ATOMIC_RELAXED);
    do {
        sum = old + term;
    } while (!__atomic_compare_exchange(to, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static void add_tile_atomically(const cvk_gradient_strip *strip, int64_t k, tile_shape shape, const scalar *sums) {
    const int64_t rows = cvk_min(shape.rows, strip->k - k), lanes = strip->lanes, step = strip->out_step;
    scalar *out = (scalar *)strip->out + k * step;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t lane = 0; lane < lanes; lane++)
            add_atomically(out + row * step + lane, sums[row * tile_width(shape) + lane]);
}

static void write_partial_tile(const cvk_gradient_strip *strip, int64_t k, tile_shape shape, const scalar *sums) {
    for (int64_t row = 0; row < cvk_min(shape.rows, strip->k - k); row++) {
        for (int lane = 0; lane < strip->lanes; lane += CVK_LANES) {
            scalar *out = (scalar *)strip->out + (k + row) * strip->out_step + lane;
            const int count = lanes_of(strip->lanes - lane);
            const vec sum = vec_load(sums + row * tile_width(shape) + lane);
            vec_store_first(out, strip->first ? sum : sum + vec_load_range(out, 0, count), count);
        }
    }
}

CVK_INLINE void write_gradient_tile(const cvk_gradient_strip *strip, int64_t k, tile_shape shape, gradient_sums sums) {
    scalar spare[MAX_GRADIENT_ROWS * MAX_VECTORS * CVK_LANES];
    const bool direct = strip->lanes == tile_width(shape) && k + shape.rows <= strip->k && !strip->atomic;
    const bool adds = direct && !strip->first;
    scalar *to = direct ? (scalar *)strip->out + k * strip->out_step : spare;
    const int64_t step = direct ? strip->out_step : tile_width(shape);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++, to += step) {
        CVK_OPAQUE(to); /* or every row gets a register */
        CVK_UNROLL
        for (int64_t v = 0; v < shape.vectors; v++)
            vec_store(to + v * CVK_LANES, adds ? sums[row][v] + vec_load(to + v * CVK_LANES) : sums[row][v]);
    }
    if (!direct) (strip->atomic ? add_tile_atomically : write_partial_tile)(strip, k, shape, spare);
}

CVK_INLINE void gradient_tile(const cvk_gradient_strip *strip, int64_t k, tile_shape shape, const scalar *rows,
                              fetch_cursor *fetch) {
    gradient_sums sums;
    const scalar *out = (scalar *)strip->out + k * strip->out_step;
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++, out += strip->out_step) {
        CVK_OPAQUE(out);
        CVK_UNROLL
        for (int v = 0; v < shape.vectors; v++) sums[row][v] = vec_zero();
        CVK_UNROLL
        for (int64_t i = 0; i < tile_width(shape); i += LINE_SCALARS) __builtin_prefetch(out + i, 1);
    }
    const int64_t width = tile_width(shape);
    const scalar *columns = strip->columns;
    const int32_t *term = strip->terms, *const end = term + strip->term_count;
    for (; end - term >= CVK_UNROLLED_TERMS; term += CVK_UNROLLED_TERMS, columns += CVK_UNROLLED_TERMS * width) {
        CVK_UNROLL
        for (int i = 0; i < FETCHES_PER_ROUND; i++, fetch->at += fetch->step)
            __builtin_prefetch(fetch->lines[fetch->at >> FETCH_FRACTION_BITS], 0, 2);
        CVK_UNROLL
        for (int64_t i = 0; i < CVK_UNROLLED_TERMS; i++) add_pixel(sums, shape, rows + term[i], columns + i * width);
    }
    for (; term < end; term++, columns += width) add_pixel(sums, shape, rows + *term, columns);
    write_gradient_tile(strip, k, shape, sums);
}

CVK_INLINE void gradient_strip(const cvk_gradient_strip *strip, tile_shape shape) {
    const int64_t rounds = cvk_ceil_div(strip->k, shape.rows) * cvk_max(strip->term_count / CVK_UNROLLED_TERMS, 1);
    fetch_cursor fetch = {strip->ahead, 0, (strip->ahead_count << FETCH_FRACTION_BITS) / (rounds * FETCHES_PER_ROUND)};
    const int part = shape.rows / CVK_TILE_PARTS;
    const scalar *rows = strip->rows;
    for (int64_t k = 0; k < strip->k; k += shape.rows, rows += strip->tile_step) {
        if (strip->k - k <= part) {
            gradient_tile(strip, k, (tile_shape){part, shape.vectors}, rows, &fetch);
        } else if (strip->k - k <= shape.rows - part) {
            gradient_tile(strip, k, (tile_shape){shape.rows - part, shape.vectors}, rows, &fetch);
        } else {
            gradient_tile(strip, k, shape, rows, &fetch);
        }
    }
}

/* A few pixels at a time, so that whole cache lines are both read and written. Each copy is a multiple of 16 bytes, and
 * the next pixel overwrites its excess. */
CVK_INLINE void pack_rows(const cvk_row_packing *packing, int64_t rows) {
    const cvk_row_packing job = *packing; /* a copy, which the stores cannot alias */
    const int64_t copied = cvk_round_up(rows, 16 / sizeof(scalar));
    for (int64_t first = 0; first < job.pixels; first += PACKED_PIXELS) {
        const int64_t count = cvk_min(job.pixels - first, PACKED_PIXELS);
        const scalar *from[PACKED_PIXELS];
        CVK_UNROLL
        for (int i = 0; i < PACKED_PIXELS; i++)
            from[i] = (const scalar *)job.from + job.offsets[first + cvk_min(i, count - 1)];
        scalar *to = (scalar *)job.to + first * rows;
        int64_t k = 0;
        for (; k + copied <= job.k; k += rows, to += job.tile_step) {
            CVK_UNROLL
            for (int64_t i = 0; i < PACKED_PIXELS; i++) copy_scalars(to + i * rows, from[i] + k, copied);
        }
        for (; k < job.k; k += rows, to += job.tile_step) {
            for (int64_t lane = 0, left = cvk_min(job.k - k, rows); lane < rows; lane += CVK_LANES) {
                CVK_UNROLL
                for (int64_t i = 0; i < PACKED_PIXELS; i++)
                    vec_store_first(to + i * rows + lane, vec_load_range(from[i] + k + lane, 0, lanes_of(left - lane)),
                                    lanes_of(rows - lane));
            }
        }
    }
}

CVK_INLINE void pack_columns(const cvk_column_packing *packing, int64_t vectors) {
    const cvk_column_packing job = *packing;
    const int64_t width = vectors * CVK_LANES;
    if (job.end - job.begin == width) {
        for (int64_t pixel = 0; pixel < job.pixels; pixel++)
            copy_scalars((scalar *)job.to + pixel * width, (const scalar *)job.from + job.offsets[pixel], width);
        return;
    }
    for (int lane = job.begin / CVK_LANES * CVK_LANES; lane < job.end; lane += CVK_LANES) {
        const int begin = lanes_of(job.begin - lane), end = lanes_of(job.end - lane);
        const scalar *from = (const scalar *)job.from + (lane - job.begin);
        scalar *to = (scalar *)job.to + lane;
        for (int64_t pixel = 0; pixel < job.pixels; pixel++, to += width) {
            const vec values = vec_load_range(from + job.offsets[pixel], begin, end);
            vec_store(to, begin ? (vec)((vec_bits)values | (vec_bits)vec_load(to)) : values);
        }
    }
}

#endif
