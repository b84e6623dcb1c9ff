/* A primitive as a matrix product, and the ways in which its operands can be moved. */
#include "cuda/choice/matrix.h"

#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/phases.h"
#include "core/task.h"
#include "core/types.h"

enum { MOST_PHASES = 65535 };

/* Half of the range, which leaves room for a last tile or step that overhangs. */
static const double largest_count = 0x1p30;
/* No matrix kernel's tile has a shorter side, so no grid has more blocks along x than this one gives. */
static const cvk_tile smallest_tile = {32, 16, 16};

static int64_t residue_count(const cvk_conv *conv) {
    return cvk_axis_phase_count(conv, CVK_D) + cvk_axis_phase_count(conv, CVK_H) + cvk_axis_phase_count(conv, CVK_W);
}

static void envelop_axis(const cvk_conv *conv, int axis, cvk_conv *envelope) {
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (int64_t residue = 0; residue < cvk_axis_phase_count(conv, axis); residue++) {
        const cvk_axis_phase part = cvk_phase_on_axis(conv, axis, residue);
        if (!part.taps) continue;
        first = cvk_min(first, -part.pad);
        last = cvk_max(last, (part.taps - 1) * cvk_phase_dilation(conv, axis) - part.pad);
    }
    envelope->pad[axis] = first <= last ? -first : 0;
    envelope->taps[axis] = first <= last ? last - first + 1 : 0;
    envelope->output[axis] = cvk_ceil_div(conv->output[axis], conv->upsample[axis]);
    envelope->out.axis[axis] *= envelope->output[axis] > 1 ? conv->upsample[axis] : 0;
    envelope->dilation[axis] = envelope->upsample[axis] = 1;
}

static bool counts_fit(const cvk_product *product) {
    const cvk_conv *conv = product->conv, *window = &product->envelope;
    double in_span = (double)conv->c * fabs((double)conv->in.channel);
    double filter_span = (double)conv->c * fabs((double)conv->filter.channel);
    double largest = fmax((double)cvk_conv_pixels(window), (double)conv->c * (double)cvk_volume(conv->taps));
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const double reach = fmax(0, (double)window->taps[axis] - 1) * (double)window->dilation[axis];
        in_span += reach * fabs((double)conv->in.axis[axis]);
        filter_span += fmax(0, (double)conv->taps[axis] - 1) * fabs((double)conv->filter.axis[axis]);
        const double extent = (double)cvk_max(conv->input[axis], cvk_axis_reach(window, axis));
        largest = fmax(largest, extent + fabs((double)window->pad[axis]));
        if (!product->lists_residues)
            largest =
                fmax(largest, (double)cvk_max(conv->output[axis], cvk_max(conv->upsample[axis], conv->dilation[axis])));
    }
    largest = fmax(fmax(largest, (double)conv->k), fabs((double)conv->filter.outer));
    return fmax(largest, fmax(in_span, filter_span)) <= largest_count &&
           (double)cvk_tile_count(product, smallest_tile) <= largest_count;
}

static bool has_runs_of(const cvk_view *view, int64_t channels, int64_t bytes) {
    return channels % (bytes / cvk_type_bytes(view->place.type)) == 0 && cvk_view_is_aligned(view, bytes);
}

/* cp.async moves no fewer than four bytes. Without it, elements go one by one. */
static int32_t widest_copy(const cvk_view *view, int64_t channels) {
    int32_t bytes = 16;
    while (bytes > cvk_type_bytes(view->place.type) && !has_runs_of(view, channels, bytes)) bytes /= 2;
    return bytes >= 4 ? bytes : (int32_t)cvk_type_bytes(view->place.type);
}

