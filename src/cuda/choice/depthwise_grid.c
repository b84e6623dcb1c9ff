/* Which layers the depthwise kernels take, and how a choice divides one among threads. */
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/depthwise.h"
#include "cuda/choice/taps.h"

/* The last keeps coordinates, counts of strips, and strides in bytes within 32 bits. */
enum { MOST_TAPS = 96, MOST_LAGS = 31, MOST_STRIDE = 4, MOST_DILATION = 1024, LARGEST_SIZE = 1 << 28 };

static bool is_short_float(int32_t type) { return type == CVK_F16 || type == CVK_BF16 || type == CVK_F32; }

/* The most bytes, up to 16, that every pixel's channels can be cut into. */
static int64_t chunk_bytes(const cvk_conv *conv, const cvk_view *view) {
    const int64_t counts = conv->groups | view->outer | view->axis[CVK_D] | view->axis[CVK_H] | view->axis[CVK_W];
    const int64_t bytes = counts * cvk_type_bytes(view->place.type) | view->place.alignment | 16;
    return bytes & -bytes;
}

static bool accepts_axis(const cvk_conv *conv, int axis) {
    const int64_t scaling = conv->stride[axis] * conv->upsample[axis], dilation = conv->dilation[axis];
    if (conv->taps[axis] < 1 || conv->taps[axis] > MOST_TAPS || scaling > MOST_STRIDE || dilation > MOST_DILATION)
        return false;
    if (axis != CVK_D && (scaling > conv->taps[axis] || (scaling > 1 && dilation > 1) || dilation > conv->output[axis]))
        return false;
    return cvk_max(cvk_max(conv->input[axis], conv->output[axis]), llabs(conv->pad[axis])) < LARGEST_SIZE &&
           cvk_max(llabs(conv->in.axis[axis]), llabs(conv->out.axis[axis])) < LARGEST_SIZE / dilation &&
           llabs(conv->filter.axis[axis]) < LARGEST_SIZE / MOST_TAPS;
}

static bool accepts(const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    const bool correlates = cvk_correlates(primitive->kind);
    const cvk_view *other = correlates ? &conv->out : &conv->filter, *result = correlates ? &conv->filter : &conv->out;
    if (conv->c != 1 || conv->k != 1 || conv->in.group != 1 || conv->out.group != 1 || primitive->sums_only ||
        !is_short_float(conv->in.place.type) || other->place.type != conv->in.place.type ||
        !is_short_float(result->place.type))
        return false;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (!accepts_axis(conv, axis)) return false;
    return cvk_volume(conv->taps) <= MOST_TAPS && conv->taps[CVK_H] <= MOST_LAGS &&
           cvk_conv_pixels(conv) < LARGEST_SIZE &&
           conv->groups < LARGEST_SIZE / cvk_max(MOST_TAPS, llabs(conv->filter.group));
}

int64_t cvk_depthwise_widest_vector(const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    if (!accepts(primitive)) return 0;
    return cvk_min(chunk_bytes(conv, &conv->in) / cvk_type_bytes(conv->in.place.type),
                   chunk_bytes(conv, &conv->out) / cvk_type_bytes(conv->out.place.type));
}

/* The rows or columns of one residue of the dilation. */
static int64_t extent(const cvk_conv *conv, int axis) {
    return cvk_ceil_div(conv->output[axis], conv->upsample[axis] * conv->dilation[axis]);
}

cvk_depthwise_grid cvk_depthwise_form_strips(const cvk_primitive *primitive, const cvk_depthwise_choice *choice) {
    const cvk_conv *conv = &primitive->conv;
    const bool correlates = cvk_correlates(primitive->kind);
    const int64_t across = cvk_ceil_div(extent(conv, CVK_W), choice->columns);
    const int64_t height = cvk_ceil_div(extent(conv, CVK_H), cvk_max(1, choice->tile_rows));
    const int64_t planes = conv->n * conv->output[CVK_D] * conv->dilation[CVK_H] * conv->dilation[CVK_W];
    return (cvk_depthwise_grid){
        .conv = conv,
        .correlates = correlates,
        .choice = *choice,
        .chunk_bytes = cvk_min(chunk_bytes(conv, &conv->in), correlates ? chunk_bytes(conv, &conv->out) : 16),
        .lags = cvk_ceil_div(cvk_period_reach(conv, CVK_H), conv->stride[CVK_H]),
        .span = (choice->columns - 1) * conv->stride[CVK_W] + cvk_period_reach(conv, CVK_W),
        .lines = conv->taps[CVK_D] * conv->stride[CVK_H],
        .pixel_bytes = cvk_type_bytes(conv->in.place.type) * 32 * choice->vector,
        .vectors = conv->groups / choice->vector,
        .across = across,
        .height = height,
        .strips = planes * across * (choice->tile_rows ? height : 1),
    };
}

/* Whether each warp of a block has its own share of the bundle. */
static bool shares_strips(const cvk_depthwise_grid *grid) { return grid->correlates && !grid->choice.whole_pixels; }

void cvk_depthwise_form_bundles(cvk_depthwise_grid *grid) {
    const int64_t warps = grid->choice.warps, shares = shares_strips(grid) ? warps : 1;
    grid->team_blocks = cvk_ceil_div(grid->choice.share_strips * grid->vectors, 32 * warps / shares);
    grid->bundle_strips = grid->choice.share_strips * shares;
    grid->bundles = cvk_ceil_div(grid->strips, grid->bundle_strips);
}

void cvk_depthwise_form_teams(cvk_depthwise_grid *grid) {
    grid->teams = grid->choice.tile_rows ? 1 : cvk_ceil_div(grid->bundles * grid->height, grid->choice.rows_per_team);
}

int64_t cvk_depthwise_stage_bytes(const cvk_depthwise_grid *grid) {
    const int64_t pass = 32 * grid->chunk_bytes;
    return grid->lines * cvk_round_up(grid->span * grid->pixel_bytes, pass) +
           (grid->correlates ? cvk_round_up(grid->choice.columns * grid->pixel_bytes, pass) : 0);
}

int64_t cvk_depthwise_shared_bytes(const cvk_depthwise_grid *grid) {
    const int64_t taps = cvk_volume(grid->conv->taps), ring = grid->choice.stages * cvk_depthwise_stage_bytes(grid);
    if (grid->choice.tile_rows) return 0;
    return grid->choice.warps * (grid->correlates ? cvk_max(ring, (taps * grid->choice.vector | 1) * 32 * 4)
                                                  : ring + taps * grid->pixel_bytes);
}

int64_t cvk_depthwise_blocks_per_sm(const cvk_gpu *gpu, const cvk_depthwise_grid *grid) {
    const int64_t bytes = cvk_depthwise_shared_bytes(grid);
    if (bytes > gpu->shared_per_block) return 0;
    return cvk_min(grid->choice.sm_warps / grid->choice.warps, gpu->shared_per_sm / (bytes + CVK_SHARED_RESERVED));
}
