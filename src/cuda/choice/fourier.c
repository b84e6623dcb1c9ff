/* The kernels of fourier.cu. */
#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/lines.h"

/* Threads follow the points. A thread finds its samples from its tile's first. */
static cvk_line_list lines_of(const cvk_fourier *pass) {
    cvk_line_list list = {.follows_from = pass->adjoint};
    const int64_t tile[] = {pass->samples.tile_stride, pass->points.tile}, m[] = {0, pass->points.m};
    cvk_add_move_axes(&list, &pass->lines, 0);
    cvk_add_line_axis(&list, (cvk_line_axis){pass->tiles, tile[pass->adjoint], tile[!pass->adjoint], {1, 0}});
    cvk_add_line_axis(&list, (cvk_line_axis){pass->inner, m[pass->adjoint], m[!pass->adjoint], {0, 1}});
    return list;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_fourier *pass = &primitive->fourier;
    const cvk_line_list lines = lines_of(pass);
    const double in_a_tile = (double)cvk_min(pass->length, pass->samples.extent) * (pass->real ? 1 : 2);
    const cvk_line_traffic samples = {in_a_tile / (double)pass->inner,
                                      cvk_type_bytes((pass->adjoint ? pass->lines.to : pass->lines.from).type)};
    const cvk_line_traffic points = {pass->radix * (2.0 + pass->negated_copy),
                                     cvk_type_bytes(cvk_sum_type(pass->lines.from.type))};
    const double seconds =
        cvk_lines_seconds(listing->gpu, &lines, pass->adjoint ? points : samples, pass->adjoint ? samples : points);
    cvk_list_kernel(listing, &(cvk_kernel){"fourier", .seconds = seconds}, "", 0);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)chosen;
    const cvk_fourier *pass = &step->primitive.fourier;
    cvk_define_type(program, "IN_TYPE", pass->lines.from.type);
    cvk_define_type(program, "OUT_TYPE", pass->lines.to.type);
    cvk_define(program, "RADIX", pass->radix);
    cvk_define(program, "REAL", pass->real);
    cvk_define(program, "ADJOINT", pass->adjoint);
    cvk_define(program, "NEGATED_COPY", pass->negated_copy);
    cvk_define(program, "TWIDDLED", pass->inner > 1);
    cvk_define(program, "SPACED", pass->spacing > 1);
    cvk_program_append(program, "#define QUARTER_WAVE {");
    for (int i = pass->radix; i >= 0; i--) cvk_append_double(program, (double)sinl(acosl(0) * i / pass->radix));
    cvk_program_append(program, "}\n");

    const cvk_line_list lines = lines_of(pass);
    launch->arguments.fourier = (cvk_fourier_arguments){
        .inner = (int)pass->inner,
        .length = (int)cvk_ceil_div(pass->length, pass->spacing),
        .spacing = cvk_make_divisor(pass->spacing),
        .scale = pass->scale,
        .samples = cvk_tile_side_of(&pass->samples),
        .sample_part = pass->sample_part,
        .point_stride = pass->points.k,
        .point_part = pass->points.part,
    };
    cvk_launch_lines(&lines, &launch->arguments.fourier.lines, program, launch);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_fourier_source = {"fourier", 1 << CVK_FOURIER, list, configure};
