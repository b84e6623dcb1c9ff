/* A tile of pixels along W by one vector of channels. It holds a chunk's weights in registers, and loads each column of
 * the input once for all the pixels that see it. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_SLIDE_TILE_H
#define CVK_CPU_KERNELS_SLIDE_TILE_H

#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/slide_panels.h"

/* Half of the registers. */
enum { SLIDE_PIXELS = CVK_VECTOR_BYTES == 64 ? 16 : 8 };

/* Such an epilogue is applied to the registers. */
CVK_INLINE bool is_brief(const cvk_finisher *finisher) {
    return finisher->epilogue.activation <= CVK_CLAMP && !cvk_uses(finisher, CVK_RESIDUAL);
}

static void load_terms(const cvk_finisher *finisher, const cvk_panels *panels, void *to) {
    channel_terms *terms = to;
    for (int64_t at = 0; at < panels->count; at += CVK_LANES) {
        const panel_lanes lanes = lanes_at(panels, at);
        const int shift = is_brief(finisher) ? lanes.shift : 0;
        *terms++ = load_channel_terms(finisher, (lane_channels){panels->first + at - shift, 1, lanes.count + shift});
    }
}

/* Where a chunk reads, for one panel of one row. */
typedef struct {
    const float *in, *filter;
    int64_t column, tap;
    uint64_t columns;
} chunk_source;

CVK_INLINE void add_columns(vec sums[SLIDE_PIXELS], chunk_source source, slide_shape shape,
                            const group_channel *channel) {
    vec weights[CVK_SLIDE_TAPS];
    CVK_UNROLL
    for (int tap = 0; tap < shape.taps; tap++, source.filter += source.tap) {
        CVK_OPAQUE(source.filter);
        weights[tap] = vec_load(source.filter);
    }
    UNROLL_COLUMNS
    for (int column = 0; column < (SLIDE_PIXELS - 1) * shape.stride + shape.taps;
         column++, source.in += source.column) {
        if (column % shape.stride >= shape.taps) continue;
        /* Or the compiler works out every address and test ahead, and keeps them on the stack. */
        CVK_OPAQUE(source.in);
        CVK_OPAQUE(source.columns);
        if (__builtin_expect(!(source.columns >> column & 1), 0)) continue;
        const vec values = load_channel(source.in, shape.source, channel);
        CVK_UNROLL
        for (int tap = shape.taps - 1; tap >= 0; tap--) {
            const int pixel = (column - tap) / shape.stride;
            if (column >= tap && (column - tap) % shape.stride == 0 && pixel < SLIDE_PIXELS)
                sums[pixel] = vec_fma(values, weights[tap], sums[pixel]);
        }
    }
}

CVK_INLINE void add_chunk(vec sums[SLIDE_PIXELS], chunk_source source, slide_shape shape, int32_t width) {
    group_channel channel = first_channel(width);
    for (; channel.term < (shape.source == CVK_OWN_LANE ? 1 : width);
         channel = next_channel(channel), source.filter += CVK_LANES)
        add_columns(sums, source, shape, &channel);
}

/* Makes the count of taps a constant. */
CVK_INLINE void add_any_chunk(vec sums[SLIDE_PIXELS], chunk_source source, slide_shape shape, int32_t width) {
    const int taps = shape.taps, stride = shape.stride;
    if (taps == 3) {
        add_chunk(sums, source, (slide_shape){3, stride, shape.source}, width);
    } else if (taps == 1) {
        add_chunk(sums, source, (slide_shape){1, stride, shape.source}, width);
    } else if (taps == 2 || shape.source != CVK_OWN_LANE) {
        add_chunk(sums, source, (slide_shape){2, stride, shape.source}, width);
    } else if (taps == 7) {
        add_chunk(sums, source, (slide_shape){7, stride, CVK_OWN_LANE}, 1);
    } else if (taps == 5) {
        add_chunk(sums, source, (slide_shape){5, stride, CVK_OWN_LANE}, 1);
    } else if (taps == 4) {
        add_chunk(sums, source, (slide_shape){4, stride, CVK_OWN_LANE}, 1);
    } else {
        add_chunk(sums, source, (slide_shape){6, stride, CVK_OWN_LANE}, 1);
    }
}

CVK_INLINE void store_pixels(void *out, int32_t type, int64_t step, const scalar *sums, int pixels, int lanes) {
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        store_lanes(output_at(out, type, pixel * step), type, 1, vec_load(sums + pixel * CVK_LANES), lanes);
}

