/* The matrix tile: each term broadcasts one input value per pixel against a row of the packed filter. Every pixel has
 * a pointer of its own, so a tile runs across row ends and images. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_CONTRACT_TILE_H
#define CVK_CPU_KERNELS_CONTRACT_TILE_H

#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/kernels.h"

enum { MAX_ROWS = 8, MAX_VECTORS = 4, LINE_SCALARS = CVK_CACHE_LINE / sizeof(scalar) };

typedef struct {
    int rows, vectors;
} tile_shape;

typedef struct {
    vec sums[MAX_ROWS][MAX_VECTORS];
    const scalar *in[MAX_ROWS];
    const char *ahead;
    const int64_t *out_row, *end_row; /* the offsets of the outputs that are still to be fetched */
    int64_t next_tile;                /* from this one's input, or 0 not to fetch it */
    const void **line, **last_line;   /* this tile's share of strip->fetches */
    int64_t fetches_more;             /* any of those, so that most tiles make one test */
} tile_state;

CVK_INLINE int64_t tile_width(tile_shape shape) { return (int64_t)shape.vectors * CVK_LANES; }

/* Only integers are written as another type. */
CVK_INLINE int32_t result_type(const cvk_strip *strip) { return SUMS_INTEGERS ? strip->out_type : SUM_TYPE; }

/* Whether the panel is whole, and its sums are its results. Others leave by way of strip->sums, which keeps masks,
 * conversions and the epilogue out of the tile. */
CVK_INLINE bool is_stored_directly(const cvk_strip *strip, tile_shape shape) {
    return strip->lanes == tile_width(shape) && result_type(strip) == SUM_TYPE && !strip->finisher;
}

CVK_INLINE void add_term(tile_state *tile, tile_shape shape, int64_t at, const scalar *filter) {
    vec weights[MAX_VECTORS];
    CVK_UNROLL
    for (int64_t v = 0; v < shape.vectors; v++) weights[v] = vec_load(filter + v * CVK_LANES);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        const vec value = vec_broadcast(tile->in[row][at]);
        CVK_UNROLL
        for (int v = 0; v < shape.vectors; v++) tile->sums[row][v] = vec_fma(value, weights[v], tile->sums[row][v]);
    }
}

/* The hardware's prefetchers lose track of rows that interleave in a page, and start late on a new filter. */
CVK_INLINE void fetch_ahead(tile_state *tile, tile_shape shape, const cvk_strip *strip, int64_t at) {
    /* Asking for a line twice costs L2 as much as the first time. */
    __builtin_prefetch(tile->ahead, 0, 2);
    if (strip->ahead_step > CVK_CACHE_LINE / CVK_UNROLLED_TERMS) {
        CVK_UNROLL
        for (int64_t i = LINE_SCALARS; i < tile_width(shape); i += LINE_SCALARS)
            __builtin_prefetch(tile->ahead + i * sizeof(scalar), 0, 2);
    }
    tile->ahead += strip->ahead_step * CVK_UNROLLED_TERMS;
    if (__builtin_expect(!tile->fetches_more, 1)) return;
    /* All rows at once would take every fill buffer, and hold up the input. */
    if (tile->out_row != tile->end_row) {
        const char *out = element_at(strip->out, result_type(strip), *tile->out_row++);
        CVK_UNROLL
        for (int64_t i = 0; i < tile_width(shape); i += LINE_SCALARS) __builtin_prefetch(out + i * sizeof(scalar), 1);
    } else if (tile->line != tile->last_line) {
        __builtin_prefetch(*tile->line++, 0, 2);
        __builtin_prefetch(*tile->line++, 0, 2);
    } else {
        tile->fetches_more = tile->next_tile;
    }
    if (!tile->next_tile || at & (LINE_SCALARS - CVK_UNROLLED_TERMS)) return;
    int64_t next = at + tile->next_tile;
    CVK_OPAQUE(next);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) __builtin_prefetch(tile->in[row] + next, 0, 2);
}

