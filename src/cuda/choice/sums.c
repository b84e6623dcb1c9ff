/* sums.cu: the bias gradient of a dy whose channels, or whose pixels, are adjacent. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/choice.h"

enum { THREADS = 256, BLOCKS_PER_SM = 4, WIDEST = 16, LOADS_AT_ONCE = 4, MOST_ROWS = 1 << 30 };

/* In vectors, as cvk_sums_arguments has it. */
typedef struct {
    bool channels_inner;
    int64_t lanes, columns, width, inner, outer;
    int64_t column_stride, inner_stride, outer_stride;
} matrix;

/* The axes of more than one pixel, innermost first. False if there are over two. */
static bool find_rows(const cvk_conv *conv, matrix *dy) {
    const int64_t extents[] = {conv->output[CVK_W], conv->output[CVK_H], conv->output[CVK_D], conv->n};
    const int64_t strides[] = {conv->out.axis[CVK_W], conv->out.axis[CVK_H], conv->out.axis[CVK_D], conv->out.outer};
    for (int i = 0; i < CVK_COUNT(extents); i++) {
        if (extents[i] == 1) continue;
        if (dy->outer > 1) return false;
        *(dy->inner > 1 ? &dy->outer : &dy->inner) = extents[i];
        *(dy->outer > 1 ? &dy->outer_stride : &dy->inner_stride) = strides[i];
    }
    return true;
}

static bool find_matrix(const cvk_conv *conv, matrix *dy) {
    const cvk_view *view = &conv->out;
    const int64_t bytes = cvk_type_bytes(view->place.type), channel = conv->k > 1 ? view->channel : view->group;
    *dy = (matrix){.columns = conv->groups * conv->k, .inner = 1, .outer = 1};
    if (cvk_sum_type(view->place.type) != CVK_F32 || !find_rows(conv, dy)) return false;
    if (conv->groups > 1 && view->group != conv->k * channel) return false;
    dy->channels_inner = dy->columns > 1 && channel == 1;
    if (!dy->channels_inner && dy->inner_stride != 1) return false;

    int64_t *along = dy->channels_inner ? &dy->columns : &dy->inner;
    int64_t *across = dy->channels_inner ? &dy->inner_stride : &dy->column_stride;
    dy->column_stride = dy->columns > 1 ? channel : 0;
    dy->lanes = cvk_min(view->place.alignment, 16) / bytes;
    while (dy->lanes > 1 && (*along | *across | dy->outer_stride) % dy->lanes) dy->lanes /= 2;
    dy->lanes = cvk_max(1, dy->lanes);
    *along /= dy->lanes;
    *across /= dy->lanes;
    dy->outer_stride /= dy->lanes;
    dy->width = dy->channels_inner
                    ? cvk_ceil_div(dy->columns, cvk_ceil_div(dy->columns, (int64_t)WIDEST * 16 / bytes / dy->lanes))
                    : 1;
    return dy->inner * dy->outer <= MOST_ROWS && dy->columns <= MOST_ROWS;
}

static void offer(const cvk_listing *listing, const cvk_conv *conv, const matrix *dy, int32_t splits) {
    const double turn_seconds = 0.8e-6, rows = (double)(dy->inner * dy->outer);
    const int64_t blocks = cvk_ceil_div(dy->columns, dy->width) * splits, slices = THREADS / dy->width;
    const double turns = ceil(rows / (double)(splits * slices * LOADS_AT_ONCE)) *
                         (double)cvk_ceil_div(blocks, (int64_t)listing->gpu->sms * BLOCKS_PER_SM);
    const double bytes = rows * (double)(dy->columns * dy->lanes * cvk_type_bytes(conv->out.place.type));
    cvk_kernel kernel = {.seconds = (splits > 1 ? 1.7 : 1) * CVK_MOVE_START_SECONDS +
                                    cvk_overlapped(turns * turn_seconds, bytes / listing->gpu->bytes_per_second),
                         .partials = splits};
    snprintf(kernel.name, sizeof kernel.name, splits > 1 ? "sums_parts%d" : "sums", splits);
    cvk_list_kernel(listing, &kernel, &splits, sizeof splits);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    matrix dy;
    if (!primitive->sums_only || !find_matrix(&primitive->conv, &dy)) return;
    const int64_t rows = dy.inner * dy.outer, rows_at_once = THREADS / dy.width * LOADS_AT_ONCE;
    const int64_t to_fill = (int64_t)listing->gpu->sms * BLOCKS_PER_SM / cvk_ceil_div(dy.columns, dy.width);
    const int64_t splits = cvk_even_splits(rows, cvk_min(to_fill, rows / rows_at_once));
    offer(listing, &primitive->conv, &dy, 1);
    if (splits > 1) offer(listing, &primitive->conv, &dy, (int32_t)splits);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const int32_t splits = *(const int32_t *)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    matrix dy;
    find_matrix(conv, &dy);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define_type(program, "FILTER_TYPE", conv->filter.place.type);
    cvk_define(program, "THREADS", THREADS);
    cvk_define(program, "LANES", dy.lanes);
    cvk_define(program, "CHANNELS_INNER", dy.channels_inner);
    cvk_define(program, "ACCUMULATES", step->primitive.accumulates);
    launch->arguments.sums = (cvk_sums_arguments){
        .columns = (int)dy.columns,
        .rows = (int)(dy.inner * dy.outer),
        .rows_per_split = (int)cvk_ceil_div(dy.inner * dy.outer, splits),
        .width = cvk_make_divisor(dy.width),
        .inner = cvk_make_divisor(dy.inner),
        .column_stride = dy.column_stride,
        .inner_stride = dy.inner_stride,
        .outer_stride = dy.outer_stride,
        .partial_stride = step->partial_stride,
    };
    launch->blocks[0] = cvk_blocks_for(dy.columns, dy.width);
    launch->blocks[1] = splits;
    launch->threads = THREADS;
    launch->shared_bytes = THREADS * dy.lanes * sizeof(float);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_sums_source = {"sums", 1 << CVK_STENCIL_CORRELATE, list, configure};