/* All that a tile does not write from its registers. */
CVK_SHARED void write_pixels(const cvk_slide *slide, void *out, const scalar *sums, panel_lanes lanes) {
    sums += lanes.shift;
    if (slide->finisher && !is_brief(slide->finisher)) {
        int64_t offsets[SLIDE_PIXELS];
        for (int pixel = 0; pixel < slide->pixels; pixel++) offsets[pixel] = pixel * slide->out_pixel;
        finish_rows(slide->finisher, &(sum_rows){.sums = sums,
                                                 .sum_step = CVK_LANES,
                                                 .rows = slide->pixels,
                                                 .lanes = lanes.count,
                                                 .terms = (const channel_terms *)slide->terms + lanes.at / CVK_LANES,
                                                 .out = out,
                                                 .offsets = offsets,
                                                 .out_lane = 1});
    } else if (is_sum_type(slide->out_type)) {
        store_pixels(out, SUM_TYPE, slide->out_pixel, sums, slide->pixels, lanes.count);
    } else if (lanes.count < CVK_LANES) {
        store_pixels(out, slide->out_type, slide->out_pixel, sums, slide->pixels, lanes.count);
    } else if (slide->out_type == CVK_F16) {
        store_pixels(out, CVK_F16, slide->out_pixel, sums, slide->pixels, CVK_LANES);
    } else {
        store_pixels(out, CVK_BF16, slide->out_pixel, sums, slide->pixels, CVK_LANES);
    }
}

/* What is the same for all of a slide's tiles. */
typedef struct {
    bool clamps, stores; /* both from the registers */
    run_terms run;
} tile_ending;

CVK_INLINE void end_tile(const cvk_slide *slide, const tile_ending *ending, vec sums[SLIDE_PIXELS], int64_t row,
                         panel_lanes lanes) {
    if (ending->clamps) {
        const channel_terms *terms = (const channel_terms *)slide->terms + (uint64_t)lanes.at / CVK_LANES;
        CVK_UNROLL
        for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++)
            sums[pixel] = reals_clamp(scale_sum(sums[pixel], terms), ending->run.low, ending->run.high) *
                          ending->run.output_scale;
    }
    const int64_t offset = row * slide->out_row + lanes.at, step = slide->out_pixel;
    if (ending->stores && lanes.count == CVK_LANES) {
        float *out = (float *)slide->out + offset;
        const int pixels = slide->pixels;
        CVK_UNROLL
        for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++, out += step) {
            CVK_OPAQUE(out);
            if (pixel >= pixels) break;
            vec_store(out, sums[pixel]);
        }
        return;
    }
    vec results[SLIDE_PIXELS + 1]; /* a shifted panel reads into the last */
    CVK_UNROLL
    for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++) results[pixel] = sums[pixel];
    results[SLIDE_PIXELS] = vec_zero();
    write_pixels(slide, output_at(slide->out, slide->out_type, offset), (const scalar *)results, lanes);
}

CVK_INLINE void fetch_ahead(const cvk_slide_ahead *ahead, int64_t row, int64_t at, int count) {
    const int64_t step = ahead->step;
    for (int64_t i = 0; i < ahead->rows; i++) {
        const char *line = ahead->first + (row * ahead->row + at * ahead->channel + i * ahead->next_row);
        UNROLL_COLUMNS
        for (int j = 0; j < count; j++, line += step) {
            CVK_OPAQUE(line);
            __builtin_prefetch(line);
        }
    }
}

CVK_INLINE void slide_tile(const cvk_slide *slide, const tile_ending *ending, int64_t row, panel_lanes lanes,
                           slide_shape shape) {
    const float *in = slide->in + (row * slide->in_row + lanes.at - lanes.shift);
    const float *filter = slide->filter + (uint64_t)lanes.at / CVK_LANES * slide->filter_panel;
    const int32_t width = slide->panels.width;
    if (lanes.at * sizeof(float) % CVK_CACHE_LINE == 0) {
        fetch_ahead(&slide->in_ahead, row, lanes.at, SLIDE_PIXELS * shape.stride);
        fetch_ahead(&slide->out_ahead, row, lanes.at, SLIDE_PIXELS);
    }
    vec sums[SLIDE_PIXELS];
    CVK_UNROLL
    for (int pixel = 0; pixel < SLIDE_PIXELS; pixel++) sums[pixel] = vec_zero();
    for (int64_t slice = 0; slice < slide->slices; slice++) {
        const cvk_slide_chunk *chunk = slide->chunks + slice * slide->slice_step, *end = chunk + slide->slice_chunks;
        for (; chunk < end; chunk++) {
            const chunk_source source = {in + chunk->in, filter + chunk->filter, slide->in_column, slide->filter_tap,
                                         chunk->columns};
            add_any_chunk(sums, source, (slide_shape){chunk->taps, shape.stride, shape.source}, width);
        }
    }
    end_tile(slide, ending, sums, row, lanes);
}

CVK_INLINE void slide_tiles(const cvk_slide *slide, cvk_lane_source source, int stride) {
    const slide_shape shape = {.stride = stride, .source = source};
    tile_ending ending = {.clamps = slide->finisher && is_brief(slide->finisher)};
    ending.stores = is_sum_type(slide->out_type) && (ending.clamps || !slide->finisher);
    if (ending.clamps) ending.run = load_run_terms(slide->finisher);
    const int64_t count = slide->panels.count, together = slide->cached_panels * CVK_LANES;
    for (int64_t first = 0; first < count; first += together)
        for (int64_t row = 0; row < slide->rows; row++)
            for (int64_t at = first; at < cvk_min(first + together, count); at += CVK_LANES)
                slide_tile(slide, &ending, row, lanes_at(&slide->panels, at), shape);
}

#endif
