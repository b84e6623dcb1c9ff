/* Which layers the banded kernels take, and the search for their best tilings. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "cuda/choice/banded_tiling.h"
#include "cuda/choice/taps.h"

enum { FEWEST_TAPS = 15, MOST_TAPS_ALONG = 255, LARGEST_SIDE = 1 << 24, LONGEST_BOX = 256 };
enum { MOST_CHANNELS = 32, MOST_BLOCKS = 16, MOST_PRODUCTS = 4 * CVK_BAND_WARPS, OFFERED = 6 };

static const int32_t strip_heights[] = {14, 8, 7, 5, 4, 3, 2, 1};

static bool has_short_offsets(const cvk_conv *conv, const cvk_view *view) {
    const int64_t *sizes = cvk_band_sizes(conv, view);
    const double span = fabs((double)view->group) * (double)(cvk_min(conv->groups, MOST_CHANNELS) - 1) +
                        fabs((double)view->axis[CVK_H]) * (double)sizes[CVK_H] +
                        fabs((double)view->axis[CVK_W]) * (double)sizes[CVK_W];
    return span < INT32_MAX / 2 && sizes[CVK_H] <= LARGEST_SIDE && sizes[CVK_W] <= LARGEST_SIDE;
}

static int64_t most_images(const cvk_conv *conv) {
    const int64_t stride = cvk_max(1, cvk_max(llabs(conv->in.outer), llabs(conv->out.outer)));
    return cvk_min(conv->n, 1 + INT32_MAX / 2 / stride);
}

static bool accepts(const cvk_primitive *primitive, const cvk_conv *conv) {
    const int32_t type = conv->in.place.type;
    if (conv->c != 1 || conv->k != 1 || primitive->tabulated || primitive->accumulates) return false;
    if ((type != CVK_F16 && type != CVK_BF16) || conv->out.place.type != type) return false;
    if (primitive->kind == CVK_CONTRACT && conv->filter.place.type != type) return false;
    if (conv->input[CVK_D] != 1 || conv->output[CVK_D] != 1 || conv->taps[CVK_D] != 1 || conv->pad[CVK_D]) return false;
    for (int axis = CVK_H; axis <= CVK_W; axis++)
        if (conv->stride[axis] != 1 || conv->dilation[axis] != 1 || conv->upsample[axis] != 1 || conv->pad[axis] < 0 ||
            conv->pad[axis] >= conv->taps[axis] || conv->taps[axis] > MOST_TAPS_ALONG)
            return false;
    return cvk_volume(conv->taps) >= FEWEST_TAPS && conv->groups <= LARGEST_SIDE && conv->n <= LARGEST_SIDE &&
           llabs(conv->filter.axis[CVK_H]) <= INT32_MAX / MOST_TAPS_ALONG && has_short_offsets(conv, &conv->in) &&
           has_short_offsets(conv, &conv->out);
}

static bool steps_suit_boxes(const cvk_conv *conv, const cvk_view *view) {
    return view->axis[CVK_W] > 0 && (view->axis[CVK_H] > 0 || cvk_band_sizes(conv, view)[CVK_H] == 1) &&
           (view->outer > 0 || conv->n == 1) && view->outer < INT64_C(1) << 38;
}

static bool may_use_boxes(const cvk_band_tiling *tiling) {
    const cvk_conv *conv = tiling->conv;
    return tiling->gpu->architecture == CVK_HOPPER && tiling->in.width == CVK_BAND_TURNS &&
           tiling->out.width == CVK_BAND_TURNS && steps_suit_boxes(conv, &conv->in) &&
           steps_suit_boxes(conv, &conv->out);
}

/* A box is dense, so results that replace the input's patch must not be wider. */
static bool fits_boxes(const cvk_band_tiling *tiling) {
    const cvk_band_patch *in = &tiling->in, *out = &tiling->out;
    return cvk_max(in->rows, out->rows) <= LONGEST_BOX && 8 * cvk_max(in->blocks, out->blocks) <= LONGEST_BOX &&
           (tiling->correlates || in->blocks >= out->blocks);
}

typedef struct {
    cvk_band_tiling tiling;
    cvk_band_counter *count;
    bool may_use_boxes;
    struct {
        cvk_band_choice choice;
        double seconds;
    } best[OFFERED + 1]; /* in order */
    int found;
} search;

/* Small tiles take a fourth stage, to keep enough bytes in flight. */
static bool choose_stages(cvk_band_tiling *tiling, const cvk_band_work *work) {
    enum { SMALL_STAGE = 36000 };
    int32_t *stages = &tiling->choice.stages;
    *stages = tiling->in.bytes + (tiling->correlates ? tiling->out.bytes : 0) < SMALL_STAGE ? 4 : 3;
    while (*stages > 1 && cvk_band_shared_bytes(tiling, work) > tiling->gpu->shared_per_block) --*stages;
    return *stages > 1;
}

/* False if the tile is too large for a block. */
static bool consider(search *state) {
    cvk_band_tiling *tiling = &state->tiling;
    cvk_band_work work;
    cvk_shape_band_patches(tiling);
    if ((tiling->choice.boxed && !fits_boxes(tiling)) || tiling->tiles > INT32_MAX / 2 ||
        !state->count(tiling, &work) || !choose_stages(tiling, &work))
        return false;
    const double seconds =
        cvk_estimate_bands(tiling, &work, state->found < OFFERED ? INFINITY : state->best[OFFERED - 1].seconds);
    int place = state->found;
    for (; place > 0 && state->best[place - 1].seconds > seconds; place--) state->best[place] = state->best[place - 1];
    state->best[place].choice = tiling->choice;
    state->best[place].seconds = seconds;
    state->found += state->found < OFFERED;
    return true;
}

