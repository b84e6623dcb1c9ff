/* The projection of y or dx. The filter is folded over the result's channels, into a table of [tap][channel of a]. Each
 * patch of `a` is folded over its images and then its columns, and multiplied by that table. With a filter per sample,
 * each image has a table of its own, and is a patch by itself. */
#include <stdlib.h>
#include <string.h>

#include "check/device.h"
#include "check/fold.h"

enum { FILTER_CHANNELS = 64, PATCH_IMAGES = 64 };

/* Adds `factor` times the values at index, index + step, and so on. */
static CHECK_VECTORISED void add_weighted(const check_source *source, check_range indices, int64_t step,
                                          uint64_t factor, uint64_t *sums) {
    double values[CHECK_PATCH_VALUES];
    int64_t count = (indices.end - indices.first) / step;
    check_generate(source, indices.first, step, count, values);
    for (int64_t i = 0; i < count; i++) sums[i] += factor * check_to_integer(values[i]);
}

static int64_t filter_count(const check_shape *shape) { return check_has(shape, CVK_FILTER_PER_SAMPLE) ? shape->n : 1; }
static int64_t patch_images(const check_shape *shape) { return filter_count(shape) > 1 ? 1 : PATCH_IMAGES; }

static void fold_filter(const check_folding *fold, uint64_t *table) {
    const check_shape *shape = fold->shape;
    int64_t kept = check_group_channels(shape, shape->tensors[CHECK_A]);
    int64_t folded = check_group_channels(shape, shape->tensors[CHECK_OUT]);
    int64_t k_step = shape->views[CHECK_W].index_step[AXIS_N];
    bool keeps_k = shape->tensors[CHECK_A] == CHECK_Y;
    int64_t kept_step = keeps_k ? k_step : 1, folded_step = keeps_k ? 1 : k_step;
    int64_t rows = filter_count(shape) * shape->taps;
#pragma omp parallel for collapse(3)
    for (int64_t row = 0; row < rows; row++)
        for (int64_t group = 0; group < shape->groups; group++)
            for (int64_t first = 0; first < kept; first += FILTER_CHANNELS) {
                int64_t count = check_min(kept - first, FILTER_CHANNELS);
                int64_t k = check_first_filter(shape, row / shape->taps) + group * shape->group_k;
                int64_t index = k * k_step + row % shape->taps * shape->group_c + first * kept_step;
                uint64_t *sums = table + (row * shape->groups + group) * kept + first;
                memset(sums, 0, count * sizeof *sums);
                for (int64_t i = group * folded; i < (group + 1) * folded; i++, index += folded_step)
                    add_weighted(&fold->data->of[CHECK_B], (check_range){index, index + count * kept_step}, kept_step,
                                 check_weight(fold->projection, AXIS_C, i) * check_channel_scale(fold, i), sums);
            }
}

static void fold_images(const check_folding *fold, const check_patch *part, uint64_t *sums) {
    const check_view *a = check_view_of(fold->shape, CHECK_A);
    int64_t index = check_patch_index(a, part) + part->channel, count = part->columns * part->channels;
    memset(sums, 0, count * sizeof *sums);
    for (int64_t n = part->image; n < check_min(part->image + patch_images(fold->shape), fold->shape->n); n++) {
        add_weighted(&fold->data->of[CHECK_A], (check_range){index, index + count}, 1,
                     check_weight(fold->projection, AXIS_N, n), sums);
        index += a->index_step[AXIS_N];
    }
}

/* Sums for each channel the columns that tap s joins to the result. False if there are none. */
static CHECK_VECTORISED bool fold_columns(const check_folding *fold, const check_patch *part, const uint64_t *pixels,
                                          int64_t s, uint64_t *sums) {
    const check_axis *axis = &fold->shape->w;
    bool holds_x = fold->shape->tensors[CHECK_A] == CHECK_X;
    check_range held = {part->column, part->column + part->columns};
    check_range outputs = check_readers(axis, s, holds_x ? held : (check_range){0, axis->input});
    if (!holds_x) outputs = (check_range){check_max(outputs.first, held.first), check_min(outputs.end, held.end)};
    memset(sums, 0, part->channels * sizeof *sums);
    for (int64_t output = outputs.first; output < outputs.end; output++) {
        int64_t input = check_input_position(axis, output, s);
        const uint64_t *pixel = pixels + ((holds_x ? input : output) - part->column) * part->channels;
        uint64_t factor = check_weight(fold->projection, AXIS_W, holds_x ? output : input);
        for (int64_t c = 0; c < part->channels; c++) sums[c] += factor * pixel[c];
    }
    return outputs.first < outputs.end;
}

/* The weight of the result's position that a tap joins to `position`, or 0 if there is none. */
static uint64_t partner_weight(const check_folding *fold, int32_t axis, int64_t tap, int64_t position) {
    int64_t partner = check_partner(check_axis_of(fold->shape, axis), fold->shape->tensors[CHECK_OUT], position, tap);
    return partner == CHECK_NONE ? 0 : check_weight(fold->projection, axis, partner);
}

static uint64_t project_patch(const check_folding *fold, const check_patch *part) {
    const check_shape *shape = fold->shape;
    int64_t all_channels = check_view_of(shape, CHECK_A)->size[AXIS_C];
    uint64_t pixels[CHECK_PATCH_VALUES], channels[CHECK_PATCH_VALUES], total = 0;
    const uint64_t *table = fold->table + part->image % filter_count(shape) * shape->taps * all_channels;
    fold_images(fold, part, pixels);
    for (int64_t s = 0; s < shape->w.filter; s++) {
        if (!fold_columns(fold, part, pixels, s, channels)) continue;
        for (int64_t t = 0; t < shape->d.filter; t++) {
            uint64_t plane_weight = partner_weight(fold, AXIS_D, t, part->plane);
            for (int64_t r = 0; plane_weight && r < shape->h.filter; r++) {
                uint64_t factor = plane_weight * partner_weight(fold, AXIS_H, r, part->row), sum = 0;
                int64_t tap = (t * shape->h.filter + r) * shape->w.filter + s;
                const uint64_t *filter = table + tap * all_channels + part->channel;
                for (int64_t c = 0; factor && c < part->channels; c++) sum += channels[c] * filter[c];
                total += factor * sum;
            }
        }
    }
    return total;
}

bool check_fold_taps(check_folding fold, uint64_t *sum, check_result *result) {
    int64_t channels = check_view_of(fold.shape, CHECK_A)->size[AXIS_C];
    uint64_t *table = check_host_alloc(filter_count(fold.shape) * fold.shape->taps * channels, sizeof *table, result);
    if (!table) return false;
    fold_filter(&fold, table);
    fold.table = table;
    *sum = check_project_patches(&fold, (check_patch_job){patch_images(fold.shape), channels, project_patch});
    free(table);
    return true;
}
