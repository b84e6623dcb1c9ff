#include "cuda/choice/planes.h"

#include "core/arithmetic.h"
#include "core/types.h"

enum {
    CHUNK_BYTES = 16,
    FEWEST_TILES_DOWN = 4,
    MOST_REGISTERS = 255,
    MOST_THREADS_PER_SM = 1536,
    MOST_BLOCKS_PER_SM = 16
};

enum { MOST_WAVES = 6, FEWEST_STEPS = 6 };

static int32_t floor_of(int32_t a, int32_t b) { return a / b - (a % b < 0); }

/* The size of the fewest equal pieces of up to `most`. */
static int32_t even_piece(int64_t count, int64_t most) {
    return (int32_t)cvk_ceil_div(count, cvk_ceil_div(count, most));
}

static cvk_planes_axis out_axis(int64_t outputs, int32_t tile, int32_t spread) {
    return (cvk_planes_axis){(int32_t)outputs,
                             spread,
                             (int32_t)cvk_ceil_div(outputs, (int64_t)tile * spread),
                             tile,
                             tile,
                             (int32_t)cvk_min(tile, outputs)};
}

static cvk_planes_axis in_axis(const cvk_conv *conv, int axis, const cvk_planes_axis *out) {
    const int32_t upsample = (int32_t)conv->upsample[axis], pad = (int32_t)conv->pad[axis],
                  first = -floor_of(pad, upsample);
    const int64_t last = (out->window - 1) * conv->stride[axis] + (conv->taps[axis] - 1) * conv->dilation[axis] - pad;
    cvk_planes_axis in = *out;
    in.extent = (int32_t)conv->input[axis];
    in.advance = out->window * (int32_t)conv->stride[axis] / upsample;
    in.window = floor_of((int32_t)last, upsample) - first + 1;
    in.used = out->extent > out->window ? in.window : (int32_t)cvk_min(in.window, in.extent);
    return in;
}

/* Whether a view's rows, or its planes, follow each other closely enough to move as one run. */
static bool follows(int64_t stride, int64_t length, bool written) {
    return stride >= length && stride <= (written ? length : length + length / 2);
}

static bool has_flat_rows(const cvk_view *view, const int64_t *sizes, bool written) {
    return sizes[CVK_H] == 1 || follows(view->axis[CVK_H], sizes[CVK_W], written);
}

static bool has_flat_planes(const cvk_view *view, const int64_t *sizes, bool written) {
    return has_flat_rows(view, sizes, written) &&
           follows(view->group, (sizes[CVK_H] - 1) * view->axis[CVK_H] + sizes[CVK_W], written);
}

/* A block takes whole planes if it can, else whole rows. */
static void seat_threads(cvk_planes_tiling *tiling) {
    const cvk_conv *conv = tiling->conv;
    const int32_t *tile = tiling->choice.tile, most = tiling->choice.most_threads;
    const int64_t down = cvk_ceil_div(conv->output[CVK_H], tile[0]),
                  across = cvk_ceil_div(conv->output[CVK_W], tile[1]);
    const int32_t columns = even_piece(across, most / cvk_min(down, FEWEST_TILES_DOWN)),
                  rows = even_piece(down, most / columns);
    const bool flat = has_flat_planes(&conv->in, conv->input, false) &&
                      has_flat_planes(&conv->out, conv->output, !tiling->correlates);
    tiling->planes = flat && down * across <= most ? even_piece(conv->groups, most / (down * across)) : 1;
    tiling->threads = (int32_t)cvk_round_up((int64_t)tiling->planes * rows * columns, 32);
    for (int i = 0; i < 2; i++) {
        tiling->out.axes[i] = out_axis(conv->output[CVK_H + i], tile[i], i ? columns : rows);
        tiling->in.axes[i] = in_axis(conv, CVK_H + i, &tiling->out.axes[i]);
    }
}

static void lay_out(cvk_planes_region *region, const cvk_view *view, int32_t planes, bool written) {
    const cvk_planes_axis *rows = &region->axes[0], *columns = &region->axes[1];
    const int32_t size = (int32_t)cvk_type_bytes(view->place.type), chunk = CHUNK_BYTES / size;
    const int64_t steps = view->group | view->outer | view->axis[CVK_H] | view->place.alignment / size |
                          (written ? columns->extent : 0) |
                          (written || columns->spread * columns->blocks > 1 ? columns->advance : 0);
    region->size = size;
    region->unit = (int32_t)(steps & -steps);
    region->row_stride = (int32_t)view->axis[CVK_H];
    region->by_rows =
        rows->extent > 1 && (columns->blocks > 1 || !follows(region->row_stride, columns->extent, written));
    /* Runs of their own get room for the chunks at their ends. */
    region->pitch = region->by_rows
                        ? (int32_t)cvk_round_up(cvk_planes_reach(columns), chunk) + chunk + region->row_stride % chunk
                        : region->row_stride;
    region->plane_pitch = planes > 1 ? (int32_t)view->group : 0;
    const int32_t last_plane = (planes - 1) * region->plane_pitch;
    const int64_t run =
        cvk_min(cvk_planes_reach(columns), columns->extent) +
        (region->by_rows ? 0 : last_plane + (cvk_min(cvk_planes_reach(rows), rows->extent) - 1) * region->pitch);
    const int64_t span = last_plane + (cvk_planes_reach(rows) - 1L) * region->pitch + cvk_planes_reach(columns);
    region->chunks = (int32_t)cvk_ceil_div(run + chunk - (columns->blocks > 1 ? 1 : region->unit), chunk);
    region->bytes = (int32_t)(cvk_ceil_div(span, chunk) + 3) * CHUNK_BYTES;
}

