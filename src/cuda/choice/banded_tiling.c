#include "cuda/choice/banded_tiling.h"

#include "core/arithmetic.h"
#include "cuda/choice/taps.h"

enum { BARRIER_BYTES = 32 };

/* The elements of a row that one access can move, or CVK_BAND_TURNS. */
static int32_t access_width(const cvk_conv *conv, const cvk_view *view) {
    const int64_t outer_strides = view->outer | view->axis[CVK_H];
    if (view->group == 1 && view->place.alignment >= 16 && (outer_strides | view->axis[CVK_W] | conv->groups) % 8 == 0)
        return CVK_BAND_TURNS;
    int32_t width = view->axis[CVK_W] == 1 ? (int32_t)cvk_min(8, view->place.alignment / 2) : 1;
    while ((outer_strides | view->group | cvk_band_sizes(conv, view)[CVK_W]) % width) width /= 2;
    return width;
}

static int32_t floor_eighth(int64_t value) { return (int32_t)((value - (value & 7)) / 8); }

static bool is_paired(const cvk_band_tiling *tiling) {
    return cvk_band_turns(tiling) && tiling->choice.channels > 8 && !tiling->choice.boxed;
}

static int32_t block_bytes(const cvk_band_tiling *tiling) {
    return tiling->choice.boxed ? 16 * tiling->choice.channels : is_paired(tiling) ? 32 : 16;
}

/* Room for `rows` and `blocks`, laid out as kernels/banded_patch.cuh asks. */
static void lay_out(cvk_band_patch *patch, const cvk_band_tiling *tiling, int32_t rows, int32_t blocks) {
    const cvk_band_choice *choice = &tiling->choice;
    const int32_t block = block_bytes(tiling);
    patch->pitch = block * blocks;
    patch->strip_bytes = choice->strip_rows * patch->pitch;
    if (choice->boxed) {
        patch->image_bytes = rows * patch->pitch;
        patch->bytes = patch->plane_bytes = choice->images * patch->image_bytes;
        return;
    }
    patch->strip_bytes |= block;
    const int32_t used =
        (rows - 1) / choice->strip_rows * patch->strip_bytes + ((rows - 1) % choice->strip_rows + 1) * patch->pitch;
    patch->image_bytes = used + ((choice->strips * patch->strip_bytes - used) & (8 * block - 1));
    patch->plane_bytes = (int32_t)cvk_round_up((choice->images - 1) * patch->image_bytes + used, 128);
    patch->bytes = choice->channels * 16 / block * patch->plane_bytes + 128;
}

/* A patch that spans an axis leaves out that axis's padding. */
void cvk_shape_band_columns(cvk_band_tiling *tiling) {
    const cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    const int64_t offset = conv->pad[CVK_W] - choice->left;
    tiling->out.blocks = choice->across * choice->blocks;
    tiling->first_distance = (int32_t)cvk_max(floor_eighth(-offset), 1 - choice->blocks);
    tiling->last_distance = floor_eighth(conv->taps[CVK_W] + 6 - offset);
    tiling->in.blocks = tiling->out.blocks + tiling->last_distance;
    if (cvk_band_has_whole_rows(tiling))
        tiling->in.blocks = (int32_t)cvk_min(tiling->in.blocks, cvk_ceil_div(conv->input[CVK_W] + choice->left, 8));
    tiling->last_distance = (int32_t)cvk_min(tiling->last_distance, tiling->in.blocks - 1);
    tiling->read_blocks = (int32_t)cvk_min(choice->blocks + tiling->last_distance, tiling->in.blocks);
    tiling->tiles_across = cvk_ceil_div(conv->output[CVK_W], 8 * (int64_t)tiling->out.blocks);
}

void cvk_shape_band_patches(cvk_band_tiling *tiling) {
    const cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    cvk_band_patch *in = &tiling->in, *out = &tiling->out;
    tiling->zero_bytes =
        (int32_t)cvk_round_up(128 + block_bytes(tiling) * (cvk_max(tiling->read_blocks, choice->blocks) - 1),
                              cvk_max(128, block_bytes(tiling)));
    out->rows = choice->strips * choice->strip_rows;
    tiling->tiles_down = cvk_ceil_div(conv->output[CVK_H], out->rows);
    tiling->top = tiling->tiles_down > 1 ? (int32_t)conv->pad[CVK_H] : 0;
    in->rows = (int32_t)(tiling->tiles_down > 1 ? out->rows + conv->taps[CVK_H] - 1 : conv->input[CVK_H]);
    tiling->tiles = cvk_ceil_div(conv->n, choice->images) * tiling->tiles_down * tiling->tiles_across;
    if (tiling->correlates) {
        lay_out(in, tiling, in->rows, in->blocks);
        lay_out(out, tiling, out->rows, out->blocks);
        return;
    }
    const int32_t rows = (int32_t)cvk_max(in->rows, out->rows), blocks = (int32_t)cvk_max(in->blocks, out->blocks);
    lay_out(in, tiling, rows, blocks);
    lay_out(out, tiling, rows, blocks);
}

int32_t cvk_band_reach(const cvk_band_tiling *tiling, int32_t block) {
    const int64_t first = cvk_max(0, block + tiling->first_distance);
    return (int32_t)cvk_max(0, cvk_min(tiling->read_blocks, block + tiling->last_distance + 1) - first);
}

cvk_band_tiling cvk_start_band_tiling(const cvk_gpu *gpu, const cvk_conv *conv, bool correlates) {
    return (cvk_band_tiling){gpu, conv, correlates, .in.width = access_width(conv, &conv->in),
                             .out.width = access_width(conv, &conv->out)};
}

