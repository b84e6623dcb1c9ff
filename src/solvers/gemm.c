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

/* Whether each element of x lies in exactly one window. */
static bool windows_tile_image(const cvk_conv *conv) {
    bool tiles = cvk_volume(conv->taps) > 1;
    for (int axis = 0; axis < CVK_AXES; axis++)
        tiles &= !conv->pad[axis] && (conv->taps[axis] == 1 || conv->dilation[axis] == 1) &&
                 conv->input[axis] == (__int128)conv->output[axis] * conv->taps[axis] &&
                 (conv->stride[axis] == conv->taps[axis] || conv->output[axis] == 1);
    return tiles;
}

/* Then col2im is a plain copy. False if that would have too many axes. */
static bool copy_windows_back(const cvk_conv *windows, cvk_move *move) {
    const cvk_view *from = &windows->out, *to = &windows->in;
    const cvk_extents extents = cvk_out_extents(windows);
    cvk_view corners = *to;
    for (int axis = 0; axis < CVK_AXES; axis++) corners.axis[axis] *= windows->taps[axis];
    *move = cvk_copy_move(from, &corners, &extents, extents.channels);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (move->rank == CVK_MAX_MOVE_AXES) return false;
        move->axes[move->rank++] =
            (cvk_move_axis){windows->taps[axis], windows->filter.axis[axis], to->axis[axis], 0, 0};
        cvk_simplify_move(move);
    }
    return true;
}

/* Forward in planes, it copies the windows where an implicit GEMM would copy the filter, which may be larger. In
 * backward-data the phases of an implicit GEMM are thin products if x has few channels, and this one is not. */
bool cvk_gemm_is_promising(const cvk_backend *backend, const cvk_task *task) {
    (void)backend;
    const cvk_conv *conv = &task->conv;
    if (task->operation == CVK_FORWARD) return conv->filter.channel != 1 && cvk_conv_pixels(conv) < conv->k;
    if (task->correlates) return false;
    const cvk_conv forward = cvk_transposed(&task->conv);
    return windows_tile_image(&forward) || (cvk_type_bytes(forward.in.place.type) > 2 && cvk_volume(forward.taps) > 1);
}

void cvk_solve_gemm(cvk_draft draft, const cvk_task *task) {
    const bool backwards = task->operation == CVK_BACKWARD_DATA;
    cvk_task layer = *task;
    cvk_conv *conv = &layer.conv;
    if (backwards) *conv = cvk_transposed(conv);
    /* Turning it twice has led back to the buffer's start. */
    if (conv->filter.place.buffer == CVK_BUFFER_B && !conv->filter.place.offset && backwards)
        conv->filter.place.alignment = draft.search->alignments[CVK_BUFFER_B];

    /* The columns follow the filter's own order, and the pixels run fastest if they do in x. */
    const bool planar = conv->in.channel != 1 && cvk_window_pitch(conv, true);
    if (!planar && !cvk_window_pitch(conv, false)) {
        const int32_t type = conv->filter.place.type;
        cvk_stage(&draft, &layer, CVK_FILTER, layer.accumulates ? cvk_sum_type(type) : type, conv->c);
    }

    const cvk_moment moment = backwards ? CVK_AFTER : CVK_BEFORE;
    const bool copies_back = backwards && windows_tile_image(conv), in_planes = planar && !copies_back;
    const int32_t type = backwards && !copies_back ? cvk_sum_type(conv->in.place.type) : conv->in.place.type;
    cvk_array matrix = cvk_window_array(conv);
    if (!cvk_reserve_array(&draft, moment, type, in_planes ? "whdn|pcg" : planar ? "pc|whdng" : "cp|whdng", &matrix))
        return;
    cvk_primitive windows = {.kind = backwards ? CVK_FOLD : CVK_UNFOLD, .conv = *conv};
    windows.conv.epilogue = (cvk_epilogue){0};
    cvk_use_window_matrix(&windows.conv, &matrix);
    cvk_move copy;
    if (copies_back && copy_windows_back(&windows.conv, &copy))
        cvk_add_move(&draft, moment, &copy);
    else
        cvk_add_primitive(&draft, moment, &windows);

    *conv = one_tap(*conv, &matrix, planar);
    if (backwards) *conv = cvk_transposed(conv);
    cvk_solve_implicit_gemm(draft, &layer);
}