/* Forward, every warp needs a product of its own. Channels-last tensors move 8 channels at a time. */
static void try_channels(search *state) {
    cvk_band_tiling *tiling = &state->tiling;
    cvk_band_choice *choice = &tiling->choice;
    const int32_t products = choice->down * choice->across;
    const int32_t fewest = cvk_band_turns(tiling) ? 8 : tiling->correlates ? 1 : CVK_BAND_WARPS / products;
    const int64_t most = cvk_max(fewest, cvk_min(tiling->conv->groups, MOST_PRODUCTS / products));
    for (choice->boxed = 0; choice->boxed <= state->may_use_boxes; choice->boxed++)
        for (choice->channels = fewest; choice->channels <= most && consider(state);) choice->channels *= 2;
}

/* A tile takes whole images if it has the strips for one, and otherwise equal parts of one. */
static void try_heights(search *state) {
    cvk_band_tiling *tiling = &state->tiling;
    cvk_band_choice *choice = &tiling->choice;
    const int64_t per_product = tiling->correlates ? 8 : 16;
    const int64_t strips = cvk_ceil_div(tiling->conv->output[CVK_H], choice->strip_rows);
    const int32_t most_products = cvk_band_turns(tiling) ? 2 : CVK_BAND_WARPS;
    for (choice->down = 1; choice->down * choice->across <= most_products; choice->down *= 2) {
        const int64_t room = choice->down * per_product;
        choice->strips = (int32_t)cvk_ceil_div(strips, cvk_ceil_div(strips, room));
        choice->images = (int32_t)cvk_min(room / choice->strips, most_images(tiling->conv));
        try_channels(state);
    }
}

static int32_t blocks_met(const cvk_band_tiling *tiling) {
    int32_t blocks = 0;
    for (int32_t block = 0; block < tiling->choice.blocks; block++) blocks += cvk_band_reach(tiling, block);
    return blocks;
}

/* Whole rows may start a few columns into their patch, if the band then crosses fewer blocks. */
static void choose_left(cvk_band_tiling *tiling) {
    const int64_t pad = tiling->conv->pad[CVK_W], unit = cvk_max(1, tiling->in.width);
    const bool is_whole = cvk_band_has_whole_rows(tiling);
    tiling->choice.left = (int32_t)cvk_round_up(is_whole ? pad % 8 : pad, unit);
    cvk_shape_band_columns(tiling);
    if (!is_whole) return;
    cvk_band_tiling flush = *tiling;
    flush.choice.left = 0;
    cvk_shape_band_columns(&flush);
    if (blocks_met(&flush) <= blocks_met(tiling) + 1) *tiling = flush;
}

/* Whether no smaller part covers the whole in as few. */
static bool is_tight(int64_t whole, int64_t part) { return cvk_ceil_div(whole, cvk_ceil_div(whole, part)) == part; }

/* Products lie side by side only in wide images. */
static void try_widths(search *state) {
    cvk_band_tiling *tiling = &state->tiling;
    cvk_band_choice *choice = &tiling->choice;
    const int64_t blocks = cvk_ceil_div(tiling->conv->output[CVK_W], 8);
    const int64_t most_cells = tiling->correlates ? 98 : 35; /* of rows x blocks, for the registers */
    for (choice->blocks = (int32_t)cvk_min(blocks, cvk_min(MOST_BLOCKS, most_cells / choice->strip_rows));
         choice->blocks >= cvk_min(blocks, 2); choice->blocks--) {
        if (!is_tight(blocks, choice->blocks)) continue;
        const int64_t most = blocks > 8 ? cvk_min(CVK_BAND_WARPS, cvk_ceil_div(blocks, choice->blocks)) : 1;
        for (choice->across = 1; choice->across <= most; choice->across *= 2) {
            choose_left(tiling);
            try_heights(state);
        }
    }
}

static void offer(const cvk_listing *listing, const cvk_band_choice *choice, double seconds, bool correlates) {
    cvk_kernel kernel = {.seconds = seconds, .uses_matrix_units = true, .partials = correlates ? choice->splits : 0};
    const int length =
        snprintf(kernel.name, sizeof kernel.name, "banded_%dx%d_w%dx%d_c%d%s", choice->strip_rows, 8 * choice->blocks,
                 choice->down, choice->across, choice->channels, choice->boxed ? "_tma" : "");
    if (kernel.partials > 1) snprintf(kernel.name + length, sizeof kernel.name - length, "_parts%d", kernel.partials);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

void cvk_list_bands(const cvk_listing *listing, const cvk_primitive *primitive, cvk_band_counter *count) {
    if (primitive->conv.k != 1) return;
    const cvk_conv conv = cvk_with_taps_restored(&primitive->conv);
    if (!accepts(primitive, &conv)) return;
    search state = {.tiling = cvk_start_band_tiling(listing->gpu, &conv, primitive->kind == CVK_CORRELATE),
                    .count = count};
    state.may_use_boxes = may_use_boxes(&state.tiling);
    for (int i = 0; i < CVK_COUNT(strip_heights); i++) {
        state.tiling.choice.strip_rows = strip_heights[i];
        if (is_tight(conv.output[CVK_H], strip_heights[i])) try_widths(&state);
    }
    for (int i = 0; i < state.found; i++)
        offer(listing, &state.best[i].choice, state.best[i].seconds, state.tiling.correlates);
}
