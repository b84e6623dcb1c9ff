#include "cuda/choice/matrix.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"

/* Half of the range, which leaves room for a last tile or step that overhangs. */
static const double largest_count = 0x1p30;
static const cvk_tile smallest_tile = {64, 16, 16};

static bool phase_fits(const cvk_conv *conv, const cvk_phase *phase) {
    double in_span = (double)conv->c * fabs((double)conv->in.channel);
    double filter_span = (double)conv->c * fabs((double)conv->filter.channel);
    double largest = fmax((double)cvk_phase_pixels(conv, phase), (double)conv->c * (double)cvk_volume(phase->taps));
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const double gaps = fmax(0, (double)phase->taps[axis] - 1);
        in_span += gaps * (double)conv->dilation[axis] * fabs((double)conv->in.axis[axis]);
        filter_span += gaps * fabs((double)conv->filter.axis[axis]);
        const double extent = (double)cvk_max(conv->input[axis], cvk_axis_reach(conv, phase, axis));
        largest = fmax(largest, extent + fabs((double)phase->pad[axis]));
    }
    return fmax(largest, fmax(in_span, filter_span)) <= largest_count;
}

bool cvk_fits_matrix_kernels(const cvk_conv *conv) {
    for (int i = 0; i < conv->phase_count; i++)
        if (!phase_fits(conv, &conv->phases[i])) return false;
    return conv->in.place.type == conv->filter.place.type &&
           fmax((double)conv->k, fabs((double)conv->filter.outer)) <= largest_count &&
           (double)cvk_tile_count(conv, smallest_tile) <= largest_count;
}

bool cvk_view_is_aligned(const cvk_view *view, int64_t bytes) {
    const int64_t strides = view->group | view->outer | view->axis[0] | view->axis[1] | view->axis[2];
    return view->channel == 1 && view->place.alignment >= bytes &&
           strides % (bytes / cvk_type_bytes(view->place.type)) == 0;
}

int32_t cvk_copy_bytes(const cvk_conv *conv) {
    const int64_t element = cvk_type_bytes(conv->in.place.type);
    int64_t counts = conv->c;
    for (int i = 0; i < conv->phase_count; i++) counts |= conv->phases[i].filter_offset;
    int32_t bytes = 16;
    while (bytes > element && !(counts % (bytes / element) == 0 && cvk_view_is_aligned(&conv->in, bytes) &&
                                cvk_view_is_aligned(&conv->filter, bytes)))
        bytes /= 2;
    return bytes;
}

bool cvk_can_store_vectors(const cvk_conv *conv) {
    const int64_t element = cvk_type_bytes(conv->out.place.type), run = element == 2 ? 8 : 2;
    int64_t counts = conv->k;
    for (int i = 0; i < conv->phase_count; i++) counts |= conv->phases[i].out_offset;
    return counts % run == 0 && cvk_view_is_aligned(&conv->out, run * element);
}

int64_t cvk_tile_count(const cvk_conv *conv, cvk_tile tile) {
    int64_t row_tiles = 0;
    for (int i = 0; i < conv->phase_count; i++)
        row_tiles += cvk_ceil_div(cvk_phase_pixels(conv, &conv->phases[i]), tile.m);
    return row_tiles * cvk_ceil_div(conv->k, tile.n) * conv->groups;
}

/* A phase with no taps takes one step over zeros. */
static int64_t phase_steps(const cvk_conv *conv, const cvk_phase *phase, cvk_tile tile) {
    return cvk_max(1, cvk_ceil_div(cvk_volume(phase->taps) * conv->c, tile.k));
}

int64_t cvk_gather_steps(const cvk_conv *conv, cvk_tile tile) {
    int64_t steps = 0;
    for (int i = 0; i < conv->phase_count; i++) steps = cvk_max(steps, phase_steps(conv, &conv->phases[i], tile));
    return steps;
}