/* The longest aligned run of adjacent pixels, which may go on from row to row along the axes from `first` on. */
static int32_t pixel_run(const cvk_view *view, const int64_t sizes[CVK_AXES], int first) {
    int64_t length = 1, strides = view->group | view->outer | view->channel;
    bool goes_on = true;
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        goes_on &= axis >= first && (sizes[axis] == 1 || view->axis[axis] == length);
        if (goes_on)
            length *= sizes[axis];
        else
            strides |= view->axis[axis];
    }
    if (length == 1 || view->channel == 1 || cvk_type_bytes(view->place.type) != 2) return 0;
    int32_t run = view->place.alignment / 2;
    while ((length | strides) % run) run /= 2;
    return run;
}

int64_t cvk_pixel_pitch(const cvk_conv *conv) {
    const int64_t *output = conv->output, *strides = conv->out.axis;
    const int64_t axes[][2] = {{output[CVK_W], strides[CVK_W]},
                               {output[CVK_H], strides[CVK_H]},
                               {output[CVK_D], strides[CVK_D]},
                               {conv->n, conv->out.outer}};
    int64_t pitch = conv->k, pixels = 1;
    for (int i = 0; i < CVK_COUNT(axes); pixels *= axes[i++][0]) {
        if (axes[i][0] == 1) continue;
        if (pixels == 1) pitch = axes[i][1];
        if (axes[i][1] != pitch * pixels) return 0;
    }
    return pitch;
}

int32_t cvk_stored_run(const cvk_product *product) {
    enum { SHORTEST_ROW = 16 };
    const cvk_conv *conv = product->conv;
    if (product->correlates || cvk_is_phased(product) || cvk_has_residual(product) ||
        cvk_type_bytes(conv->out.place.type) != 2)
        return 0;
    if (conv->out.channel != 1) return pixel_run(&conv->out, conv->output, CVK_D);
    return !product->vector_stores && conv->k >= SHORTEST_ROW && cvk_pixel_pitch(conv)
               ? widest_copy(&conv->out, conv->k) / 2
               : 0;
}

int32_t cvk_planar_copy(const cvk_product *product, bool mapped) {
    const cvk_conv *conv = product->conv;
    int32_t run = product->correlates ? pixel_run(&conv->out, conv->output, CVK_D) : INT32_MAX;
    if (!mapped) run = (int32_t)cvk_min(run, pixel_run(&conv->in, conv->output, CVK_W));
    for (int axis = product->correlates ? CVK_D : CVK_W; axis < CVK_AXES && !mapped; axis++)
        if (conv->taps[axis] != 1 || conv->stride[axis] != 1 || cvk_axis_is_padded(conv, axis) || conv->pad[axis])
            return 0;
    return run < 2 || cvk_is_phased(product) || product->tabulated || !cvk_volume(conv->taps) ? 0 : 2 * run;
}

/* The image's layout decides, unless so few pixels are summed that storing the gradient takes longer. */
static bool has_taps_fastest(const cvk_conv *conv, bool correlates) {
    enum { FEW_PIXELS = 128 };
    bool taps_are_closer = false;
    for (int axis = 0; axis < CVK_AXES; axis++)
        taps_are_closer |= conv->taps[axis] > 1 && llabs(conv->filter.axis[axis]) < llabs(conv->filter.channel);
    return taps_are_closer && (conv->in.channel != 1 || (correlates && cvk_conv_pixels(conv) <= FEW_PIXELS));
}

