/* The macros and arguments of the depthwise kernels. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/depthwise.h"
#include "cuda/choice/taps.h"

static bool is_flipped(const cvk_depthwise_grid *grid) {
    const int64_t *strides = grid->conv->filter.axis;
    return !grid->correlates && (strides[CVK_D] < 0 || strides[CVK_H] < 0 || strides[CVK_W] < 0);
}

static void define_strips(cvk_program *program, const cvk_depthwise_grid *grid) {
    const cvk_conv *conv = grid->conv;
    const int64_t warps = grid->correlates ? grid->choice.warps : CVK_DEPTHWISE_WARPS;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define(program, "CORRELATES", grid->correlates);
    cvk_define(program, "VECTOR", grid->choice.vector);
    cvk_define(program, "COLUMNS", grid->choice.columns);
    cvk_define(program, "STAGES", grid->choice.stages);
    cvk_define(program, "TILE_ROWS", grid->choice.tile_rows);
    cvk_define(program, "WARPS", warps);
    cvk_define(program, "BLOCKS_PER_SM", grid->choice.sm_warps / warps);
    cvk_define(program, "CHUNK", grid->chunk_bytes);
    cvk_define(program, "LAGS", grid->lags);
    cvk_define(program, "SPAN", grid->span);
    cvk_define(program, "SKIPS", grid->choice.skips);
    cvk_define(program, "DILATED", conv->dilation[CVK_H] * conv->dilation[CVK_W] > 1);
    cvk_define(program, "IS_3D", conv->output[CVK_D] * conv->taps[CVK_D] > 1 || conv->pad[CVK_D]);
    cvk_define(program, "TAPS_D", conv->taps[CVK_D]);
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        const bool is_h = axis == CVK_H;
        cvk_define(program, is_h ? "TAPS_H" : "TAPS_W", conv->taps[axis]);
        cvk_define(program, is_h ? "STRIDE_H" : "STRIDE_W", conv->stride[axis]);
        cvk_define(program, is_h ? "UP_H" : "UP_W", conv->upsample[axis]);
        cvk_define(program, is_h ? "PAD_H" : "PAD_W", cvk_spare_pad(conv, axis));
    }
}

static cvk_depthwise_strides byte_strides(const cvk_view *view) {
    const int64_t bytes = cvk_type_bytes(view->place.type);
    cvk_depthwise_strides strides = {.image = view->outer * bytes};
    for (int axis = 0; axis < CVK_AXES; axis++) strides.axis[axis] = (int)(view->axis[axis] * bytes);
    return strides;
}

static void describe_filter(cvk_depthwise_arguments *arguments, const cvk_depthwise_grid *grid) {
    const cvk_conv *conv = grid->conv;
    int64_t pitch = 1;
    bool dense = true;
    for (int axis = CVK_W; axis >= CVK_D; pitch *= conv->taps[axis--]) {
        const int64_t stride = conv->filter.axis[axis];
        arguments->filter_tap[axis] = (int)(is_flipped(grid) ? -stride : stride);
        if (is_flipped(grid)) arguments->filter_origin += (int)((conv->taps[axis] - 1) * stride);
        dense &= conv->taps[axis] == 1 || arguments->filter_tap[axis] == pitch;
    }
    arguments->filter_channel = (int)conv->filter.group;
    arguments->dense_filter = dense && conv->filter.group == pitch;
}

static void describe_grid(cvk_depthwise_arguments *arguments, const cvk_depthwise_grid *grid) {
    const cvk_conv *conv = grid->conv;
    const int64_t pad = cvk_whole_pad(conv, CVK_H), step_lines = conv->stride[CVK_H] * conv->dilation[CVK_H];
    *arguments = (cvk_depthwise_arguments){
        .in = byte_strides(&conv->in),
        .out = byte_strides(&conv->out),
        .pad = {(int)conv->pad[CVK_D], (int)pad, (int)cvk_whole_pad(conv, CVK_W)},
        .depth_stride = (int)conv->stride[CVK_D],
        .depth_upsample = cvk_make_divisor(conv->upsample[CVK_D]),
        .depth = cvk_make_divisor(conv->output[CVK_D]),
        .vectors = cvk_make_divisor(grid->vectors),
        .across = cvk_make_divisor(grid->across),
        .height = cvk_make_divisor(grid->height),
        .warps = grid->choice.warps,
        .strips = (int)grid->strips,
        .bundle_strips = (int)grid->bundle_strips,
        .share_strips = grid->choice.share_strips,
        .rows = (int)(grid->bundles * grid->height),
        .rows_per_team = grid->choice.rows_per_team,
        .first_step = (int)(cvk_max(0, pad) / step_lines),
        .end_step = (int)cvk_ceil_div(cvk_max(0, conv->input[CVK_H] + pad), step_lines),
        .conv = cvk_definition_of(conv),
    };
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->input[axis] = (int)conv->input[axis];
        arguments->output[axis] = (int)conv->output[axis];
        arguments->dilation[axis] = cvk_make_divisor(conv->dilation[axis]);
    }
    describe_filter(arguments, grid);
}

/* Whether a thread's last row or column can pass the output's end. */
static bool is_ragged(const cvk_conv *conv, int axis, int64_t per_thread) {
    return conv->output[axis] % (conv->upsample[axis] * conv->dilation[axis] * per_thread) != 0;
}

static void define_result(cvk_program *program, const cvk_depthwise_grid *grid, bool accumulates) {
    const cvk_conv *conv = grid->conv;
    if (grid->correlates) {
        cvk_define_type(program, "FILTER_TYPE", conv->filter.place.type);
        cvk_define(program, "ACCUMULATES", accumulates);
        cvk_define(program, "WHOLE_PIXELS", grid->choice.whole_pixels);
        return;
    }
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "FLIPPED", is_flipped(grid));
    cvk_define(program, "RAGGED_H", is_ragged(conv, CVK_H, cvk_max(1, grid->choice.tile_rows)));
    cvk_define(program, "RAGGED_W", is_ragged(conv, CVK_W, grid->choice.columns));
}

void cvk_depthwise_configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                             cvk_launch *launch) {
    (void)gpu;
    cvk_depthwise_grid grid = cvk_depthwise_form_strips(&step->primitive, chosen);
    cvk_depthwise_form_bundles(&grid);
    cvk_depthwise_form_teams(&grid);
    define_strips(program, &grid);
    define_result(program, &grid, step->primitive.accumulates);
    describe_grid(&launch->arguments.depthwise, &grid);
    launch->arguments.depthwise.partial_stride = step->partial_stride;
    launch->blocks[0] = (unsigned)grid.team_blocks;
    launch->blocks[1] = (unsigned)grid.teams;
    launch->threads = 32 * (unsigned)grid.choice.warps;
    launch->shared_bytes = (unsigned)cvk_depthwise_shared_bytes(&grid);
}
