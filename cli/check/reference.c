#include "check/reference.h"

static const float *fetch(const check_operand *operand, int64_t index, int64_t count, float *scratch) {
    if (operand->values) return operand->values + index;
    check_generate(&operand->source, index, 1, count, scratch);
    return scratch;
}

static double dot(const check_operand *x, int64_t x_index, const check_operand *w, int64_t w_index, int64_t length) {
    float x_scratch[CHECK_LONGEST_RUN], w_scratch[CHECK_LONGEST_RUN];
    double sum = 0;
    for (int64_t done = 0; done < length; done += CHECK_LONGEST_RUN) {
        int64_t count = check_min(length - done, CHECK_LONGEST_RUN);
        const float *a = fetch(x, x_index + done, count, x_scratch), *b = fetch(w, w_index + done, count, w_scratch);
        for (int64_t i = 0; i < count; i++) sum += (double)a[i] * b[i];
    }
    return sum;
}

check_sum check_reference(const check_shape *shape, const check_operand *x, const check_operand *w,
                          const check_point *output) {
    const int64_t *x_step = shape->views[CHECK_X].index_step, *w_step = shape->views[CHECK_W].index_step;
    const int64_t *at = output->at;
    int64_t first_channel = at[AXIS_C] / shape->group_k * shape->group_c;
    int64_t image = at[AXIS_ROUND] * x_step[AXIS_ROUND] + at[AXIS_N] * x_step[AXIS_N] + first_channel;
    int64_t filter = at[AXIS_ROUND] * w_step[AXIS_ROUND] + at[AXIS_C] * w_step[AXIS_N];
    check_sum sum = {0};
    for (int64_t t = 0; t < shape->d.filter; t++) {
        int64_t plane = check_input_position(&shape->d, at[AXIS_D], t);
        if (plane < 0 || plane >= shape->d.input) continue;
        for (int64_t r = 0; r < shape->h.filter; r++) {
            int64_t row = check_input_position(&shape->h, at[AXIS_H], r);
            if (row < 0 || row >= shape->h.input) continue;
            for (int64_t s = 0; s < shape->w.filter; s++) {
                int64_t column = check_input_position(&shape->w, at[AXIS_W], s);
                if (column < 0 || column >= shape->w.input) continue;
                int64_t pixel = image + plane * x_step[AXIS_D] + row * x_step[AXIS_H] + column * x_step[AXIS_W];
                int64_t tap = filter + t * w_step[AXIS_D] + r * w_step[AXIS_H] + s * w_step[AXIS_W];
                sum.value += dot(x, pixel, w, tap, shape->group_c);
                sum.taps++;
            }
        }
    }
    return sum;
}
