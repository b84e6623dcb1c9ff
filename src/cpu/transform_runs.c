/* `transform` between an image and points whose channels are adjacent, by the fused Winograd kernel's transforms. */
#include <stdio.h>

#include "cpu/methods.h"

/* The walk's marks. */
enum { CHANNEL = CVK_MARK, DOWN, ACROSS };

static bool find_role(cvk_map map, cvk_tile_role *role) {
    const bool is_output = map.matrix == CVK_F2_OUTPUT || map.matrix == CVK_F4_OUTPUT;
    *role = !is_output ? CVK_INPUT_TILES : map.transposed ? CVK_GRADIENT_TILES : CVK_OUTPUT_TILES;
    return is_output || (!map.transposed && (map.matrix == CVK_F2_INPUT || map.matrix == CVK_F4_INPUT));
}

/* Describes one of the two axes. Returns false unless its tiles cover the image as a convolution's do. */
static bool describe_axis(const cvk_tile_axis *axis, int index, cvk_tiled_image *image) {
    const bool writes = image->role == CVK_OUTPUT_TILES;
    const cvk_tiling *pixels = writes ? &axis->to : &axis->from, *points = writes ? &axis->from : &axis->to;
    image->view.axis[CVK_H + index] = pixels->stride;
    image->extent[index] = pixels->extent;
    image->pad[index] = pixels->pad;
    if (writes && (pixels->pad || (axis->tiles - 1) * pixels->step >= pixels->extent)) return false;
    return pixels->step == image->outputs && pixels->tile_stride == pixels->step * pixels->stride && !points->step &&
           !points->pad && points->extent >= image->outputs + CVK_WINOGRAD_TAPS - 1;
}

static const cvk_tiling *points_of(const cvk_transform *transform, const cvk_tiled_image *image, int axis) {
    return image->role == CVK_OUTPUT_TILES ? &transform->axes[axis].from : &transform->axes[axis].to;
}

static bool describe_tiles(const cvk_transform *transform, cvk_tiled_image *image) {
    const cvk_map map = transform->axes[0].map, other = transform->axes[1].map;
    if (map.matrix != other.matrix || map.transposed != other.transposed || !find_role(map, &image->role)) return false;
    const int64_t side = cvk_matrices[map.matrix].columns;
    image->outputs = side - (CVK_WINOGRAD_TAPS - 1);
    const cvk_tiling *across = points_of(transform, image, 1);
    image->points = (cvk_point_buffer){across->tile_stride, across->stride};
    return describe_axis(&transform->axes[0], 0, image) && describe_axis(&transform->axes[1], 1, image) &&
           points_of(transform, image, 0)->stride == side * across->stride;
}

/* The walk's CVK_FROM is in the image and its CVK_TO in the points, whichever is written. Rows of tiles run fastest,
 * since they share input. */
static bool describe_lines(const cvk_cpu_kernels *kernels, const cvk_transform *transform, cvk_run_transform *job) {
    cvk_tiled_image *image = &job->image;
    const cvk_move *move = &transform->lines;
    const bool writes = image->role == CVK_OUTPUT_TILES;
    const int32_t point_type = (writes ? move->from : move->to).type;
    image->view.place = writes ? move->to : move->from;
    for (const cvk_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++) {
        const int64_t pixel_step = writes ? axis->to : axis->from, point_step = writes ? axis->from : axis->to;
        if (axis->weight) return false;
        if (point_step != 1 || image->channels) {
            cvk_add_loop(&job->walk, (cvk_loop){axis->extent, {pixel_step, point_step}, .order = 3});
            continue;
        }
        image->channels = axis->extent;
        image->view.channel = pixel_step;
    }
    if (!image->channels || image->channels % kernels->lanes || point_type != cvk_sum_type(point_type)) return false;
    job->bundle = CVK_BUNDLE_BYTES / kernels->sum_bytes;
    const int64_t down_step = points_of(transform, image, 0)->tile_stride, run = CVK_LONGEST_TILE_RUN;
    const cvk_loop loops[] = {
        {cvk_ceil_div(image->channels, job->bundle), {[CVK_TO] = job->bundle, [CHANNEL] = job->bundle}, 2},
        {transform->axes[0].tiles, {[CVK_TO] = down_step, [DOWN] = 1}, 1},
        {cvk_ceil_div(transform->axes[1].tiles, run), {[CVK_TO] = run * image->points.tile_step, [ACROSS] = run}, 0}};
    for (int i = 0; i < CVK_COUNT(loops); i++) cvk_add_loop(&job->walk, loops[i]);
    return true;
}

static bool plan_runs(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                      cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_transform *transform = &primitive->transform;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, transform->lines.from.type);
    cvk_run_transform *job = &plan->run_transform;
    *job = (cvk_run_transform){0};
    const cvk_tiled_image *image = &job->image;
    if (!describe_tiles(transform, &job->image) || !describe_lines(kernels, transform, job)) return false;

    const int64_t side = image->outputs + CVK_WINOGRAD_TAPS - 1, items = cvk_walk_length(&job->walk);
    const double pixel_bytes = (double)(image->outputs * image->outputs * cvk_type_bytes(image->view.place.type));
    const double point_bytes = (double)(side * side * kernels->sum_bytes);
    /* A cache line is read before it is written. */
    const double bytes = pixel_bytes + point_bytes + (image->role == CVK_OUTPUT_TILES ? pixel_bytes : point_bytes);
    const double tiles =
        (double)cvk_move_elements(&transform->lines) * (double)(transform->axes[0].tiles * transform->axes[1].tiles);
    const double total = tiles * cvk_cpu_cycles(cvk_tile_transform_cycles(cpu, image) / (double)image->channels, bytes);
    plan->threads = cvk_cpu_threads_for(cpu, total);
    snprintf(kernel->name, sizeof kernel->name, "%s_transform_runs", kernels->name);
    kernel->seconds = cvk_cpu_seconds(plan->threads, items, total / (double)items) +
                      cvk_cpu_handover_seconds(cpu, plan->threads, tiles * point_bytes);
    return true;
}

static void run_items(const void *shared, cvk_range items) {
    const cvk_cpu_job *call = shared;
    const cvk_run_transform *job = &call->plan->run_transform;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(call->cpu, job->image.view.place.type);
    const bool writes = job->image.role == CVK_OUTPUT_TILES;
    char *points = writes ? (char *)call->operands->a : call->operands->result;
    cvk_cursor cursor = cvk_cursor_at(&job->walk, items.begin);
    for (int64_t item = items.begin; item < items.end; item++, cvk_step_cursor(&cursor, &job->walk)) {
        const int64_t *at = cursor.at;
        const cvk_run_place run = {
            .tensor = writes ? call->operands->result : call->operands->a,
            .offset = at[CVK_FROM],
            .down = at[DOWN],
            .across = at[ACROSS],
            .count = cvk_min(call->primitive->transform.axes[1].tiles - at[ACROSS], CVK_LONGEST_TILE_RUN),
            .channels = {at[CHANNEL], cvk_min(at[CHANNEL] + job->bundle, job->image.channels)}};
        cvk_transform_run(kernels, &job->image, &run, points + at[CVK_TO] * kernels->sum_bytes, NULL, 0);
    }
}

static void run_runs(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                     const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, cvk_walk_length(&plan->run_transform.walk), run_items,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_transform_runs = {CVK_TRANSFORM, 1, plan_runs, run_runs};