bool cvk_splits_evenly(int64_t steps, int64_t splits) { return (splits - 1) * cvk_ceil_div(steps, splits) < steps; }

void cvk_define_tile(cvk_program *program, const cvk_conv *conv, cvk_tile tile) {
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "TILE_M", tile.m);
    cvk_define(program, "TILE_N", tile.n);
    cvk_define(program, "TILE_K", tile.k);
    cvk_define(program, "PHASE_SLOTS", conv->phase_count > 1 ? CVK_MAX_PHASES : 1);
    cvk_define(program, "VECTOR_STORES", cvk_can_store_vectors(conv));
}

void cvk_define_gather(cvk_program *program, const cvk_conv *conv) {
    /* One padded axis counts as two, so that 1D and 2D layers share their kernels. */
    int64_t padded_axes = 0;
    for (int i = 0; i < conv->phase_count; i++)
        for (int axis = 0; axis < CVK_AXES; axis++)
            if (cvk_axis_is_padded(conv, &conv->phases[i], axis))
                padded_axes = cvk_max(padded_axes, axis == CVK_D ? 3 : 2);
    cvk_define(program, "PADDED_AXES", padded_axes);
    cvk_define(program, "COPY_BYTES", cvk_copy_bytes(conv));
}

static void fill_phase(cvk_matrix_phase *to, const cvk_conv *conv, const cvk_phase *phase, cvk_tile tile) {
    to->pixels = (int)cvk_phase_pixels(conv, phase);
    to->reduction = (int)(cvk_volume(phase->taps) * conv->c);
    to->steps = (int)phase_steps(conv, phase, tile);
    to->filter_offset = phase->filter_offset;
    to->out_offset = phase->out_offset;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        to->pad[axis] = (int)phase->pad[axis];
        to->output[axis] = cvk_make_divisor(phase->output[axis]);
        to->taps[axis] = cvk_make_divisor(phase->taps[axis]);
    }
}

void cvk_fill_matrix_arguments(cvk_matrix_arguments *arguments, const cvk_conv *conv, cvk_tile tile, int64_t splits) {
    *arguments = (cvk_matrix_arguments){
        .tiles = (int)cvk_tile_count(conv, tile),
        .steps_per_split = (int)cvk_ceil_div(cvk_gather_steps(conv, tile), splits),
        .k = (int)conv->k,
        .last_row = INT32_MAX,
        .last_column = INT32_MAX,
        .column_tiles = cvk_make_divisor(cvk_ceil_div(conv->k, tile.n)),
        .groups = cvk_make_divisor(conv->groups),
        .splits = cvk_make_divisor(splits),
        .channels = cvk_make_divisor(conv->c),
        .in_window.channel = (int)conv->in.channel,
        .filter_window.channel = (int)conv->filter.channel,
        .filter_outer = (int)conv->filter.outer,
        .filter_group = conv->filter.group,
        .in_strides = cvk_strides_of(&conv->in),
        .out_strides = cvk_strides_of(&conv->out),
    };
    /* What is cut off here belongs to an axis with one tap or one output, and is only ever multiplied by 0. */
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->input[axis] = (int)conv->input[axis];
        arguments->stride[axis] = (int)conv->stride[axis];
        arguments->dilation[axis] = (int)conv->dilation[axis];
        arguments->in_window.tap[axis] = (int)((uint64_t)conv->dilation[axis] * (uint64_t)conv->in.axis[axis]);
        arguments->filter_window.tap[axis] = (int)conv->filter.axis[axis];
    }
    for (int i = 0, row_tiles = 0; i < conv->phase_count; i++) {
        fill_phase(&arguments->phases[i], conv, &conv->phases[i], tile);
        row_tiles += (int)cvk_ceil_div(arguments->phases[i].pixels, tile.m);
        arguments->phases[i].row_tiles_end = row_tiles;
    }
}

double cvk_overlapped(double a, double b) { return sqrt(hypot(a * a, b * b)); }
