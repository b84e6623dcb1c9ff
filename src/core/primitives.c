#include "core/primitives.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"

int64_t cvk_axis_reach(const cvk_conv *conv, int axis) {
    const int64_t travel = (conv->output[axis] - 1) * conv->stride[axis];
    return travel + (conv->taps[axis] - 1) * conv->dilation[axis] + 1 - conv->pad[axis];
}

bool cvk_axis_is_padded(const cvk_conv *conv, int axis) {
    return conv->pad[axis] > 0 || cvk_axis_reach(conv, axis) > conv->input[axis];
}

int64_t cvk_conv_pixels(const cvk_conv *conv) { return conv->n * cvk_volume(conv->output); }

double cvk_conv_products(const cvk_conv *conv) {
    double products = (double)cvk_conv_pixels(conv) * (double)conv->groups * (double)conv->c * (double)conv->k;
    for (int axis = 0; axis < CVK_AXES; axis++) products *= (double)conv->taps[axis] / (double)conv->upsample[axis];
    return products;
}

double cvk_conv_bytes(const cvk_conv *conv) {
    const double c = (double)conv->c, k = (double)conv->k;
    double touched = (double)conv->n;
    for (int axis = 0; axis < CVK_AXES; axis++)
        touched *= fmin((double)conv->input[axis], (double)conv->output[axis] * (double)conv->taps[axis]);
    return (double)conv->groups *
           (touched * c * (double)cvk_type_bytes(conv->in.place.type) +
            (double)cvk_volume(conv->taps) * c * k * (double)cvk_type_bytes(conv->filter.place.type) +
            (double)cvk_conv_pixels(conv) * k * (double)cvk_type_bytes(conv->out.place.type) *
                (conv->epilogue.features & CVK_RESIDUAL ? 2 : 1));
}

double cvk_window_entries(const cvk_conv *conv) {
    return (double)cvk_conv_pixels(conv) * (double)(conv->groups * conv->c) * (double)cvk_volume(conv->taps);
}

int64_t cvk_move_elements(const cvk_move *move) {
    int64_t elements = 1;
    for (int i = 0; i < move->rank; i++) elements *= move->axes[i].extent;
    return elements;
}
