#include "check/reference.h"

/* Evenly spaced values of an operand. */
typedef struct {
    const check_operand *operand;
    int64_t index, step;
} line;

static const double *fetch(line from, int64_t first, int64_t count, double *scratch) {
    const double *values = from.operand->values;
    int64_t index = from.index + first * from.step;
    if (values && from.step == 1) return values + index;
    if (values)
        for (int64_t i = 0; i < count; i++) scratch[i] = values[index + i * from.step];
    else
        check_generate(&from.operand->source, index, from.step, count, scratch);
    return scratch;
}

typedef struct {
    enum { PLAIN, COMPENSATED, WRAPPING } method;
    double total, tail; /* the tail is what compensation sums apart */
    int64_t products;
} accumulator;

/* Products of any type but f64 and i32 are exact in f64. */
static accumulator accumulator_for(const check_shape *shape) {
    int32_t a = check_view_of(shape, CHECK_A)->type, b = check_view_of(shape, CHECK_B)->type;
    return (accumulator){.method = a == CVK_I32 || b == CVK_I32 ? WRAPPING : a == CVK_F64 ? COMPENSATED : PLAIN};
}

static void accumulate(accumulator *sum, const double *a, const double *b, int64_t count) {
    double total = 0, tail = 0;
    uint32_t wrapped = 0;
    if (sum->method == WRAPPING) {
        for (int64_t i = 0; i < count; i++) wrapped += (uint32_t)(int64_t)a[i] * (uint32_t)(int64_t)b[i];
    } else if (sum->method == COMPENSATED) {
#pragma omp simd reduction(+ : total, tail)
        for (int64_t i = 0; i < count; i++) {
            double a_head = check_head(a[i]), b_head = check_head(b[i]);
            total += a_head * b_head;
            tail += a_head * (b[i] - b_head) + (a[i] - a_head) * b[i];
        }
    } else {
#pragma omp simd reduction(+ : total)
        for (int64_t i = 0; i < count; i++) total += a[i] * b[i];
    }
    sum->total += total + wrapped;
    sum->tail += tail;
    sum->products += count;
}

static void add_products(accumulator *sum, line a, line b, int64_t length) {
    double a_scratch[CHECK_LONGEST_RUN], b_scratch[CHECK_LONGEST_RUN];
    for (int64_t done = 0; done < length; done += CHECK_LONGEST_RUN) {
        int64_t count = check_min(length - done, CHECK_LONGEST_RUN);
        accumulate(sum, fetch(a, done, count, a_scratch), fetch(b, done, count, b_scratch), count);
    }
}

/* Forward and backward-data: over the taps, and the channels of `a` in the output's group. */
static accumulator sum_over_taps(const check_shape *shape, const check_operand *a, const check_operand *w,
                                 const int64_t *at) {
    const int64_t *a_step = check_view_of(shape, CHECK_A)->index_step, *w_step = shape->views[CHECK_W].index_step;
    check_tensor read = shape->tensors[CHECK_A];
    int64_t channels = check_group_channels(shape, read);
    int64_t out_channels = check_group_channels(shape, shape->tensors[CHECK_OUT]), group = at[AXIS_C] / out_channels;
    int64_t image = at[AXIS_ROUND] * a_step[AXIS_ROUND] + at[AXIS_N] * a_step[AXIS_N] + group * channels;
    int64_t k = read == CHECK_X ? at[AXIS_C] : group * channels, c = read == CHECK_X ? 0 : at[AXIS_C] % out_channels;
    k += check_first_filter(shape, at[AXIS_N]);
    int64_t filter = at[AXIS_ROUND] * w_step[AXIS_ROUND] + k * w_step[AXIS_N] + c;
    accumulator sum = accumulator_for(shape);
    for (int64_t t = 0; t < shape->d.filter; t++) {
        int64_t plane = check_partner(&shape->d, read, at[AXIS_D], t);
        for (int64_t r = 0; plane != CHECK_NONE && r < shape->h.filter; r++) {
            int64_t row = check_partner(&shape->h, read, at[AXIS_H], r);
            for (int64_t s = 0; row != CHECK_NONE && s < shape->w.filter; s++) {
                int64_t column = check_partner(&shape->w, read, at[AXIS_W], s);
                if (column == CHECK_NONE) continue;
                int64_t pixel = image + plane * a_step[AXIS_D] + row * a_step[AXIS_H] + column * a_step[AXIS_W];
                int64_t tap = filter + t * w_step[AXIS_D] + r * w_step[AXIS_H] + s * w_step[AXIS_W];
                add_products(&sum, (line){a, pixel, 1}, (line){w, tap, read == CHECK_X ? 1 : w_step[AXIS_N]}, channels);
            }
        }
    }
    return sum;
}

/* The pixels of y, along one axis, at which a tap is inside x. */
typedef struct {
    int64_t count, x_step, y_step;
} span;

/* Backward-filter: over the images and the pixels of y. */
static accumulator sum_over_pixels(const check_shape *shape, const check_operand *x, const check_operand *y,
                                   const int64_t *at) {
    const int64_t *x_step = shape->views[CHECK_X].index_step, *y_step = shape->views[CHECK_Y].index_step;
    int64_t k = at[AXIS_N], c = k / shape->group_k * shape->group_c + at[AXIS_C];
    int64_t x_first = at[AXIS_ROUND] * x_step[AXIS_ROUND] + c, y_first = at[AXIS_ROUND] * y_step[AXIS_ROUND] + k;
    span spans[AXES] = {[AXIS_N] = {shape->n, x_step[AXIS_N], y_step[AXIS_N]}};
    int32_t longest = AXIS_N;
    for (int32_t i = AXIS_D; i <= AXIS_W; i++) {
        const check_axis *axis = check_axis_of(shape, i);
        check_range inside = check_readers(axis, at[i], (check_range){0, axis->input});
        if (inside.first == inside.end) return (accumulator){0};
        x_first += check_input_position(axis, inside.first, at[i]) * x_step[i];
        y_first += inside.first * y_step[i];
        int64_t count = inside.end - inside.first; /* a stride that is never taken may be too large to multiply */
        spans[i] = (span){count, count > 1 ? axis->stride * x_step[i] : 0, y_step[i]};
        if (count >= spans[longest].count) longest = i;
    }

    span along = spans[longest];
    spans[longest] = spans[AXIS_W];
    const span *n = &spans[AXIS_N], *d = &spans[AXIS_D], *h = &spans[AXIS_H];
    accumulator sum = accumulator_for(shape);
    for (int64_t i = 0; i < n->count; i++)
        for (int64_t j = 0; j < d->count; j++)
            for (int64_t l = 0; l < h->count; l++)
                add_products(&sum, (line){x, x_first + i * n->x_step + j * d->x_step + l * h->x_step, along.x_step},
                             (line){y, y_first + i * n->y_step + j * d->y_step + l * h->y_step, along.y_step},
                             along.count);
    return sum;
}

check_sum check_reference(const check_shape *shape, const check_operand *a, const check_operand *b,
                          const check_point *output) {
    accumulator sum = (check_sums_pixels(shape) ? sum_over_pixels : sum_over_taps)(shape, a, b, output->at);
    return (check_sum){check_has_integers(shape) ? check_wrap(sum.total) : sum.total + sum.tail, sum.products};
}
