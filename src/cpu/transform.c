/* `transform`: threads share the tiles and the bundles of lines. */
#include <stdio.h>

#include "core/parallel.h"
#include "core/types.h"
#include "cpu/methods.h"

static cvk_line_work tile_work(cvk_map first, cvk_map second) {
    const double reads = cvk_map_columns(first) * cvk_map_columns(second);
    const double between = cvk_map_columns(first) * cvk_map_rows(second);
    const double writes = cvk_map_rows(first) * cvk_map_rows(second);
    return (cvk_line_work){reads, writes, reads / 2 + 1.5 * between + writes};
}

static bool plan_transform(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                           cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_tile_axis *axes = primitive->transform.axes;
    cvk_own_loop tiles[CVK_OWN_LOOPS];
    for (int i = 0; i < CVK_OWN_LOOPS; i++)
        tiles[i] = (cvk_own_loop){axes[i].tiles, axes[i].from.tile_stride, axes[i].to.tile_stride};
    plan->lines = cvk_plan_lines(cpu, &primitive->transform.lines, tiles, tile_work(axes[0].map, axes[1].map));
    snprintf(kernel->name, sizeof kernel->name, "%s_transform", cpu->set.f32->name);
    kernel->seconds = plan->lines.seconds;
    return true;
}

static void run_tiles(const void *shared, cvk_range items) {
    const cvk_cpu_job *job = shared;
    const cvk_lines *lines = &job->plan->lines;
    const cvk_move *move = &job->primitive->transform.lines;
    const cvk_tile_axis *axes = job->primitive->transform.axes;
    cvk_cursor cursor = cvk_cursor_at(&lines->walk, items.begin);
    for (int64_t item = items.begin; item < items.end; item++, cvk_step_cursor(&cursor, &lines->walk)) {
        cvk_tile_map tile = {.bundle = cvk_bundle_at(lines, move, job->operands, &cursor)};
        for (int i = 0; i < 2; i++) {
            const int64_t index = cursor.at[CVK_OWN + i];
            tile.maps[i] = axes[i].map;
            tile.from[i] = cvk_find_tile(&axes[i].from, index, cvk_map_columns(axes[i].map), &tile.bundle.source);
            tile.to[i] = cvk_find_tile(&axes[i].to, index, cvk_map_rows(axes[i].map), &tile.bundle.target);
        }
        cvk_cpu_kernels_for(job->cpu, move->from.type)->map_tile(&tile);
    }
}

static void run_transform(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                          const cvk_operands *operands) {
    cvk_parallel_for(plan->lines.threads, cvk_walk_length(&plan->lines.walk), run_tiles,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_transform = {CVK_TRANSFORM, 1, plan_transform, run_transform};