/* One run of terms that are adjacent in the input. */
CVK_INLINE void add_run(tile_state *tile, tile_shape shape, const cvk_strip *strip, int64_t at, const scalar *filter) {
    const int64_t end = at + strip->run_terms, width = tile_width(shape);
    for (; at <= end - CVK_UNROLLED_TERMS; at += CVK_UNROLLED_TERMS, filter += CVK_UNROLLED_TERMS * width) {
        CVK_OPAQUE(at); /* so that the rows share one index */
        fetch_ahead(tile, shape, strip, at);
        _Static_assert(CVK_UNROLLED_TERMS == 4, "as a loop, gcc moves the sums between registers");
        add_term(tile, shape, at, filter);
        add_term(tile, shape, at + 1, filter + width);
        add_term(tile, shape, at + 2, filter + 2 * width);
        add_term(tile, shape, at + 3, filter + 3 * width);
    }
    for (; at < end; at++, filter += width) {
        CVK_OPAQUE(at);
        add_term(tile, shape, at, filter);
    }
}

CVK_INLINE void start_sums(tile_state *tile, tile_shape shape, const cvk_strip *strip, int64_t pixel) {
    const scalar *carried = (const scalar *)strip->sums + pixel * tile_width(shape);
    CVK_OPAQUE(carried);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        CVK_UNROLL
        for (int64_t v = 0; v < shape.vectors; v++)
            tile->sums[row][v] =
                strip->first ? vec_zero() : vec_load(carried + row * tile_width(shape) + v * CVK_LANES);
    }
}

CVK_INLINE void aim_rows(tile_state *tile, tile_shape shape, const cvk_strip *strip, int64_t pixel) {
    const int64_t *offsets = strip->in_offsets + pixel;
    CVK_OPAQUE(offsets);
    const bool fetch = strip->cold_input && pixel + shape.rows < strip->pixels;
    tile->next_tile = fetch ? offsets[shape.rows] - offsets[0] : 0;
    tile->out_row = strip->out_offsets + pixel;
    tile->end_row = strip->last ? tile->out_row + shape.rows : tile->out_row;
    cvk_fetch_list *const list = strip->fetches;
    tile->line = list ? list->next : NULL;
    tile->last_line = list ? list->next + ((cvk_min(list->per_tile, list->end - list->next) + 1) & ~1) : NULL;
    tile->fetches_more = tile->next_tile || strip->last || tile->line != tile->last_line;
    CVK_OPAQUE(tile->fetches_more);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        tile->in[row] = (const scalar *)strip->in + offsets[row];
        CVK_OPAQUE(tile->in[row]);
    }
}

CVK_INLINE void store_row(const tile_state *tile, tile_shape shape, int row, scalar *to) {
    CVK_UNROLL
    for (int64_t v = 0; v < shape.vectors; v++) vec_store(to + v * CVK_LANES, tile->sums[row][v]);
}

CVK_INLINE void finish_tile(const tile_state *tile, tile_shape shape, const cvk_strip *strip, int64_t pixel) {
    /* Or the rows' addresses are worked out ahead of the products, and kept where the sums should be. */
    __asm__ volatile("" : "+r"(pixel), "+r"(strip));
    if (strip->last && is_stored_directly(strip, shape)) {
        scalar *const out = strip->out;
        const int64_t *const offsets = strip->out_offsets + pixel;
        CVK_UNROLL
        for (int row = 0; row < shape.rows; row++) store_row(tile, shape, row, out + offsets[row]);
        return;
    }
    /* The epilogue follows each tile at once, so all tiles can use the same few cache lines. */
    scalar *const sums = (scalar *)strip->sums + (strip->last && strip->finisher ? 0 : pixel * tile_width(shape));
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) store_row(tile, shape, row, sums + row * tile_width(shape));
}

/* Returns where the prefetching got to. */
CVK_INLINE const char *multiply_tile(const cvk_strip *strip, tile_shape shape, int64_t pixel, const char *ahead) {
    tile_state tile;
    tile.ahead = ahead;
    start_sums(&tile, shape, strip, pixel);
    aim_rows(&tile, shape, strip, pixel);
    for (const cvk_run_start *run = strip->runs; run < strip->runs + strip->run_count; run++)
        add_run(&tile, shape, strip, run->in, (const scalar *)strip->filter + run->filter);
    if (strip->fetches) strip->fetches->next = tile.line;
    finish_tile(&tile, shape, strip, pixel);
    return tile.ahead;
}

