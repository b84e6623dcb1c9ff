#include "epilogues.h"

#include <math.h>

#include "cases.h"
#include "core/arithmetic.h"
#include "expect.h"

static bool has(const test_epilogue *self, uint32_t feature) { return self->epilogue.features & feature; }

test_epilogue scaling_epilogue(int32_t sum_type, double scale) {
    return (test_epilogue){.epilogue = {.features = CVK_SCALE, .channels = 1},
                           .args = {.scale = scale, .residual_scale = 1, .output_scale = 1},
                           .sum_type = sum_type};
}

static uint32_t draw_features(int32_t sum_type, int32_t result_type, uint64_t *state) {
    uint32_t features = (uint32_t)test_draw(state, 0, 255) * CVK_SCALE;
    if (sum_type != CVK_I32) features &= ~CVK_X_ZERO_POINT;
    if (!cvk_is_integer(result_type)) features &= ~CVK_Y_ZERO_POINT;
    if (!(features & CVK_RESIDUAL)) features &= ~CVK_RESIDUAL_SCALE;
    if (test_draw(state, 0, 3) == 0) features &= CVK_BIAS | CVK_RESIDUAL | CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT;
    return features;
}

static double draw_scale(int32_t sum_type, uint64_t *state) {
    /* Halves make ties, and the last two bring sums of 8 and of 32 bits into a byte's range. */
    static const float scales[] = {0.5F, -2, 0.25F, -1.5F, 0.7F, 0.0013F, 0x1.234p-24F};
    return scales[test_draw(state, 0, sum_type == CVK_I32 ? CVK_COUNT(scales) - 1 : 2)];
}

static tensor draw_channel_values(int32_t type, int64_t count, uint64_t *state) {
    tensor values = {.type = type, .high = count - 1};
    map_tensor(&values, test_draw(state, 0, 3));
    fill_tensor(&values, 0x1p-20, state);
    if (type == CVK_I32 && test_draw(state, 0, 2))
        for (int64_t i = 0; i < count; i++) set_element(&values, i, (double)test_draw(state, -200, 200));
    return values;
}

test_epilogue draw_epilogue(int32_t sum_type, const tensor *result, int64_t channels, uint64_t *state) {
    test_epilogue self = scaling_epilogue(sum_type, 1);
    cvk_epilogue *epilogue = &self.epilogue;
    *epilogue = (cvk_epilogue){.features = draw_features(sum_type, result->type, state), .clamp = {-2.5, 6}};
    epilogue->activation = (int32_t)test_draw(state, CVK_IDENTITY, CVK_HSWISH);
    epilogue->bias_type = sum_type == CVK_I32 && test_draw(state, 0, 1)
                              ? CVK_I32
                              : draw_type(sum_type == CVK_F64 ? CVK_F64 : CVK_F32, state);
    epilogue->channels = test_draw(state, 0, 2) ? channels : test_draw(state, 1, channels);
    if (has(&self, CVK_SCALE)) self.args.scale = draw_scale(sum_type, state);
    if (has(&self, CVK_RESIDUAL_SCALE)) self.args.residual_scale = draw_scale(sum_type, state);
    if (has(&self, CVK_OUTPUT_SCALE)) self.args.output_scale = draw_scale(sum_type, state);
    if (has(&self, CVK_X_ZERO_POINT)) self.args.x_zero_point = draw_integer(CVK_I8, state);
    if (has(&self, CVK_Y_ZERO_POINT)) self.args.y_zero_point = draw_integer(result->type, state);

    self.bias = draw_channel_values(epilogue->bias_type, epilogue->channels, state);
    self.filter_sums = draw_channel_values(CVK_I32, channels, state);
    self.scales = draw_channel_values(sum_type == CVK_F64 ? CVK_F64 : CVK_F32, epilogue->channels, state);
    for (int64_t i = 0; i < epilogue->channels; i++) set_element(&self.scales, i, draw_scale(sum_type, state));
    self.residual = *result;
    map_tensor(&self.residual, test_draw(state, 0, 3));
    self.in_place = has(&self, CVK_RESIDUAL) && test_draw(state, 0, 1);
    return self;
}

