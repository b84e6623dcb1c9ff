/* Copies between a part of an image and its staged form. Planes go a cache line of channels at a time, so that few are
 * open at once and each staged line is visited once. Stores that miss L1 would wait in turn, so each fetches a later
 * one's line. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STAGING_TILE_H
#define CVK_CPU_KERNELS_STAGING_TILE_H

#include "cpu/kernels/elements.h"
#include "cpu/kernels/staging.h"

enum { LINE_CHANNELS = CVK_CACHE_LINE / sizeof(scalar), PLANE_BYTES_AHEAD = 2 * CVK_CACHE_LINE };

/* Up to a vector's length of as many planes, and the same elements staged. */
typedef struct {
    void *planes;
    scalar *pixels;
    int64_t plane_step, pitch;
    int channels, length;
} square_place;

typedef struct {
    bool reads;
    int32_t type;
    int step; /* between the columns that are wanted */
} move_form;

/* Lanes past the last channel repeat it. */
CVK_INLINE void read_square(square_place at, move_form form) {
    vec square[CVK_LANES];
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) {
        square[j] = is_sum_type(form.type) && at.length < CVK_LANES ? vec_load_range(at.planes, 0, at.length)
                                                                    : load_lanes(at.planes, form.type, 1, 0, at.length);
        if (j + 1 < at.channels) at.planes = output_at(at.planes, form.type, at.plane_step);
        CVK_OPAQUE(at.planes); /* or every plane gets a register */
    }
    vec_transpose(square);
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) {
        if (j % form.step || j >= at.length) continue;
        vec_store(at.pixels, square[j]);
        __builtin_prefetch(at.pixels + CVK_LANES / form.step * at.pitch, 1);
        at.pixels += at.pitch;
        CVK_OPAQUE(at.pixels);
    }
}

CVK_INLINE void write_square(square_place at, move_form form) {
    vec square[CVK_LANES];
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) {
        square[j] = vec_load(at.pixels);
        if (j + 1 < at.length) at.pixels += at.pitch;
        CVK_OPAQUE(at.pixels);
    }
    vec_transpose(square);
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) {
        if (j >= at.channels) continue;
        store_lanes(at.planes, form.type, 1, square[j], at.length);
        __builtin_prefetch((char *)at.planes + PLANE_BYTES_AHEAD, 1);
        at.planes = output_at(at.planes, form.type, at.plane_step);
        CVK_OPAQUE(at.planes);
    }
}

CVK_INLINE void move_square(square_place at, move_form form) {
    if (form.reads) {
        read_square(at, form);
    } else {
        write_square(at, form);
    }
}

CVK_SHARED void move_any_square(square_place at, move_form form) { move_square(at, form); }

CVK_INLINE void move_some_square(square_place at, move_form form) {
    if (at.channels == CVK_LANES && at.length == CVK_LANES) {
        at.channels = at.length = CVK_LANES;
        move_square(at, form);
    } else if (is_sum_type(form.type)) {
        move_square(at, form);
    } else {
        move_any_square(at, form);
    }
}

CVK_INLINE void move_planes(const cvk_image_part *given, cvk_staged_part staged, move_form form) {
    const cvk_image_part part = *given;
    const int64_t span = (part.columns - 1) * form.step + 1;
    for (int64_t first = 0; first < part.channels; first += LINE_CHANNELS) {
        const int64_t end = cvk_min(first + LINE_CHANNELS, part.channels);
        for (int64_t row = 0; row < part.rows; row++) {
            for (int64_t next = 0; next < span; next += CVK_LANES) {
                /* A last square that overlaps the one before needs no masks. */
                const int64_t i = form.step == 1 ? cvk_max(cvk_min(next, span - CVK_LANES), 0) : next;
                scalar *pixels = (scalar *)staged.sums + (row * part.columns + i / form.step) * staged.pitch;
                for (int64_t c = first; c < end; c += CVK_LANES) {
                    void *planes = output_at(part.first, form.type, c * part.channel_step + row * part.row_step + i);
                    move_some_square((square_place){planes, pixels + c, part.channel_step, staged.pitch,
                                                    lanes_of(end - c), lanes_of(span - i)},
                                     form);
                }
            }
        }
    }
}

CVK_INLINE void move_pixels(const cvk_image_part *given, cvk_staged_part staged, move_form form) {
    cvk_image_part part = *given;
    /* Pixels with no gaps on either side, as a stem's, make one long one. */
    if (part.channel_step == 1 && part.column_step == part.channels && staged.pitch == part.channels) {
        staged.pitch = part.channels *= part.columns;
        part.columns = 1;
    }
    const int64_t whole = part.channel_step == 1 ? part.channels / CVK_LANES * CVK_LANES : 0;
    scalar *sums = staged.sums;
    for (int64_t row = 0; row < part.rows; row++) {
        for (int64_t column = 0; column < part.columns; column++, sums += staged.pitch) {
            void *pixel = output_at(part.first, form.type, row * part.row_step + column * part.column_step);
            for (int64_t c = 0; c < whole; c += CVK_LANES) {
                if (form.reads) {
                    vec_store(sums + c, load_whole(element_at(pixel, form.type, c), form.type));
                } else {
                    store_whole(output_at(pixel, form.type, c), form.type, vec_load(sums + c));
                }
            }
            for (int64_t c = whole; c < part.channels; c += CVK_LANES) {
                void *rest = output_at(pixel, form.type, c * part.channel_step);
                const int count = lanes_of(part.channels - c);
                if (form.reads) {
                    vec_store(sums + c, load_lanes(rest, form.type, part.channel_step, 0, count));
                } else {
                    store_lanes(rest, form.type, part.channel_step, vec_load(sums + c), count);
                }
            }
        }
    }
}

CVK_INLINE void move_typed_part(const cvk_image_part *part, cvk_staged_part staged, bool reads, int32_t type) {
    if (!cvk_is_transposed(part, reads)) {
        move_pixels(part, staged, (move_form){reads, type, 1});
    } else if (reads && part->column_step == 2) {
        move_planes(part, staged, (move_form){reads, type, 2});
    } else {
        move_planes(part, staged, (move_form){reads, type, 1});
    }
}

CVK_INLINE void move_part(const cvk_image_part *part, cvk_staged_part staged, bool reads) {
    if (is_sum_type(part->type)) {
        move_typed_part(part, staged, reads, SUM_TYPE);
    } else if (part->type == FIRST_NARROW_TYPE) {
        move_typed_part(part, staged, reads, FIRST_NARROW_TYPE);
    } else {
        move_typed_part(part, staged, reads, SECOND_NARROW_TYPE);
    }
}

#endif
