/* Convolution by FFT, of whole images or of overlapping tiles. Each tensor goes through passes of `fourier`, axis after
 * axis, and every pass moves its points out into the groups. What is left for each point is y = x conj(w). With x
 * stored as (re, im, -re) and w as (re, im), that is a real convolution of two taps, and its filter's gradient is dw's
 * point. */
#include <inttypes.h>
#include <math.h>
#include <stddef.h>

#include "core/arithmetic.h"
#include "core/phases.h"
#include "core/types.h"
#include "solvers/solvers.h"

enum { MOST_PASSES = 10, SMALLEST_TILE = 8, TILE_SIZES = 3 };
static const int64_t longest_transform = INT64_C(1) << 24;

typedef struct {
    int64_t length;      /* samples in a tile; 1 if the axis is not transformed */
    int64_t tiles, step; /* a tile gives `step` outputs */
    bool real;           /* the first to be transformed */
} axis_cut;

typedef struct {
    axis_cut axes[CVK_AXES];
    int32_t largest_radix;
} cut;

static int64_t span_of(const cvk_conv *conv, int axis) { return (conv->taps[axis] - 1) * conv->dilation[axis]; }

const char *cvk_fft_refusal(const cvk_conv *conv) {
    return cvk_is_upsampled(conv) || conv->stride[CVK_D] > 1 || conv->stride[CVK_H] > 1 || conv->stride[CVK_W] > 1
               ? "needs stride 1"
               : NULL;
}

/* The least number from `least` on with no prime factor over 5. */
static int64_t smooth_from(int64_t least) {
    int64_t best = INT64_MAX;
    for (int64_t fives = 1; fives < 5 * least; fives *= 5)
        for (int64_t odd = fives; odd < 3 * least; odd *= 3) {
            int64_t number = odd;
            while (number < least) number *= 2;
            best = cvk_min(best, number);
        }
    return best == INT64_MAX ? 1 : best;
}

/* A factor of a smooth number that leaves the fewest passes, of about equal size. */
static int32_t next_radix(int64_t points, int32_t largest) {
    if (points <= largest) return (int32_t)points;
    const double even_share = pow((double)points, 1 / ceil(log((double)points) / log(largest)));
    int32_t radix = 1;
    for (int32_t factor = 2; factor <= largest && radix < even_share; factor++)
        if (points % factor == 0) radix = factor;
    return radix;
}

static int64_t points_of(const axis_cut *axis) { return axis->length / (axis->real ? 2 : 1); }
static bool is_transformed(const axis_cut *axis) { return axis->length > 1; }

/* In one tile, what wraps around may land on the padding in front, which is zeros too. */
static int64_t whole_length(const cvk_conv *conv, int axis) {
    const int64_t reach = conv->output[axis] + span_of(conv, axis), pad = conv->pad[axis];
    return cvk_max(cvk_max(cvk_min(pad + conv->input[axis], reach), reach - cvk_max(pad, 0)),
                   cvk_max(conv->output[axis], span_of(conv, axis) + 1));
}

/* Tiles are about `tile` long, or as many quarters of a long filter's span. False if the transforms get too long. */
static bool cut_up(const cvk_conv *conv, int64_t tile, cut *how) {
    double points = 1;
    int passes = 0;
    how->largest_radix = conv->in.place.type == CVK_F64 ? CVK_LARGEST_F64_RADIX : CVK_LARGEST_RADIX;
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        const int64_t span = span_of(conv, axis), output = conv->output[axis];
        const int64_t tiles = tile ? cvk_ceil_div(output, cvk_max(tile, tile / 4 * span) - span) : 1;
        const int64_t step = cvk_ceil_div(output, tiles), needed = tiles > 1 ? step + span : whole_length(conv, axis);
        if (needed > longest_transform) return false;
        const bool is_unit = needed == 1 && conv->input[axis] == 1 && !conv->pad[axis];
        const bool real = !passes && (!is_unit || axis == CVK_D);
        const int64_t length = real      ? 2 * smooth_from(cvk_ceil_div(needed, 2))
                               : is_unit ? 1
                                         : smooth_from(cvk_max(2, needed));
        how->axes[axis] = (axis_cut){length, cvk_ceil_div(output, step), step, real};
        points *= (double)length;
        int64_t left = points_of(&how->axes[axis]);
        for (passes += left == 1 && real; left > 1; passes++) left /= next_radix(left, how->largest_radix);
    }
    return passes <= MOST_PASSES && points * (double)conv->groups <= (double)CVK_LARGEST_SIZE;
}

/* One tensor on its way to its points. */
typedef struct {
    cvk_operand operand;
    cvk_moment moment;
    const char *order;
    cvk_array array; /* so far */
} chain;