int64_t cvk_band_shared_bytes(const cvk_band_tiling *tiling, const cvk_band_work *work) {
    const int64_t stage = tiling->in.bytes + (tiling->correlates ? tiling->out.bytes : 0);
    return tiling->zero_bytes + tiling->choice.stages * stage + cvk_round_up(work->shared_bytes, 8) + BARRIER_BYTES;
}

/* ---- Launches ---- */

static void define_patch(cvk_program *program, const char *macro, const cvk_band_patch *patch) {
    cvk_program_append(program, "#define %s %d, %d, %d, %d, %d, %d, %d, %d\n", macro, patch->rows, patch->blocks,
                       patch->width, patch->pitch, patch->strip_bytes, patch->image_bytes, patch->plane_bytes,
                       patch->bytes);
}

static void define_tiling(cvk_program *program, const cvk_band_tiling *tiling) {
    const cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    const struct {
        const char *macro;
        int64_t value;
    } macros[] = {{"STRIP_ROWS", choice->strip_rows},
                  {"BLOCKS", choice->blocks},
                  {"DOWN", choice->down},
                  {"ACROSS", choice->across},
                  {"CHANNELS", choice->channels},
                  {"IMAGES", choice->images},
                  {"STRIPS", choice->strips},
                  {"STAGES", choice->stages},
                  {"BOXED", choice->boxed},
                  {"PAIRED", is_paired(tiling)},
                  {"LEFT", choice->left},
                  {"TOP", tiling->top},
                  {"TAPS_H", conv->taps[CVK_H]},
                  {"TAPS_W", conv->taps[CVK_W]},
                  {"PAD_H", conv->pad[CVK_H]},
                  {"PAD_W", conv->pad[CVK_W]},
                  {"FIRST_DISTANCE", tiling->first_distance},
                  {"LAST_DISTANCE", tiling->last_distance},
                  {"ZERO_BYTES", tiling->zero_bytes}};
    for (int i = 0; i < CVK_COUNT(macros); i++) cvk_define(program, macros[i].macro, macros[i].value);
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", (tiling->correlates ? conv->filter : conv->out).place.type);
    define_patch(program, "IN_PATCH", &tiling->in);
    define_patch(program, "OUT_PATCH", &tiling->out);
}

/* A box is as much of a patch as has no gaps, but for stores at most an image's part. */
static cvk_map_layout map_of(const cvk_band_tiling *tiling, const cvk_band_patch *patch) {
    const cvk_conv *conv = tiling->conv;
    const cvk_view *view = patch == &tiling->in ? &conv->in : &conv->out;
    const bool stores = patch == &tiling->out && !tiling->correlates;
    const bool is_dense = !stores && patch->image_bytes == patch->rows * patch->pitch;
    return (cvk_map_layout){
        .rank = 4,
        .type = view->place.type,
        .sizes = {conv->groups, cvk_band_sizes(conv, view)[CVK_W], cvk_band_sizes(conv, view)[CVK_H], conv->n},
        .strides = {2 * view->axis[CVK_W], cvk_max(16, 2 * view->axis[CVK_H]), cvk_max(16, 2 * view->outer)},
        .box = {tiling->choice.channels, 8 * patch->blocks, stores && !cvk_band_stores_images(tiling) ? 1 : patch->rows,
                is_dense ? tiling->choice.images : 1},
        .steps = {1, 1, 1, 1},
        .unswizzled = tiling->choice.channels == 8};
}

void cvk_configure_bands(const cvk_gpu *gpu, const cvk_step *step, const cvk_band_choice *choice, cvk_program *program,
                         cvk_launch *launch, cvk_band_counter *count) {
    const cvk_conv restored = cvk_with_taps_restored(&step->primitive.conv), *conv = &restored;
    cvk_band_tiling tiling = cvk_start_band_tiling(gpu, conv, step->primitive.kind == CVK_CORRELATE);
    cvk_band_work work;
    tiling.choice = *choice;
    cvk_shape_band_columns(&tiling);
    cvk_shape_band_patches(&tiling);
    count(&tiling, &work);
    define_tiling(program, &tiling);

    cvk_banded_arguments *arguments = &launch->arguments.banded;
    arguments->groups = (int)conv->groups;
    arguments->n = (int)conv->n;
    arguments->tiles = (int)tiling.tiles;
    arguments->splits = cvk_make_divisor(choice->splits);
    arguments->tiles_across = cvk_make_divisor(tiling.tiles_across);
    arguments->tiles_down = cvk_make_divisor(tiling.tiles_down);
    arguments->partial_stride = step->partial_stride;
    arguments->conv = cvk_definition_of(conv);
    launch->blocks[0] = (unsigned)cvk_ceil_div(conv->groups, choice->channels);
    launch->blocks[1] = (unsigned)choice->splits;
    launch->threads = 32 * (CVK_BAND_WARPS + CVK_BAND_MOVER_WARPS);
    launch->shared_bytes = (unsigned)cvk_band_shared_bytes(&tiling, &work);
    cvk_define(program, "BARRIERS_AT", launch->shared_bytes - BARRIER_BYTES);
    launch->takes_maps = true;
    if (choice->boxed) {
        launch->maps[CVK_MAP_A] = map_of(&tiling, &tiling.in);
        launch->maps[tiling.correlates ? CVK_MAP_B : CVK_MAP_RESULT] = map_of(&tiling, &tiling.out);
    }
    launch->starts_early = cvk_may_start_early(gpu, step);
}
