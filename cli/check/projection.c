#include "check/projection.h"

#include "check/device.h"
#include "check/fold.h"

CHECK_VECTORISED uint64_t check_project_run(const check_projection *projection, const check_walk *run,
                                            const double *values) {
    int32_t along = check_run_axis(run->view);
    uint64_t sum = 0;
    for (int64_t i = 0; i < run->count; i++)
        sum += check_weight(projection, along, run->point.at[along] + i) * check_to_integer(values[i]);
    for (int32_t axis = AXIS_N; axis < AXES; axis++)
        if (axis != along) sum *= check_weight(projection, axis, run->point.at[axis]);
    return sum;
}

int64_t check_patch_index(const check_view *view, const check_patch *part) {
    const int64_t *step = view->index_step;
    return part->image * step[AXIS_N] + part->plane * step[AXIS_D] + part->row * step[AXIS_H] +
           part->column * step[AXIS_W];
}

uint64_t check_project_patches(const check_folding *fold, check_patch_job job) {
    const int64_t *size = check_view_of(fold->shape, CHECK_A)->size;
    int64_t channels = check_min(job.channels, CHECK_PATCH_VALUES), columns = check_patch_columns(job.channels);
    uint64_t total = 0;
#pragma omp parallel for collapse(5) schedule(guided) reduction(+ : total)
    for (int64_t n = 0; n < size[AXIS_N]; n += job.images)
        for (int64_t plane = 0; plane < size[AXIS_D]; plane++)
            for (int64_t row = 0; row < size[AXIS_H]; row++)
                for (int64_t column = 0; column < size[AXIS_W]; column += columns)
                    for (int64_t c = 0; c < job.channels; c += channels) {
                        check_patch part = {.image = n, .plane = plane, .row = row, .column = column, .channel = c};
                        part.columns = check_min(columns, size[AXIS_W] - column);
                        part.channels = check_min(channels, job.channels - c);
                        total += job.project(fold, &part);
                    }
    return total;
}

/* The share of a tensor that is added to the result: a residual, or what it held before. */
static uint64_t project_added(const check_projection *projection, const check_view *out, const check_source *added) {
    uint64_t total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int64_t piece = 0; piece < out->length; piece += CHECK_PIECE) {
        double values[CHECK_LONGEST_RUN];
        check_walk run = check_walk_start(out, piece, check_min(piece + CHECK_PIECE, out->length));
        while (check_walk_next(&run)) {
            check_generate(added, run.index, check_run_step(out), run.count, values);
            total += check_project_run(projection, &run, values);
        }
    }
    return total;
}

static uint64_t channel_value(const check_folding *fold, check_role role, int64_t channel) {
    double value;
    check_generate(&fold->data->of[role], channel, 1, 1, &value);
    return (int64_t)value;
}

uint64_t check_channel_scale(const check_folding *fold, int64_t channel) {
    return check_has(fold->shape, CVK_CHANNEL_SCALES) ? channel_value(fold, CHECK_CHANNEL_SCALES, channel) : 1;
}

static uint64_t project_bias(const check_folding *fold) {
    const int64_t *size = fold->shape->views[CHECK_Y].size;
    bool is_scaled = fold->shape->views[CHECK_BIAS].type == CVK_I32;
    uint64_t total = 0;
    for (int64_t k = 0; k < size[AXIS_C]; k++)
        total += check_weight(fold->projection, AXIS_C, k) * channel_value(fold, CHECK_BIAS, k) *
                 (is_scaled ? check_channel_scale(fold, k) : 1);
    for (int32_t axis = AXIS_N; axis < AXIS_C; axis++) {
        uint64_t weights = 0;
        for (int64_t i = 0; i < size[axis]; i++) weights += check_weight(fold->projection, axis, i);
        total *= weights;
    }
    return total;
}

bool check_make_projection(const check_shape *shape, const check_data *data, uint64_t seed,
                           check_projection *projection, check_result *result) {
    for (int32_t axis = 0; axis < AXES; axis++) projection->keys[axis] = check_key(seed, STREAM_WEIGHTS + axis);
    /* The scalars cancel the shifts. */
    check_data units = *data;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++) units.of[role].shift = 0;
    check_folding fold = {.shape = shape, .data = &units, .projection = projection};
    if (!(check_sums_pixels(shape) ? check_fold_pixels : check_fold_taps)(fold, &projection->expected, result))
        return false;
    if (shape->accumulates || check_has(shape, CVK_RESIDUAL))
        projection->expected += project_added(projection, check_view_of(shape, CHECK_OUT),
                                              &units.of[shape->accumulates ? CHECK_OUT : CHECK_RESIDUAL]);
    if (check_has(shape, CVK_BIAS)) projection->expected += project_bias(&fold);
    return true;
}
