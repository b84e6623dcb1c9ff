#include "check/projection.h"

#include "check/device.h"
#include "check/fold.h"

uint64_t check_project_run(const check_projection *projection, const check_walk *run, const double *values) {
    int32_t along = check_run_axis(run->view);
    uint64_t sum = 0;
    for (int64_t i = 0; i < run->count; i++)
        sum += check_weight(projection, along, run->point.at[along] + i) * (int64_t)values[i];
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

/* The share of what the result held before. */
static uint64_t project_old(const check_projection *projection, const check_view *out, const check_source *old) {
    uint64_t total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int64_t piece = 0; piece < out->length; piece += CHECK_PIECE) {
        double values[CHECK_LONGEST_RUN];
        check_walk run = check_walk_start(out, piece, check_min(piece + CHECK_PIECE, out->length));
        while (check_walk_next(&run)) {
            check_generate(old, run.index, check_run_step(out), run.count, values);
            total += check_project_run(projection, &run, values);
        }
    }
    return total;
}

bool check_make_projection(const check_shape *shape, const check_data *data, uint64_t seed,
                           check_projection *projection, check_result *result) {
    for (int32_t axis = 0; axis < AXES; axis++) projection->keys[axis] = check_key(seed, STREAM_WEIGHTS + axis);
    check_folding fold = {.shape = shape, .data = data, .projection = projection};
    if (!(check_sums_pixels(shape) ? check_fold_pixels : check_fold_taps)(fold, &projection->expected, result))
        return false;
    if (shape->accumulates)
        projection->expected += project_old(projection, check_view_of(shape, CHECK_OUT), &data->of[CHECK_OUT]);
    return true;
}
