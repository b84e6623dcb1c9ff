/* Explicit GEMM: a plain matrix product with the matrix of x's windows. im2col makes that matrix first, or in
 * backward-data col2im adds it up afterwards. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "solvers/solvers.h"

/* The layer as one tap over the matrix's columns. */
static cvk_conv one_tap(cvk_conv conv, const cvk_array *matrix, bool planar) {
    conv.filter.channel = cvk_window_pitch(&conv, planar);
    conv.c *= matrix->parts;
    conv.in = matrix->view;
    conv.in.channel = planar ? matrix->part : 1;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv.input[axis] = conv.output[axis];
        conv.taps[axis] = conv.stride[axis] = conv.dilation[axis] = 1;
        conv.pad[axis] = 0;
    }
    cvk_tidy_views(&conv);
    return conv;
}

void cvk_solve_gemm(cvk_draft draft, const cvk_task *task) {
    const bool backwards = task->operation == CVK_BACKWARD_DATA;
    cvk_task layer = *task;
    cvk_conv *conv = &layer.conv;
    if (backwards) *conv = cvk_transposed(conv);

    /* The columns follow the filter's own order, and the pixels run fastest if they do in x. */
    const bool planar = conv->in.channel != 1 && cvk_window_pitch(conv, true);
    if (!planar && !cvk_window_pitch(conv, false)) {
        const int32_t type = conv->filter.place.type;
        cvk_stage(&draft, &layer, CVK_FILTER, layer.accumulates ? cvk_sum_type(type) : type, conv->c);
    }

    const cvk_moment moment = backwards ? CVK_AFTER : CVK_BEFORE;
    const int32_t type = backwards ? cvk_sum_type(conv->in.place.type) : conv->in.place.type;
    cvk_array matrix = cvk_window_array(conv);
    if (!cvk_reserve_array(&draft, moment, type, planar ? "whdn|pcg" : "cp|whdng", &matrix)) return;
    cvk_primitive windows = {.kind = backwards ? CVK_FOLD : CVK_UNFOLD, .conv = *conv};
    windows.conv.epilogue = (cvk_epilogue){0};
    cvk_use_window_matrix(&windows.conv, &matrix);
    cvk_add_primitive(&draft, moment, &windows);

    *conv = one_tap(*conv, &matrix, planar);
    if (backwards) *conv = cvk_transposed(conv);
    cvk_solve_implicit_gemm(draft, &layer);
}