static int32_t register_count(const cvk_planes_tiling *tiling) {
    const int32_t *tile = tiling->choice.tile;
    return (int32_t)cvk_round_up(
        cvk_volume(tiling->conv->taps) + (int64_t)tile[0] * tile[1] + tiling->in.axes[1].used + 32, 8);
}

/* Sets the shared memory and the blocks that an SM holds. */
static void use_stages(const cvk_gpu *gpu, cvk_planes_tiling *tiling, int32_t stages) {
    const int64_t totals = tiling->correlates ? cvk_volume(tiling->conv->taps) * (tiling->threads + 32) * 4 : 0;
    const int32_t out_slots = tiling->correlates ? stages : tiling->staged;
    tiling->stages = stages;
    tiling->shared_bytes =
        (int32_t)cvk_max(totals, CVK_PLANES_ZERO_BYTES + stages * tiling->in.bytes + out_slots * tiling->out.bytes);
    /* Each quarter of an SM has its own registers. */
    const int32_t warps = CVK_REGISTERS_PER_SM / 4 / 32 / register_count(tiling) * 4;
    tiling->blocks_per_sm = (int32_t)cvk_min(
        cvk_min(warps * 32L, MOST_THREADS_PER_SM) / tiling->threads,
        cvk_min(MOST_BLOCKS_PER_SM, gpu->shared_per_sm / (tiling->shared_bytes + CVK_SHARED_RESERVED)));
}

/* Memory is used best by blocks that are short, since SMs then take as many as they can manage. In correlating a block
 * has to make up for adding its sums. */
static void share_out(const cvk_gpu *gpu, cvk_planes_tiling *tiling) {
    const int64_t resident = cvk_min((int64_t)gpu->sms * tiling->blocks_per_sm, tiling->steps);
    const int64_t short_blocks =
        tiling->correlates ? cvk_min(MOST_WAVES * resident, tiling->steps / FEWEST_STEPS) : tiling->steps;
    const int64_t blocks = tiling->choice.persistent ? resident : short_blocks;
    tiling->parts = tiling->correlates ? cvk_max(1, blocks / tiling->channel_blocks) : blocks;
}

bool cvk_tile_planes(const cvk_gpu *gpu, const cvk_primitive *primitive, const cvk_planes_choice *choice,
                     cvk_planes_tiling *tiling) {
    const cvk_conv *conv = &primitive->conv;
    *tiling = (cvk_planes_tiling){conv, cvk_correlates(primitive->kind), .choice = *choice};
    if (choice->tile[0] % conv->upsample[CVK_H] || choice->tile[1] % conv->upsample[CVK_W]) return false;
    seat_threads(tiling);
    lay_out(&tiling->in, &conv->in, tiling->planes, false);
    lay_out(&tiling->out, &conv->out, tiling->planes, !tiling->correlates);
    tiling->channel_blocks = cvk_ceil_div(conv->groups, tiling->planes);
    tiling->steps = tiling->channel_blocks * conv->n * tiling->out.axes[0].blocks * tiling->out.axes[1].blocks;
    /* Threads store for themselves only where their neighbours fill the rest of each sector. */
    tiling->staged =
        !tiling->correlates && (tiling->out.unit < choice->tile[1] || tiling->out.unit * tiling->out.size < 8);
    use_stages(gpu, tiling, tiling->correlates || choice->persistent ? 2 : 1);
    share_out(gpu, tiling);
    const int64_t window =
        cvk_max((int64_t)tiling->in.axes[1].window * tiling->in.size, (int64_t)choice->tile[1] * tiling->out.size);
    return tiling->steps <= INT32_MAX && window + 2L * CHUNK_BYTES <= CVK_PLANES_ZERO_BYTES &&
           register_count(tiling) <= MOST_REGISTERS && tiling->blocks_per_sm &&
           tiling->shared_bytes <= gpu->shared_per_block;
}
