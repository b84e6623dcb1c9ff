#include "cpu/pixels.h"

#include <stdbool.h>
#include <string.h>

#include "core/parallel.h"

/* Neighbours in one output row, of one class. */
typedef struct {
    int64_t in, out;
    int32_t class_index, count;
} segment;

typedef struct {
    int64_t n, at[CVK_AXES];
} position;

static position locate(const cvk_conv *conv, int64_t pixel) {
    position where;
    for (int axis = CVK_W; axis >= 0; axis--) where.at[axis] = cvk_take_digit(&pixel, conv->output[axis]);
    where.n = pixel;
    return where;
}

static void advance(const cvk_conv *conv, position *where, int64_t count) {
    where->at[CVK_W] += count;
    for (int axis = CVK_W; axis >= 0 && where->at[axis] == conv->output[axis]; axis--) {
        where->at[axis] = 0;
        ++*(axis > 0 ? &where->at[axis - 1] : &where->n);
    }
}

static int32_t find_class(cvk_pixel_block *block, const cvk_pixel_class *wanted) {
    for (int32_t i = block->class_count - 1; i >= 0; i--)
        if (memcmp(block->classes[i].taps, wanted->taps, sizeof wanted->taps) == 0) return i;
    block->classes[block->class_count] = *wanted;
    return block->class_count++;
}

/* The segment of one pixel. */
static segment classify(const cvk_conv *conv, const position *where, cvk_pixel_block *block) {
    segment pixel = {.in = where->n * conv->in.outer, .out = where->n * conv->out.outer};
    cvk_pixel_class found = {0};
    bool empty = false;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t start = where->at[axis] * conv->stride[axis] - conv->pad[axis];
        const cvk_range taps = cvk_inside(start, conv->dilation[axis], conv->taps[axis], conv->input[axis]);
        found.taps[axis] = taps;
        empty |= taps.begin == taps.end;
        if (!empty) pixel.in += (start + taps.begin * conv->dilation[axis]) * conv->in.axis[axis];
        pixel.out += where->at[axis] * conv->out.axis[axis];
    }
    if (empty) found = (cvk_pixel_class){0};
    pixel.class_index = find_class(block, &found);
    return pixel;
}

static void list_segment(const cvk_conv *conv, const segment *row, int64_t first, cvk_pixel_block *block) {
    const int64_t in_step = cvk_input_step(conv, CVK_W, conv->stride[CVK_W]), out_step = conv->out.axis[CVK_W];
    for (int64_t i = 0; i < row->count; i++) {
        block->in[first + i] = row->in + i * in_step;
        block->out[first + i] = row->out + i * out_step;
    }
}

/* With no padding there is one class, and rows as short as those of transformed tiles need not be classified. */
static void list_whole_windows(const cvk_conv *conv, position where, cvk_pixel_block *block) {
    block->class_count = 1;
    block->classes[0] = (cvk_pixel_class){.count = block->pixels};
    for (int axis = 0; axis < CVK_AXES; axis++) block->classes[0].taps[axis].end = conv->taps[axis];
    for (int64_t first = 0; first < block->pixels;) {
        segment row = {.in = where.n * conv->in.outer, .out = where.n * conv->out.outer};
        for (int axis = 0; axis < CVK_AXES; axis++) {
            row.in += (where.at[axis] * conv->stride[axis] - conv->pad[axis]) * conv->in.axis[axis];
            row.out += where.at[axis] * conv->out.axis[axis];
        }
        row.count = (int32_t)cvk_min(conv->output[CVK_W] - where.at[CVK_W], block->pixels - first);
        list_segment(conv, &row, first, block);
        advance(conv, &where, row.count);
        first += row.count;
    }
}

static void sort_by_class(const cvk_conv *conv, position where, cvk_pixel_block *block) {
    const cvk_range whole = cvk_whole_windows(conv, CVK_W);
    segment segments[CVK_MAX_BLOCK_PIXELS], *end = segments;
    block->class_count = 0;
    for (int64_t left = block->pixels; left > 0; end++) {
        const int64_t w = where.at[CVK_W];
        *end = classify(conv, &where, block);
        end->count = w >= whole.begin && w < whole.end ? (int32_t)cvk_min(whole.end - w, left) : 1;
        block->classes[end->class_index].count += end->count;
        advance(conv, &where, end->count);
        left -= end->count;
    }

    for (int32_t i = 0, first = 0; i < block->class_count; i++) {
        block->classes[i].first = first;
        first += block->classes[i].count;
        block->classes[i].count = 0;
    }
    for (const segment *next = segments; next < end; next++) {
        cvk_pixel_class *home = &block->classes[next->class_index];
        list_segment(conv, next, home->first + home->count, block);
        home->count += next->count;
    }
}

void cvk_sort_pixels(const cvk_conv *conv, cvk_range pixels, cvk_pixel_block *block) {
    bool whole = true;
    for (int axis = 0; axis < CVK_AXES; axis++) whole &= conv->taps[axis] > 0 && !cvk_axis_is_padded(conv, axis);
    block->pixels = (int32_t)(pixels.end - pixels.begin);
    (whole ? list_whole_windows : sort_by_class)(conv, locate(conv, pixels.begin), block);
}
