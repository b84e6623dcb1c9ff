#include <stddef.h>

#include "check/check.h"

static cvk_plan_info describe(const cvk_plan *plan) {
    cvk_plan_info info = {.size = sizeof info};
    cvk_plan_describe(plan, &info); /* fails only for NULL, which the launch reports */
    return info;
}

static const char *launch(void *plan, const check_buffers *buffers) {
    cvk_args args = {.size = sizeof args,
                     .a = buffers->a,
                     .b = buffers->b,
                     .out = buffers->out,
                     .bias_gradient = buffers->bias_gradient,
                     .workspace = buffers->workspace,
                     .workspace_bytes = describe(plan).workspace_bytes,
                     .scale = buffers->scale,
                     .residual_scale = buffers->residual_scale,
                     .output_scale = buffers->output_scale,
                     .bias = buffers->bias,
                     .channel_scales = buffers->channel_scales,
                     .residual = buffers->residual,
                     .x_zero_point = buffers->x_zero_point,
                     .y_zero_point = buffers->y_zero_point};
    return cvk_run(plan, &args) == CVK_OK ? NULL : cvk_last_error();
}

static const char *pack(void *plan, const void *w, void *packed) {
    return cvk_pack_filter(plan, w, packed, NULL) == CVK_OK ? NULL : cvk_last_error();
}

check_subject check_plan_subject(const cvk_plan *plan) {
    cvk_plan_info info = describe(plan);
    return (check_subject){
        .launch = launch,
        .prepare_filter = info.packed_filter_bytes ? pack : NULL,
        .user = (void *)plan,
        .workspace_bytes = info.workspace_bytes,
        .packed_filter_bytes = info.packed_filter_bytes,
        .uses_matrix_units = info.traits & CVK_USES_MATRIX_UNITS,
        .is_deterministic = info.traits & CVK_DETERMINISTIC,
        .transform = info.traits & (CVK_USES_WINOGRAD | CVK_USES_FFT),
        .transform_length = {info.transform_length[0], info.transform_length[1], info.transform_length[2]}};
}