void free_epilogue(const test_epilogue *self) {
    const tensor tensors[] = {self->bias, self->scales, self->filter_sums, self->residual};
    for (int i = 0; i < CVK_COUNT(tensors); i++)
        if (tensors[i].mapping) unmap_tensor(&tensors[i]);
}

/* Doubles have the bits to round a sum, product or quotient of two floats correctly. */
static double rounded(const test_epilogue *self, double value) {
    return self->sum_type == CVK_F64 ? value : (float)value;
}

static double fused(const test_epilogue *self, double a, double b, double sum) {
    return self->sum_type == CVK_F64 ? fma(a, b, sum) : fmaf((float)a, (float)b, (float)sum);
}

static double clamped(double value, double low, double high) { return value < low ? low : value > high ? high : value; }

static double activate(const test_epilogue *self, double value) {
    switch (self->epilogue.activation) {
    case CVK_RELU: return clamped(value, 0, INFINITY);
    case CVK_CLAMP: return clamped(value, self->epilogue.clamp[0], self->epilogue.clamp[1]);
    case CVK_HSWISH: return rounded(self, rounded(self, value * clamped(rounded(self, value + 3), 0, 6)) / 6);
    default: return value;
    }
}

static double wrapped(double a, double b) { return add_product(CVK_I32, a, b, 1); }

static double choose_residual(const test_epilogue *self, int64_t offset) {
    const tensor *residual = &self->residual;
    uint64_t state = (uint64_t)offset;
    const bool whole = cvk_is_integer(residual->type);
    set_element(residual, offset,
                whole ? draw_integer(residual->type, &state) : (double)test_draw(&state, -99, 99) / 7);
    return whole ? wrapped(get_element(residual, offset), -(double)self->args.y_zero_point)
                 : get_element(residual, offset);
}

static double finish(const test_epilogue *self, bool integer_result, result_place place, double sum) {
    const cvk_epilogue_args *args = &self->args;
    const int64_t channel = place.channel % self->epilogue.channels;
    const bool float_bias = has(self, CVK_BIAS) && self->bias.type != CVK_I32;
    const double residual = has(self, CVK_RESIDUAL) ? choose_residual(self, place.offset) : 0;
    if (has(self, CVK_X_ZERO_POINT))
        sum = add_product(CVK_I32, sum, -args->x_zero_point, get_element(&self->filter_sums, place.channel));
    if (has(self, CVK_BIAS) && !float_bias) sum = wrapped(sum, get_element(&self->bias, channel));
    if (cvk_stays_whole(&self->epilogue, integer_result))
        return wrapped(activate(self, wrapped(sum, residual)), args->y_zero_point);

    const double scale = args->scale * (has(self, CVK_CHANNEL_SCALES) ? get_element(&self->scales, channel) : 1);
    double value = fused(self, sum, scale, float_bias ? get_element(&self->bias, channel) : -0.0);
    if (has(self, CVK_RESIDUAL)) value = fused(self, residual, args->residual_scale, value);
    value = rounded(self, activate(self, value) * args->output_scale);
    return integer_result ? (isnan(value) ? 0 : rint(value)) + args->y_zero_point : value;
}

void set_result(const test_epilogue *self, const tensor *expected, result_place place, double sum) {
    if (cvk_has_epilogue(&self->epilogue)) sum = finish(self, cvk_is_integer(expected->type), place, sum);
    set_element(expected, place.offset, sum);
}

cvk_epilogue_args start_run(const test_epilogue *self, const tensor *result) {
    cvk_epilogue_args args = self->args;
    if (has(self, CVK_BIAS)) args.bias = self->bias.origin;
    if (has(self, CVK_CHANNEL_SCALES)) args.channel_scales = self->scales.origin;
    if (has(self, CVK_X_ZERO_POINT)) args.filter_sums = (const int32_t *)self->filter_sums.origin;
    if (has(self, CVK_RESIDUAL)) args.residual = self->in_place ? result->origin : self->residual.origin;
    clear_tensor(result);
    if (self->in_place) copy_tensor(result, &self->residual);
    return args;
}
