#include "core/phases.h"

#include "core/arithmetic.h"

int64_t cvk_axis_phase_count(const cvk_conv *conv, int axis) {
    return cvk_min(conv->upsample[axis], conv->output[axis]);
}

int64_t cvk_phase_tap_step(const cvk_conv *conv, int axis) {
    return conv->upsample[axis] / cvk_gcd(conv->upsample[axis], conv->dilation[axis]);
}

int64_t cvk_phase_dilation(const cvk_conv *conv, int axis) {
    return conv->dilation[axis] / cvk_gcd(conv->upsample[axis], conv->dilation[axis]);
}

/* The least x that is not negative and has x * factor = target, modulo `modulus`, which is coprime to `factor`. */
static int64_t divide_modulo(int64_t target, int64_t factor, int64_t modulus) {
    /* Euclid's algorithm. Each remainder is its multiple of the factor, modulo the modulus. */
    int64_t remainders[] = {modulus, factor % modulus}, multiples[] = {0, 1};
    int next = 1;
    for (; remainders[next] > 0; next ^= 1) {
        multiples[!next] -= remainders[!next] / remainders[next] * multiples[next];
        remainders[!next] %= remainders[next];
    }
    const int64_t found = (int64_t)((__int128)multiples[!next] * target % modulus);
    return found < 0 ? found + modulus : found;
}

cvk_axis_phase cvk_phase_on_axis(const cvk_conv *conv, int axis, int64_t residue) {
    const int64_t upsample = conv->upsample[axis], dilation = conv->dilation[axis], taps = conv->taps[axis];
    const int64_t common = cvk_gcd(upsample, dilation), step = upsample / common, pad = conv->pad[axis] - residue;
    const int64_t outputs = cvk_ceil_div(conv->output[axis] - residue, upsample);
    const int64_t tap = step == 1 ? 0 : divide_modulo(pad / common, dilation / common, step);
    if (pad % common || tap >= taps) return (cvk_axis_phase){.outputs = outputs};
    return (cvk_axis_phase){outputs, tap, cvk_ceil_div(taps - tap, step), (pad - tap * dilation) / upsample};
}

int64_t cvk_phase_count(const cvk_conv *conv) {
    return cvk_axis_phase_count(conv, CVK_D) * cvk_axis_phase_count(conv, CVK_H) * cvk_axis_phase_count(conv, CVK_W);
}

cvk_phase cvk_phase_at(const cvk_conv *conv, int64_t index) {
    cvk_phase phase = {.conv = *conv};
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        const int64_t residue = cvk_take_digit(&index, cvk_axis_phase_count(conv, axis));
        const cvk_axis_phase part = cvk_phase_on_axis(conv, axis, residue);
        phase.filter_offset += part.first_tap * conv->filter.axis[axis];
        phase.out_offset += residue * conv->out.axis[axis];
        phase.conv.output[axis] = part.outputs;
        phase.conv.taps[axis] = part.taps;
        phase.conv.pad[axis] = part.pad;
        phase.conv.dilation[axis] = cvk_phase_dilation(conv, axis);
        phase.conv.upsample[axis] = 1;
        phase.conv.filter.axis[axis] *= part.taps > 1 ? cvk_phase_tap_step(conv, axis) : 0;
        phase.conv.out.axis[axis] *= part.outputs > 1 ? conv->upsample[axis] : 0;
    }
    return phase;
}
