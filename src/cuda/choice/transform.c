/* The kernel of transform.cu. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/lines.h"

enum { LIMIT_LEVEL = 2 };

/* The side that holds points is not: every tile has all of them. */
static bool is_cut(const cvk_tiling *side, int32_t size) { return side->step || side->pad || side->extent < size; }

static bool from_is_cut(const cvk_tile_axis axes[2]) {
    return is_cut(&axes[0].from, cvk_map_columns(axes[0].map)) || is_cut(&axes[1].from, cvk_map_columns(axes[1].map));
}

static bool to_is_cut(const cvk_tile_axis axes[2]) {
    return is_cut(&axes[0].to, cvk_map_rows(axes[0].map)) || is_cut(&axes[1].to, cvk_map_rows(axes[1].map));
}

/* Threads follow the points, which are the larger side. */
static cvk_line_list lines_of(const cvk_transform *transform) {
    const cvk_tile_axis *axes = transform->axes;
    cvk_line_list list = {.follows_from = to_is_cut(axes)};
    cvk_add_move_axes(&list, &transform->lines, LIMIT_LEVEL);
    for (int i = 0; i < 2; i++)
        cvk_add_line_axis(
            &list, (cvk_line_axis){axes[i].tiles, axes[i].from.tile_stride, axes[i].to.tile_stride, {i == 0, i == 1}});
    return list;
}

/* The longest aligned store along a row of a tile. */
static int64_t store_run(const cvk_transform *transform) {
    const cvk_tile_axis *rows = &transform->axes[0], *columns = &transform->axes[1];
    const cvk_move *lines = &transform->lines;
    int64_t counts = cvk_map_rows(columns->map) | columns->to.step | columns->to.pad | columns->to.extent |
                     columns->to.tile_stride | rows->to.stride | rows->to.tile_stride;
    int64_t run = columns->to.stride == 1 ? cvk_max(1, lines->to.alignment / cvk_type_bytes(lines->to.type)) : 1;
    for (int i = 0; i < lines->rank; i++) counts |= lines->axes[i].extent > 1 ? lines->axes[i].to : 0;
    while (counts % run) run /= 2;
    return run;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_transform *transform = &primitive->transform;
    const cvk_tile_axis *axes = transform->axes;
    const cvk_line_list lines = lines_of(transform);
    const int64_t run = store_run(transform);
    /* What neighbouring tiles share is read from memory once. */
    cvk_line_traffic from = {1, cvk_type_bytes(transform->lines.from.type)},
                     to = {1, cvk_type_bytes(transform->lines.to.type)};
    for (int i = 0; i < 2; i++) {
        from.elements *=
            axes[i].tiles > 1 && axes[i].from.step ? (double)axes[i].from.step : cvk_map_columns(axes[i].map);
        to.elements *= cvk_map_rows(axes[i].map);
    }
    to.elements /= (double)run;
    to.bytes *= run;
    cvk_list_kernel(listing, &(cvk_kernel){"transform", .seconds = cvk_lines_seconds(listing->gpu, &lines, from, to)},
                    "", 0);
}

static void define_map(cvk_program *program, int axis, cvk_map map) {
    cvk_program_append(program, "#define ROWS_%d %d\n#define COLUMNS_%d %d\n#define MAP_%d {", axis, cvk_map_rows(map),
                       axis, cvk_map_columns(map), axis);
    for (int32_t row = 0; row < cvk_map_rows(map); row++)
        for (int32_t column = 0; column < cvk_map_columns(map); column++)
            cvk_append_double(program, cvk_map_at(map, row, column));
    cvk_program_append(program, "}\n");
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)chosen;
    const cvk_transform *transform = &step->primitive.transform;
    const cvk_line_list lines = lines_of(transform);
    cvk_transform_arguments *arguments = &launch->arguments.transform;
    cvk_define_type(program, "IN_TYPE", transform->lines.from.type);
    cvk_define_type(program, "OUT_TYPE", transform->lines.to.type);
    cvk_define(program, "FROM_IS_CUT", from_is_cut(transform->axes));
    cvk_define(program, "TO_IS_CUT", to_is_cut(transform->axes));
    cvk_define(program, "RUN", store_run(transform));
    arguments->limit = transform->lines.limit;
    for (int i = 0; i < 2; i++) {
        define_map(program, i, transform->axes[i].map);
        arguments->from[i] = cvk_tile_side_of(&transform->axes[i].from);
        arguments->to[i] = cvk_tile_side_of(&transform->axes[i].to);
    }
    cvk_launch_lines(&lines, &arguments->lines, program, launch);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_transform_source = {"transform", 1 << CVK_TRANSFORM, list, configure};
