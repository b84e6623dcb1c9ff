/* The projection of dw. Both x and dy are folded over the channels of each group, so a patch's `channels` are groups.
 * The weights of the taps then act as a filter on x. The table has a weight for each channel of x, and then of dy. */
#include <stdlib.h>
#include <string.h>

#include "check/device.h"
#include "check/fold.h"

/* Returns the number of sums: one for each group of each column. */
static CHECK_VECTORISED int64_t fold_channels(const check_folding *fold, check_role role, const check_patch *part,
                                              uint64_t *sums) {
    const check_shape *shape = fold->shape;
    int64_t width = check_group_channels(shape, shape->tensors[role]);
    const uint64_t *weights = fold->table + (role == CHECK_B ? shape->groups * shape->group_c : 0);
    int64_t index = check_patch_index(check_view_of(shape, role), part) + part->channel * width;
    int64_t count = part->columns * part->channels, end = index + count * width, used = 0, made = 0;
    double values[CHECK_PATCH_VALUES];
    for (int64_t i = 0, group = part->channel; i < count; i++) {
        uint64_t sum = 0;
        for (int64_t c = group * width; c < (group + 1) * width;) {
            if (used == made) {
                used = 0;
                made = check_min(end - index, CHECK_PATCH_VALUES);
                check_generate(&fold->data->of[role], index, 1, made, values);
                index += made;
            }
            int64_t length = check_min((group + 1) * width - c, made - used);
            for (int64_t j = 0; j < length; j++) sum += weights[c + j] * check_to_integer(values[used + j]);
            c += length;
            used += length;
        }
        sums[i] = sum;
        if (++group == shape->groups) group = 0;
    }
    return count;
}

/* What a row of taps gathers from the patch `in` for the columns of `out`. False if they read none of it. */
static CHECK_VECTORISED bool filter_row(const check_folding *fold, const check_patch *in, const uint64_t *pixels,
                                        const check_patch *out, uint64_t *sums) {
    const check_axis *axis = &fold->shape->w;
    bool reads = false;
    memset(sums, 0, out->columns * out->channels * sizeof *sums);
    for (int64_t s = 0; s < axis->filter; s++) {
        check_range readers = check_readers(axis, s, (check_range){in->column, in->column + in->columns});
        int64_t end = check_min(readers.end, out->column + out->columns);
        uint64_t factor = check_weight(fold->projection, AXIS_W, s);
        for (int64_t output = check_max(readers.first, out->column); output < end; output++) {
            const uint64_t *pixel = pixels + (check_input_position(axis, output, s) - in->column) * in->channels;
            uint64_t *sum = sums + (output - out->column) * out->channels;
            for (int64_t group = 0; group < in->channels; group++) sum[group] += factor * pixel[group];
            reads = true;
        }
    }
    return reads;
}

/* Multiplies a filtered row by the same columns of each row of dy that reads it. */
static uint64_t meet_rows(const check_folding *fold, const check_patch *in, check_patch out, const uint64_t *filtered) {
    const check_shape *shape = fold->shape;
    uint64_t gradient[CHECK_PATCH_VALUES], total = 0;
    for (int64_t t = 0; t < shape->d.filter; t++) {
        out.plane = check_partner(&shape->d, CHECK_Y, in->plane, t);
        for (int64_t r = 0; out.plane != CHECK_NONE && r < shape->h.filter; r++) {
            out.row = check_partner(&shape->h, CHECK_Y, in->row, r);
            if (out.row == CHECK_NONE) continue;
            int64_t count = fold_channels(fold, CHECK_B, &out, gradient);
            uint64_t sum = 0;
            for (int64_t i = 0; i < count; i++) sum += filtered[i] * gradient[i];
            total += sum * check_weight(fold->projection, AXIS_D, t) * check_weight(fold->projection, AXIS_H, r);
        }
    }
    return total;
}

static uint64_t project_patch(const check_folding *fold, const check_patch *part) {
    const check_axis *axis = &fold->shape->w;
    uint64_t pixels[CHECK_PATCH_VALUES], filtered[CHECK_PATCH_VALUES], total = 0;
    fold_channels(fold, CHECK_A, part, pixels);
    int64_t end = check_first_reader(axis, 0, part->column + part->columns);
    check_patch out = *part;
    for (out.column = check_first_reader(axis, axis->filter - 1, part->column); out.column < end;
         out.column += out.columns) {
        out.columns = check_min(check_patch_columns(fold->shape->groups), end - out.column);
        if (filter_row(fold, part, pixels, &out, filtered)) total += meet_rows(fold, part, out, filtered);
    }
    return total;
}

bool check_fold_pixels(check_folding fold, uint64_t *sum, check_result *result) {
    const check_shape *shape = fold.shape;
    int64_t c = shape->groups * shape->group_c, k = shape->groups * shape->group_k;
    uint64_t *table = check_host_alloc(c + k, sizeof *table, result);
    if (!table) return false;
    for (int64_t i = 0; i < c; i++) table[i] = check_weight(fold.projection, AXIS_C, i % shape->group_c);
    for (int64_t i = 0; i < k; i++) table[c + i] = check_weight(fold.projection, AXIS_N, i);
    fold.table = table;
    *sum = check_project_patches(&fold, (check_patch_job){1, shape->groups, project_patch});
    free(table);
    return true;
}
