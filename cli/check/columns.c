#include "check/columns.h"

#include <string.h>

#include "check/numbers.h"

/* Outputs in a row along the last spatial axis, or channels of one group in one pixel and, in a matrix, of one tap. */
typedef struct {
    check_point first;
    int64_t columns, channels; /* one of the two is 1 */
} stretch;

/* The longest that starts `done` outputs into the run. */
static stretch stretch_at(const check_walk *run, int64_t done, int64_t adjacent_channels) {
    int32_t axis = check_run_axis(run->view);
    stretch part = {run->point, axis == AXIS_W ? run->count - done : 1, 1};
    part.first.at[axis] += done;
    if (axis == AXIS_C)
        part.channels = check_min(run->count - done, adjacent_channels - part.first.at[AXIS_C] % adjacent_channels);
    return part;
}

/* How far apart a matrix's channels are for the next tap, and for the next channel of x. */
static int64_t tap_step(const check_shape *shape) { return shape->taps_last ? 1 : shape->group_c; }
static int64_t channel_step(const check_shape *shape) { return shape->taps_last ? shape->taps : 1; }

static void gather(const check_shape *shape, const check_source *x, const stretch *part, double *values) {
    const check_view *view = &shape->views[CHECK_X];
    const int64_t *at = part->first.at;
    int64_t group = at[AXIS_C] / shape->group_k, tap = at[AXIS_C] / tap_step(shape) % shape->taps;
    int64_t s = tap % shape->w.filter, r = tap / shape->w.filter % shape->h.filter;
    check_range readers = check_readers(&shape->w, s, (check_range){0, shape->w.input});
    int64_t first = check_max(readers.first, at[AXIS_W]), end = check_min(readers.end, at[AXIS_W] + part->columns);
    check_point read = part->first;
    read.at[AXIS_C] = group * shape->group_c + at[AXIS_C] / channel_step(shape) % shape->group_c;
    read.at[AXIS_D] = check_partner(&shape->d, CHECK_X, at[AXIS_D], tap / (shape->w.filter * shape->h.filter));
    read.at[AXIS_H] = check_partner(&shape->h, CHECK_X, at[AXIS_H], r);
    if (read.at[AXIS_D] == CHECK_NONE || read.at[AXIS_H] == CHECK_NONE || first >= end) return;
    read.at[AXIS_W] = check_input_position(&shape->w, first, s);
    int64_t step = end - first > 1 ? shape->w.stride * view->index_step[AXIS_W] : 1;
    check_generate(x, check_view_index(view, &read), step, (end - first) * part->channels, values + first - at[AXIS_W]);
}

void check_im2col(const check_shape *shape, const check_source *x, const check_walk *run, double *values) {
    memset(values, 0, run->count * sizeof *values);
    for (int64_t done = 0; done < run->count;) {
        stretch part = stretch_at(run, done, tap_step(shape));
        gather(shape, x, &part, values + done);
        done += part.columns * part.channels;
    }
}

/* In two parts, as check_head describes. */
typedef struct {
    double *heads, *tails;
} sums;

/* Adds the entries of one row of taps. `entry` has the matrix's channel for the row's first tap. */
static void add_row(const check_shape *shape, const check_source *matrix, const stretch *part, check_point entry,
                    sums to) {
    const check_view *view = &shape->views[CHECK_Y];
    int64_t column = part->first.at[AXIS_W];
    for (int64_t s = 0; s < shape->w.filter; s++, entry.at[AXIS_C] += tap_step(shape)) {
        check_range readers = check_readers(&shape->w, s, (check_range){column, column + part->columns});
        int64_t count = (readers.end - readers.first) * part->channels;
        if (!count) continue;
        double values[CHECK_LONGEST_RUN];
        bool is_row = part->columns > 1;
        entry.at[AXIS_W] = readers.first;
        check_generate(matrix, check_view_index(view, &entry), is_row ? view->index_step[AXIS_W] : channel_step(shape),
                       count, values);
        int64_t first = check_input_position(&shape->w, readers.first, s) - column, step = is_row ? shape->w.stride : 1;
        for (int64_t i = 0; i < count; i++) {
            double head = check_head(values[i]);
            to.heads[first + i * step] += head;
            to.tails[first + i * step] += values[i] - head;
        }
    }
}

static void add_entries(const check_shape *shape, const check_source *matrix, const stretch *part, sums to) {
    const int64_t *at = part->first.at;
    int64_t channel = at[AXIS_C] / shape->group_c * shape->group_k + at[AXIS_C] % shape->group_c * channel_step(shape);
    check_point entry = part->first;
    for (int64_t t = 0; t < shape->d.filter; t++) {
        entry.at[AXIS_D] = check_partner(&shape->d, CHECK_Y, at[AXIS_D], t);
        for (int64_t r = 0; entry.at[AXIS_D] != CHECK_NONE && r < shape->h.filter; r++) {
            entry.at[AXIS_H] = check_partner(&shape->h, CHECK_Y, at[AXIS_H], r);
            entry.at[AXIS_C] = channel + (t * shape->h.filter + r) * shape->w.filter * tap_step(shape);
            if (entry.at[AXIS_H] != CHECK_NONE) add_row(shape, matrix, part, entry, to);
        }
    }
}

void check_col2im(const check_shape *shape, const check_source *matrix, const check_walk *run, double *values) {
    double tails[CHECK_LONGEST_RUN];
    memset(values, 0, run->count * sizeof *values);
    memset(tails, 0, run->count * sizeof *tails);
    for (int64_t done = 0; done < run->count;) {
        stretch part = stretch_at(run, done, shape->group_c);
        add_entries(shape, matrix, &part, (sums){values + done, tails + done});
        done += part.columns * part.channels;
    }
    bool wraps = check_has_integers(shape);
    for (int64_t i = 0; i < run->count; i++)
        values[i] = wraps ? check_wrap(values[i] + tails[i]) : values[i] + tails[i];
}
