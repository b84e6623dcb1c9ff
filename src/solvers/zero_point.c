/* The input's zero point, for kernels that multiply x as it is and read its padding as zeros. The sum of (x - z) w is
 * that of x w less z times the filter's own sum, once the padding really holds z. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "solvers/solvers.h"

static void add_filter_sums(cvk_draft *draft, cvk_task *task) {
    cvk_conv *conv = &task->conv;
    if (!cvk_window_pitch(conv, false) && !cvk_window_pitch(conv, true))
        cvk_stage(draft, task, CVK_FILTER, conv->filter.place.type, conv->c);
    const cvk_extents channels = {conv->groups, conv->k, 1, {1, 1, 1}};
    const cvk_view sums =
        cvk_dense_filter(cvk_reserve(draft, CVK_FOR_FILTER, CVK_I32, conv->groups * conv->k), &channels);
    cvk_move move = cvk_copy_move(&conv->filter, &sums, &channels, 1);
    move.terms = conv->c * cvk_volume(conv->taps);
    move.term_stride = cvk_window_pitch(conv, !cvk_window_pitch(conv, false));
    cvk_add_move(draft, CVK_FOR_FILTER, &move);
    conv->epilogue.features |= CVK_X_ZERO_POINT;
    conv->epilogue.filter_sums = sums.place;
}

/* It is the matrix of one-tap windows over the padded image. */
static bool add_padded_copy(cvk_draft *draft, cvk_conv *conv) {
    cvk_primitive copy = {CVK_UNFOLD, .conv = *conv};
    copy.conv.epilogue = (cvk_epilogue){0};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv->input[axis] = copy.conv.output[axis] = conv->pad[axis] + cvk_axis_reach(conv, axis);
        conv->pad[axis] = 0;
        copy.conv.taps[axis] = copy.conv.stride[axis] = copy.conv.dilation[axis] = 1;
    }
    cvk_array padded = cvk_window_array(&copy.conv);
    if (!cvk_reserve_array(draft, CVK_BEFORE, conv->in.place.type, "cpgwhdn", &padded)) return false;
    cvk_use_window_matrix(&copy.conv, &padded);
    cvk_add_primitive(draft, CVK_BEFORE, &copy);
    conv->in = padded.view;
    return true;
}

void cvk_solve_zero_point(cvk_draft draft, const cvk_task *given) {
    cvk_task task = *given;
    cvk_conv *conv = &task.conv;
    if (conv->has_zero_point && draft.family->handling != CVK_AS_GIVEN) {
        if (cvk_volume(conv->taps)) {
            add_filter_sums(&draft, &task);
            const bool is_padded =
                cvk_axis_is_padded(conv, CVK_D) || cvk_axis_is_padded(conv, CVK_H) || cvk_axis_is_padded(conv, CVK_W);
            if (is_padded && !add_padded_copy(&draft, conv)) return;
        }
        conv->has_zero_point = false;
    }
    cvk_adapt(draft, &task);
}
