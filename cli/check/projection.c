#include "check/projection.h"

#include <stdlib.h>
#include <string.h>

#include "check/device.h"

enum { FILTER_CHANNELS = 64, PATCH_IMAGES = 64, PATCH_VALUES = CHECK_LONGEST_RUN * 4 };

/* Odd, so that no product of weights can cancel a single wrong output. */
static uint64_t weight(const check_projection *projection, int32_t axis, int64_t position) {
    return check_hash(projection->keys[axis], position) | 1;
}

uint64_t check_project_run(const check_projection *projection, const check_walk *run, const float *values) {
    int32_t along = run->view->order[0];
    uint64_t sum = 0;
    for (int64_t i = 0; i < run->count; i++)
        sum += weight(projection, along, run->point.at[along] + i) * (int64_t)values[i];
    for (int32_t axis = AXIS_N; axis < AXES; axis++)
        if (axis != along) sum *= weight(projection, axis, run->point.at[axis]);
    return sum;
}

typedef struct {
    const check_shape *shape;
    const check_data *data;
    const check_projection *projection;
    int64_t channels;
    uint64_t *filter; /* [tap][channel]: the weighted sum of w over the output channels of the channel's group */
} folding;

static void add_weighted(const check_source *source, int64_t index, int64_t count, uint64_t factor, uint64_t *sums) {
    float values[PATCH_VALUES];
    check_generate(source, index, 1, count, values);
    for (int64_t i = 0; i < count; i++) sums[i] += factor * (int64_t)values[i];
}

static void fold_filter(const folding *fold) {
    const check_shape *shape = fold->shape;
#pragma omp parallel for collapse(3)
    for (int64_t tap = 0; tap < shape->taps; tap++)
        for (int64_t group = 0; group < shape->groups; group++)
            for (int64_t c = 0; c < shape->group_c; c += FILTER_CHANNELS) {
                int64_t count = check_min(shape->group_c - c, FILTER_CHANNELS);
                uint64_t *sums = fold->filter + tap * fold->channels + group * shape->group_c + c;
                memset(sums, 0, count * sizeof *sums);
                for (int64_t k = group * shape->group_k; k < (group + 1) * shape->group_k; k++)
                    add_weighted(&fold->data->w, (k * shape->taps + tap) * shape->group_c + c, count,
                                 weight(fold->projection, AXIS_C, k), sums);
            }
}

/* Values of x with consecutive logical indices: part of a row, or of a pixel. */
typedef struct {
    int64_t plane, row, column, channel; /* of the first */
    int64_t columns, channels;
} patch;

static void fold_images(const folding *fold, const patch *part, int64_t first_image, uint64_t *sums) {
    const int64_t *step = fold->shape->views[CHECK_X].index_step;
    int64_t index = part->plane * step[AXIS_D] + part->row * step[AXIS_H] + part->column * step[AXIS_W] + part->channel;
    int64_t count = part->columns * part->channels;
    memset(sums, 0, count * sizeof *sums);
    for (int64_t n = first_image; n < check_min(first_image + PATCH_IMAGES, fold->shape->n); n++)
        add_weighted(&fold->data->x, n * step[AXIS_N] + index, count, weight(fold->projection, AXIS_N, n), sums);
}

/* The first output whose tap reads at or after `position`; the number of outputs if there is none. */
static int64_t first_reader(const check_axis *axis, int64_t tap, int64_t position) {
    int64_t ahead = check_max(position - check_input_position(axis, 0, tap), 0);
    return check_min(check_divide_up(ahead, axis->stride), axis->output);
}

/* Sums for each channel the columns that tap s reads. False if it reads none. */
static bool fold_columns(const folding *fold, const patch *part, const uint64_t *pixels, int64_t s, uint64_t *sums) {
    const check_axis *axis = &fold->shape->w;
    int64_t first = first_reader(axis, s, part->column), end = first_reader(axis, s, part->column + part->columns);
    memset(sums, 0, part->channels * sizeof *sums);
    for (int64_t output = first; output < end; output++) {
        const uint64_t *pixel = pixels + (check_input_position(axis, output, s) - part->column) * part->channels;
        uint64_t factor = weight(fold->projection, AXIS_W, output);
        for (int64_t c = 0; c < part->channels; c++) sums[c] += factor * pixel[c];
    }
    return first < end;
}

/* The weight of the output that reads `position` with `tap`, or 0 if none does. */
static uint64_t reader_weight(const folding *fold, int32_t which, int64_t tap, int64_t position) {
    const check_axis *axis = which == AXIS_D ? &fold->shape->d : &fold->shape->h;
    int64_t output = first_reader(axis, tap, position);
    bool reads = output < axis->output && check_input_position(axis, output, tap) == position;
    return reads ? weight(fold->projection, which, output) : 0;
}

static uint64_t project_patch(const folding *fold, const patch *part, int64_t first_image) {
    const check_shape *shape = fold->shape;
    uint64_t pixels[PATCH_VALUES], channels[PATCH_VALUES], total = 0;
    fold_images(fold, part, first_image, pixels);
    for (int64_t s = 0; s < shape->w.filter; s++) {
        if (!fold_columns(fold, part, pixels, s, channels)) continue;
        for (int64_t t = 0; t < shape->d.filter; t++) {
            uint64_t plane_weight = reader_weight(fold, AXIS_D, t, part->plane);
            for (int64_t r = 0; plane_weight && r < shape->h.filter; r++) {
                uint64_t factor = plane_weight * reader_weight(fold, AXIS_H, r, part->row), sum = 0;
                int64_t tap = (t * shape->h.filter + r) * shape->w.filter + s;
                const uint64_t *filter = fold->filter + tap * fold->channels + part->channel;
                for (int64_t c = 0; factor && c < part->channels; c++) sum += channels[c] * filter[c];
                total += factor * sum;
            }
        }
    }
    return total;
}

static uint64_t project_input(const folding *fold) {
    const check_shape *shape = fold->shape;
    int64_t channels = check_min(fold->channels, PATCH_VALUES), columns = PATCH_VALUES / channels;
    uint64_t total = 0;
#pragma omp parallel for collapse(5) schedule(dynamic) reduction(+ : total)
    for (int64_t n = 0; n < shape->n; n += PATCH_IMAGES)
        for (int64_t plane = 0; plane < shape->d.input; plane++)
            for (int64_t row = 0; row < shape->h.input; row++)
                for (int64_t column = 0; column < shape->w.input; column += columns)
                    for (int64_t c = 0; c < fold->channels; c += channels) {
                        patch part = {.plane = plane, .row = row, .column = column, .channel = c};
                        part.columns = check_min(columns, shape->w.input - column);
                        part.channels = check_min(channels, fold->channels - c);
                        total += project_patch(fold, &part, n);
                    }
    return total;
}

bool check_make_projection(const check_shape *shape, const check_data *data, uint64_t seed,
                           check_projection *projection, check_result *result) {
    for (int32_t axis = 0; axis < AXES; axis++) projection->keys[axis] = check_key(seed, STREAM_WEIGHTS + axis);
    folding fold = {.shape = shape, .data = data, .projection = projection, .channels = shape->groups * shape->group_c};
    fold.filter = check_host_alloc(shape->taps * fold.channels, sizeof *fold.filter, result);
    if (!fold.filter) return false;
    fold_filter(&fold);
    projection->expected = project_input(&fold);
    free(fold.filter);
    return true;
}