/* Completes a pass that has its samples' side, and moves the chain on to its points. */
static bool add_pass(cvk_draft *draft, chain *tensor, int axis, cvk_fourier pass) {
    const cvk_array samples = tensor->array;
    /* Tiles reach into the padding, which may lie further off than any offset can say. */
    const double reach = (double)pass.tiles * (double)pass.samples.step + fabs((double)pass.samples.pad);
    if (reach * fabs((double)samples.view.axis[axis]) > 4.0 * (double)CVK_LARGEST_SIZE) return false;
    cvk_array *points = &tensor->array;
    points->extents.groups *= pass.radix;
    points->extents.axis[axis] = pass.tiles * pass.inner;
    points->parts = pass.negated_copy ? 3 : 2;
    if (!cvk_reserve_array(draft, tensor->moment, cvk_sum_type(samples.view.place.type), tensor->order, points))
        return false;

    cvk_extents lines = samples.extents;
    lines.axis[axis] = 1;
    pass.adjoint = tensor->moment == CVK_AFTER;
    pass.lines = cvk_copy_move(pass.adjoint ? &points->view : &samples.view,
                               pass.adjoint ? &samples.view : &points->view, &lines, lines.channels);
    pass.samples.stride = samples.view.axis[axis];
    pass.samples.tile_stride = pass.samples.step * pass.samples.stride;
    pass.samples.extent = samples.extents.axis[axis];
    pass.sample_part = samples.part;
    pass.points.k = points->view.group * samples.extents.groups;
    pass.points.m = points->view.axis[axis];
    pass.points.tile = pass.points.m * pass.inner;
    pass.points.part = points->part;
    cvk_add_primitive(draft, tensor->moment, &(cvk_primitive){CVK_FOURIER, .fourier = pass});
    return true;
}

static cvk_fourier first_pass(const cvk_conv *conv, cvk_operand operand, int axis, const axis_cut *along) {
    const bool is_filter = operand == CVK_FILTER;
    return (cvk_fourier){
        .tiles = is_filter ? 1 : along->tiles,
        .real = along->real,
        .samples = {.step = is_filter ? 0 : along->step, .pad = operand == CVK_IN ? conv->pad[axis] : 0},
        .length = operand == CVK_OUT ? along->step : along->length,
        .spacing = is_filter ? conv->dilation[axis] : 1,
    };
}

static bool add_chain(cvk_draft *draft, const cvk_conv *conv, const cut *how, chain *tensor) {
    int last_axis = CVK_D;
    while (!is_transformed(&how->axes[last_axis])) last_axis++;
    for (int axis = CVK_W; axis >= last_axis; axis--) {
        if (!is_transformed(&how->axes[axis])) continue;
        cvk_fourier pass = first_pass(conv, tensor->operand, axis, &how->axes[axis]);
        int64_t left = points_of(&how->axes[axis]);
        do {
            pass.radix = next_radix(left, how->largest_radix);
            pass.inner = left /= pass.radix;
            pass.scale = tensor->moment == CVK_AFTER ? 1.0 / pass.radix : 1;
            pass.negated_copy = tensor->operand == CVK_IN && axis == last_axis && left == 1;
            if (!add_pass(draft, tensor, axis, pass)) return false;
            pass = (cvk_fourier){.tiles = pass.tiles, .samples.step = left, .length = left, .spacing = 1};
        } while (left > 1);
    }
    return true;
}

/* The tiles of all images lie one after another, and the parts become the W axis. */
static cvk_view product_view(const chain *tensor) {
    const cvk_array *points = &tensor->array;
    cvk_view view = {
        points->view.place, points->view.group, points->view.outer, points->view.channel, {0, 0, points->part}};
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (points->extents.axis[axis] > 1) view.outer = points->view.axis[axis];
    return view;
}

static void solve_cut(cvk_draft draft, cvk_task task, const cut *how) {
    if (task.accumulates) cvk_stage(&draft, &task, CVK_FILTER, cvk_sum_type(task.conv.in.place.type), task.conv.c);
    cvk_conv product = {
        .n = task.conv.n,
        .c = task.conv.c,
        .k = task.conv.k,
        .input = {1, 1, 3},
        .output = {1, 1, 2},
        .taps = {1, 1, 2},
        .stride = {1, 1, 1},
        .dilation = {1, 1, 1},
        .upsample = {1, 1, 1},
    };
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        const char *filter_order = task.correlates ? "cpwhdng" : "n|cpwhdg";
        chain tensor = {operand,
                        cvk_moment_of(&task, operand),
                        operand == CVK_FILTER ? filter_order : "c|pwhdng",
                        {cvk_extents_of(&task.conv, operand), .view = *cvk_view_of(&task.conv, operand)}};
        if (!add_chain(&draft, &task.conv, how, &tensor)) return;
        *cvk_view_of(&product, operand) = product_view(&tensor);
        product.groups = tensor.array.extents.groups;
    }
    draft.transform.trait = CVK_USES_FFT;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        product.n *= how->axes[axis].tiles;
        draft.transform.length[axis] = how->axes[axis].length;
    }
    const int64_t *length = draft.transform.length;
    cvk_note(&draft, "%" PRId64 "x%" PRId64 "x%" PRId64, length[CVK_D], length[CVK_H], length[CVK_W]);
    cvk_solve_points(draft, product, task.correlates);
}

static const char too_long[] = "would need too long a transform: the limits are 2^24 samples an axis and 10 passes";

void cvk_solve_fft(cvk_draft draft, const cvk_task *task) {
    cut whole;
    if (cut_up(&task->conv, 0, &whole))
        solve_cut(draft, *task, &whole);
    else
        cvk_refuse(&draft, too_long);
}

static bool have_same_lengths(const cut *a, const cut *b) {
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (a->axes[axis].length != b->axes[axis].length) return false;
    return true;
}

void cvk_solve_fft_tiling(cvk_draft draft, const cvk_task *task) {
    cut last = {0};
    for (int size = 0; size < TILE_SIZES; size++) {
        cut tiled;
        if (!cut_up(&task->conv, SMALLEST_TILE << size, &tiled)) {
            cvk_refuse(&draft, too_long);
            return;
        }
        if (!have_same_lengths(&tiled, &last)) solve_cut(draft, *task, &tiled);
        last = tiled;
    }
}
