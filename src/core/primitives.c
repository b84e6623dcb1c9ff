#include "core/primitives.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"

int64_t cvk_axis_reach(const cvk_conv *conv, const cvk_phase *phase, int axis) {
    const int64_t travel = (phase->output[axis] - 1) * conv->stride[axis];
    return travel + (phase->taps[axis] - 1) * conv->dilation[axis] + 1 - phase->pad[axis];
}

bool cvk_axis_is_padded(const cvk_conv *conv, const cvk_phase *phase, int axis) {
    return phase->pad[axis] > 0 || cvk_axis_reach(conv, phase, axis) > conv->input[axis];
}

int64_t cvk_phase_pixels(const cvk_conv *conv, const cvk_phase *phase) { return conv->n * cvk_volume(phase->output); }

double cvk_conv_products(const cvk_conv *conv) {
    double pixel_taps = 0;
    for (const cvk_phase *phase = conv->phases; phase < conv->phases + conv->phase_count; phase++)
        pixel_taps += (double)cvk_phase_pixels(conv, phase) * (double)cvk_volume(phase->taps);
    return pixel_taps * (double)conv->groups * (double)conv->c * (double)conv->k;
}

double cvk_conv_bytes(const cvk_conv *conv) {
    double touched = 0, taps = 0, pixels = 0;
    for (const cvk_phase *phase = conv->phases; phase < conv->phases + conv->phase_count; phase++) {
        double read = (double)conv->n;
        for (int axis = 0; axis < CVK_AXES; axis++)
            read *= fmin((double)conv->input[axis], (double)phase->output[axis] * (double)phase->taps[axis]);
        touched = fmax(touched, read);
        taps += (double)cvk_volume(phase->taps);
        pixels += (double)cvk_phase_pixels(conv, phase);
    }
    const double c = (double)conv->c, k = (double)conv->k;
    return (double)conv->groups * (touched * c * (double)cvk_type_bytes(conv->in.place.type) +
                                   taps * c * k * (double)cvk_type_bytes(conv->filter.place.type) +
                                   pixels * k * (double)cvk_type_bytes(conv->out.place.type));
}

int64_t cvk_move_elements(const cvk_move *move) {
    int64_t elements = 1;
    for (int i = 0; i < move->rank; i++) elements *= move->axes[i].extent;
    return elements;
}