/* Makes the count of rows a constant. Clang would unroll a loop here too late to keep the sums in registers. */
CVK_INLINE const char *multiply_rows(const cvk_strip *strip, tile_shape shape, int rows, int64_t pixel,
                                     const char *ahead) {
    if (shape.rows > 1 && rows == 1) return multiply_tile(strip, (tile_shape){1, shape.vectors}, pixel, ahead);
    if (shape.rows > 2 && rows == 2) return multiply_tile(strip, (tile_shape){2, shape.vectors}, pixel, ahead);
    if (shape.rows > 3 && rows == 3) return multiply_tile(strip, (tile_shape){3, shape.vectors}, pixel, ahead);
    if (shape.rows > 4 && rows == 4) return multiply_tile(strip, (tile_shape){4, shape.vectors}, pixel, ahead);
    if (shape.rows > 5 && rows == 5) return multiply_tile(strip, (tile_shape){5, shape.vectors}, pixel, ahead);
    if (shape.rows > 6 && rows == 6) return multiply_tile(strip, (tile_shape){6, shape.vectors}, pixel, ahead);
    if (shape.rows > 7 && rows == 7) return multiply_tile(strip, (tile_shape){7, shape.vectors}, pixel, ahead);
    return multiply_tile(strip, shape, pixel, ahead);
}

CVK_SHARED void write_panel(const cvk_strip *strip, int64_t width) {
    const int32_t type = result_type(strip);
    const scalar *sums = strip->sums;
    for (int64_t pixel = 0; pixel < strip->pixels; pixel++, sums += width) {
        void *out = output_at(strip->out, type, strip->out_offsets[pixel]);
        for (int lane = 0; lane < strip->lanes; lane += CVK_LANES)
            store_result(output_at(out, type, lane), type, 1, vec_load(sums + lane), lanes_of(strip->lanes - lane));
    }
}

static void write_strip(const cvk_strip *strip, int64_t width) {
    if (!strip->finisher) {
        write_panel(strip, width);
        return;
    }
    channel_terms terms[CVK_MAX_TILE_WIDTH / CVK_LANES];
    load_strip_terms(strip, terms);
    finish_strip_rows(strip, terms, width, (cvk_range){0, strip->pixels});
}

/* A tile fetches its own output. */
CVK_SHARED void fetch_residual(const cvk_strip *strip, cvk_range pixels) {
    const cvk_finisher *finisher = strip->finisher;
    if (!cvk_uses(finisher, CVK_RESIDUAL) || finisher->args.residual == finisher->result) return;
    const void *residual = cvk_residual_of(finisher, strip->out);
    const int64_t bytes = strip->lanes * element_bytes(result_type(strip));
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++) {
        const char *row = element_at(residual, result_type(strip), strip->out_offsets[pixel]);
        for (int64_t at = 0; at < bytes; at += CVK_CACHE_LINE) __builtin_prefetch(row + at);
        __asm__ volatile(""); /* or gcc takes the function for one with no effect, and drops its calls */
    }
}

CVK_INLINE const char *multiply_strip(const cvk_strip *strip, tile_shape shape) {
    const char *ahead = strip->ahead;
    const bool finishes = strip->last && strip->finisher;
    channel_terms terms[MAX_VECTORS];
    if (finishes) load_strip_terms(strip, terms);
    int rows = shape.rows;
    for (int pixel = 0, tiles = (strip->pixels + rows - 1) / rows; tiles > 0; tiles--) {
        /* The tiles share the pixels evenly: one of few rows waits on the latency of its own sums. */
        while (tiles * (rows - 1) >= strip->pixels - pixel) rows--;
        if (finishes) fetch_residual(strip, (cvk_range){pixel, pixel + rows});
        ahead = multiply_rows(strip, shape, rows, pixel, ahead);
        if (finishes) finish_strip_rows(strip, terms, tile_width(shape), (cvk_range){pixel, pixel + rows});
        pixel += rows;
    }
    if (strip->last && !finishes && !is_stored_directly(strip, shape)) write_panel(strip, tile_width(shape));
    return ahead;
}

#endif