bool cvk_describe_product(const cvk_primitive *primitive, cvk_product *product) {
    const cvk_conv *conv = &primitive->conv;
    const bool correlates = primitive->kind == CVK_CORRELATE || primitive->kind == CVK_TABULATE_CORRELATE;
    const int32_t type = cvk_product_type(conv, correlates);
    const cvk_view *other = correlates ? &conv->out : &conv->filter, *result = correlates ? &conv->filter : &conv->out;
    if ((conv->in.place.type != other->place.type && type != CVK_I8) || cvk_phase_count(conv) > MOST_PHASES)
        return false;
    *product = (cvk_product){
        .conv = conv,
        .envelope = *conv,
        .correlates = correlates,
        .atomic = primitive->accumulates,
        .tabulated = primitive->tabulated,
        .type = type,
        .taps_fastest = type == cvk_sum_type(type) && has_taps_fastest(conv, correlates),
        .lists_residues = residue_count(conv) <= RESIDUE_SLOTS,
        .phases = cvk_phase_count(conv),
        .residues = residue_count(conv),
        .bytes = cvk_conv_bytes(conv),
        .has_flat_result = !correlates || cvk_window_pitch(conv, false) == conv->filter.channel,
    };
    for (int axis = 0; axis < CVK_AXES && cvk_is_phased(product); axis++) envelop_axis(conv, axis, &product->envelope);
    const int64_t pixels = cvk_conv_pixels(&product->envelope), window = conv->c * cvk_volume(conv->taps);
    product->rows = correlates ? conv->k : pixels;
    product->columns = correlates ? window : conv->k;
    product->reduction = correlates ? pixels : window;

    const int32_t image_copy = widest_copy(&conv->in, conv->c),
                  other_copy = widest_copy(other, correlates ? conv->k : conv->c);
    const int32_t narrower = (int32_t)cvk_min(image_copy, other_copy);
    /* `contract` finds one window point for both copies, and either both are asynchronous or neither is. */
    const bool apart = correlates && narrower >= 4;
    product->a_copy = apart ? other_copy : narrower;
    product->b_copy = apart ? image_copy : narrower;
    const int64_t stored_bytes = cvk_type_bytes(result->place.type) == 2 ? 16 : 2 * cvk_type_bytes(result->place.type);
    product->vector_stores = !product->atomic && has_runs_of(result, correlates ? conv->c : conv->k, stored_bytes);
    return counts_fit(product);
}

bool cvk_suits_matrix_units(const cvk_product *product) {
    return product->type != cvk_sum_type(product->type) &&
           (!product->atomic || (product->has_flat_result && product->conv->filter.channel == 1));
}

int64_t cvk_table_length(const cvk_product *product) {
    const cvk_conv *conv = product->conv;
    int64_t longest = conv->c;
    for (int axis = 0; axis < CVK_AXES; axis++)
        longest *= cvk_ceil_div(conv->taps[axis], cvk_phase_tap_step(conv, axis));
    if (product->correlates) longest = product->reduction;
    return product->tabulated ? cvk_round_up(cvk_max(1, longest), CVK_DEEPEST_STEP) : 0;
}

int64_t cvk_table_bytes(const cvk_product *product) {
    return cvk_table_length(product) * product->phases * (int64_t)sizeof(cvk_entry);
}

int64_t cvk_tile_count(const cvk_product *product, cvk_tile tile) {
    return cvk_ceil_div(product->rows, tile.m) * cvk_ceil_div(product->columns, tile.n) * product->conv->groups;
}

/* Each phase's last step may be a part of one. With no taps at all there is one step, over zeros. */
int64_t cvk_gather_steps(const cvk_product *product, cvk_tile tile) {
    const int64_t ragged =
        product->conv->c % tile.k ? cvk_min(product->phases, cvk_volume(product->conv->taps)) - 1 : 0;
    return cvk_max(1, cvk_ceil_div(product->reduction, tile.k) + ragged);
}

int32_t cvk_image_type(const cvk_product *product) {
    return product->type == CVK_TF32 ? CVK_TF32 : product->conv->in.place.type;
}

int32_t cvk_other_type(const cvk_product *product) {
    const cvk_view *other = product->correlates ? &product->conv->out : &product->conv->filter;
    return product->type == CVK_TF32 ? CVK_TF32 : other->place.type;
}

/* One padded axis counts as two, so that 1D and 2D layers share their kernels. */
int32_t cvk_padded_axes(const cvk_product *product) {
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (cvk_axis_is_padded(&product->envelope, axis)) return axis == CVK_D ? 3 : 2;
    return 0;
}
