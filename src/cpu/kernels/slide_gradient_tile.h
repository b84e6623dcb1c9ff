/* The gradient of a few taps of one row, for one vector of channels. It holds dy for a few pixels in registers, and
 * loads each column of the input once for all of them. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_SLIDE_GRADIENT_TILE_H
#define CVK_CPU_KERNELS_SLIDE_GRADIENT_TILE_H

#include "cpu/kernels/slide_panels.h"

enum { GRADIENT_PIXELS = 4 };

/* Neighbouring pixels add to different sums, as far as the registers go, which hides the latency. */
CVK_INLINE int sum_sets(slide_shape shape) {
    if (CVK_VECTOR_BYTES == 64) return shape.taps <= 3 ? 4 : 2;
    return shape.taps <= 2 ? 4 : shape.taps <= 5 ? 2 : 1;
}

typedef struct {
    vec sums[GRADIENT_PIXELS][CVK_SLIDE_TAPS];
    group_channel channel;
    const float *in, *out; /* of the next pixel, as is `column` */
    int64_t column, columns, in_column, out_pixel;
} gradient_state;

CVK_INLINE void add_pixels(gradient_state *tile, slide_shape shape, int pixels, bool checks) {
    vec factors[GRADIENT_PIXELS];
    CVK_UNROLL
    for (int pixel = 0; pixel < pixels; pixel++, tile->out += tile->out_pixel) {
        CVK_OPAQUE(tile->out);
        factors[pixel] = load_channel(tile->out, shape.source, &tile->channel);
    }
    const float *in = tile->in;
    CVK_UNROLL
    for (int column = 0; column < (pixels - 1) * shape.stride + shape.taps; column++, in += tile->in_column) {
        if (column % shape.stride >= shape.taps) continue;
        CVK_OPAQUE(in);
        if (checks && (uint64_t)(tile->column + column) >= (uint64_t)tile->columns) continue;
        const vec values = vec_load(in);
        CVK_UNROLL
        for (int pixel = 0; pixel < pixels; pixel++) {
            const int tap = column - pixel * shape.stride, set = pixel % sum_sets(shape);
            if (tap >= 0 && tap < shape.taps)
                tile->sums[set][tap] = vec_fma(values, factors[pixel], tile->sums[set][tap]);
        }
    }
    tile->in += tile->in_column * pixels * shape.stride;
    tile->column += (int64_t)pixels * shape.stride;
}

CVK_INLINE void add_gradient_row(gradient_state *tile, slide_shape shape, int64_t pixels) {
    const int64_t last_whole = tile->columns - ((GRADIENT_PIXELS - 1) * shape.stride + shape.taps);
    for (; pixels >= GRADIENT_PIXELS; pixels -= GRADIENT_PIXELS) {
        if (tile->column >= 0 && tile->column <= last_whole) {
            add_pixels(tile, shape, GRADIENT_PIXELS, false);
        } else {
            add_pixels(tile, shape, GRADIENT_PIXELS, true);
        }
    }
    if (pixels & 2) add_pixels(tile, shape, 2, true);
    if (pixels & 1) add_pixels(tile, shape, 1, true);
}

/* The lanes are the input's channels, and each term is one of dy's in their group. */
CVK_INLINE void add_gradient_chunk(const cvk_gradient_slide *slide, const cvk_gradient_chunk *chunk, panel_lanes lanes,
                                   slide_shape shape) {
    const int64_t width = shape.source == CVK_OWN_LANE ? 1 : slide->panels.width, at = lanes.at - lanes.shift;
    float *sums = slide->sums + lanes.at / CVK_LANES * slide->sums_panel + chunk->sums;
    gradient_state tile;
    tile.channel = first_channel((int32_t)width);
    tile.columns = chunk->columns;
    tile.in_column = slide->in_column;
    tile.out_pixel = slide->out_pixel;
    for (; tile.channel.term < width; tile.channel = next_channel(tile.channel), sums += CVK_LANES) {
        CVK_UNROLL
        for (int set = 0; set < sum_sets(shape); set++) {
            CVK_UNROLL
            for (int tap = 0; tap < shape.taps; tap++) tile.sums[set][tap] = vec_zero();
        }
        for (int64_t row = 0; row < chunk->rows; row++) {
            tile.in = slide->in + (at + chunk->in + row * slide->in_row + chunk->column * slide->in_column);
            tile.out = slide->out + (at + chunk->out + row * slide->out_row);
            tile.column = chunk->column;
            add_gradient_row(&tile, shape, slide->pixels);
        }
        CVK_UNROLL
        for (int tap = 0; tap < shape.taps; tap++) {
            float *total = sums + tap * width * CVK_LANES;
            CVK_UNROLL
            for (int set = 1; set < sum_sets(shape); set++) tile.sums[0][tap] += tile.sums[set][tap];
            vec_store(total, vec_load(total) + tile.sums[0][tap]);
        }
    }
}

CVK_INLINE void slide_gradient(const cvk_gradient_slide *slide, cvk_lane_source source, int stride) {
    const int most = source == CVK_OWN_LANE ? CVK_SLIDE_TAPS : CVK_MIXING_TAPS;
    for (int64_t at = 0; at < slide->panels.count; at += CVK_LANES) {
        const panel_lanes lanes = lanes_at(&slide->panels, at);
        for (const cvk_gradient_chunk *chunk = slide->chunks; chunk < slide->chunks_end; chunk++) {
            CVK_UNROLL
            for (int taps = 1; taps <= most; taps++)
                if (chunk->taps == taps) add_gradient_chunk(slide, chunk, lanes, (slide_shape){taps, stride, source});
        }
    }
}

#endif
