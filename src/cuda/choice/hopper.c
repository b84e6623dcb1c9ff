/* The kernels of hopper.cu. Their names run hopper_LOADER_MxNxK, then _splitS for a cluster of S blocks on each tile,
 * _xB for B blocks an SM, _resident for a filter that is loaded once, and _direct for stores without TMA. */
#include "cuda/choice/hopper.h"

#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/tma.h"

_Static_assert(sizeof(cvk_hopper_choice) <= CVK_CHOICE_BYTES, "a kernel holds its choice");

enum {
    ELEMENT_BYTES = 2,
    WIDTH_UNIT = 16,
    WIDEST = 256,
    MOST_SUMS = 128, /* to a thread */
    MOST_STAGES = 12,
    FEWEST_RESIDENT_STAGES = 4,
    BARRIER_BYTES = 16 * MOST_STAGES + 8,
    SWIZZLE_PERIOD = 1024
};

static const struct { int32_t rows, warpgroups; } heights[] = {{64, 1}, {128, 2}, {192, 3}, {256, 2}};

static const int32_t cluster_sizes[] = {2, 3, 4, 6, 8};

static int32_t threads_of(const cvk_hopper_choice *choice) {
    return 128 * choice->warpgroups + (choice->gathers ? 128 : 64);
}

static int32_t sums_per_thread(const cvk_hopper_choice *choice) {
    return choice->tile.m * choice->tile.n / (128 * choice->warpgroups);
}

/* As many as leave each thread the registers that it needs not to spill; 0 if even one does not. */
static int32_t most_blocks_per_sm(const cvk_hopper_choice *choice) {
    const int64_t multiplying = sums_per_thread(choice) + (choice->staged_columns ? 32 : 40);
    const int64_t gathering = choice->gathers ? 40 + choice->tile.m * 7 / 16 : 0;
    const int64_t registers = cvk_max(32, cvk_round_up(cvk_max(multiplying, gathering), 8));
    /* Each quarter of an SM has its own registers and takes whole warps. */
    const int64_t warps = CVK_REGISTERS_PER_SM / 4 / 32 / registers * 4;
    return (int32_t)cvk_min(4, warps * 32 / threads_of(choice));
}

static int64_t epilogue_bytes(const cvk_hopper_choice *choice) {
    const cvk_tile tile = choice->tile;
    if (choice->splits > 1) return cvk_round_up(tile.m * tile.n / 256, choice->splits) * 256 * (int64_t)sizeof(float);
    return choice->staged_columns ? tile.m * cvk_round_up(tile.n, choice->staged_columns) * ELEMENT_BYTES : 0;
}

/* Gives the ring all the shared memory that it can use. False if that is too little. */
static bool lay_out_ring(const cvk_gpu *gpu, int64_t tiles, cvk_hopper_choice *choice) {
    const int64_t row = (int64_t)choice->tile.k * ELEMENT_BYTES, image = choice->tile.m * row,
                  filter = choice->tile.n * row;
    const int64_t room =
        cvk_min(gpu->shared_per_block, gpu->shared_per_sm / choice->blocks_per_sm - CVK_SHARED_RESERVED) -
        SWIZZLE_PERIOD - BARRIER_BYTES;
    const int64_t rounds = cvk_ceil_div(tiles, choice->blocks), epilogue = epilogue_bytes(choice);
    const int64_t useful = cvk_min(MOST_STAGES, rounds * choice->steps);
    cvk_ring_layout *ring = &choice->ring;
    const int64_t fixed = ring->resident ? choice->steps * filter : 0, stage = image + (ring->resident ? 0 : filter);

    /* After a block's only tile the ring is free, at the price of waiting for every warp to be done with it. */
    const bool reuses_ring = rounds == 1 && (choice->splits > 1 || fixed + useful * stage + epilogue > room);
    const int64_t stages = cvk_min(useful, (room - fixed - (reuses_ring ? 0 : epilogue)) / stage);
    if (epilogue > room || stages < cvk_min(useful, ring->resident ? FEWEST_RESIDENT_STAGES : 2)) return false;
    const int64_t ring_bytes = cvk_round_up(fixed + stages * stage, SWIZZLE_PERIOD);
    ring->stages = (int)stages;
    ring->filter_at = (int)(stages * image);
    ring->staging_at = reuses_ring ? 0 : (int)ring_bytes;
    ring->barriers_at = (int)cvk_max(ring_bytes, ring->staging_at + epilogue);
    return true;
}

static void offer(const cvk_listing *listing, const cvk_conv *conv, int64_t tiles, cvk_hopper_choice choice) {
    if (choice.blocks_per_sm > most_blocks_per_sm(&choice) || !lay_out_ring(listing->gpu, tiles, &choice)) return;
    cvk_kernel kernel = {.seconds = cvk_hopper_seconds(listing->gpu, conv, &choice), .uses_matrix_units = true};
    char split[] = "_split?", blocks[] = "_x?";
    split[sizeof split - 2] = (char)('0' + choice.splits);
    blocks[sizeof blocks - 2] = (char)('0' + choice.blocks_per_sm);
    snprintf(kernel.name, sizeof kernel.name, "hopper_%s_%dx%dx%d%s%s%s%s", choice.gathers ? "gather" : "tma",
             choice.tile.m, choice.tile.n, choice.tile.k, choice.splits > 1 ? split : "",
             choice.blocks_per_sm > 1 ? blocks : "", choice.ring.resident ? "_resident" : "",
             choice.splits > 1 || choice.staged_columns ? "" : "_direct");
    cvk_list_kernel(listing, &kernel, &choice, sizeof choice);
}

static void offer_persistent(const cvk_listing *listing, const cvk_conv *conv, int64_t tiles,
                             cvk_hopper_choice choice) {
    const int64_t sms = listing->gpu->sms, columns = cvk_ceil_div(conv->k, choice.tile.n) * conv->groups;
    for (choice.blocks_per_sm = 1; choice.blocks_per_sm <= 4; choice.blocks_per_sm++) {
        const int64_t slots = sms * choice.blocks_per_sm;
        choice.blocks = (int32_t)cvk_min(tiles, slots);
        choice.ring.resident = false;
        offer(listing, conv, tiles, choice);
        if (tiles <= slots) return;

        /* A block keeps its columns, and so its filter, if the grid is a multiple of the tiles across. */
        choice.blocks = (int32_t)(slots / columns * columns);
        choice.ring.resident = true;
        if (choice.blocks && conv->phase_count == 1) offer(listing, conv, tiles, choice);
    }
}

static void offer_splits(const cvk_listing *listing, const cvk_conv *conv, int64_t tiles, cvk_hopper_choice choice) {
    const int64_t steps = choice.steps;
    for (int i = 0; i < CVK_COUNT(cluster_sizes) && conv->phase_count == 1; i++) {
        choice.splits = cluster_sizes[i];
        choice.steps = (int32_t)cvk_ceil_div(steps, choice.splits);
        const int64_t blocks_per_sm =
            cvk_ceil_div(tiles * choice.splits, cvk_sms_for_clusters(listing->gpu, choice.splits));
        if (blocks_per_sm > 2 || choice.steps < 2 || !cvk_splits_evenly(steps, choice.splits)) continue;
        choice.blocks_per_sm = (int32_t)blocks_per_sm;
        choice.blocks = (int32_t)tiles;
        offer(listing, conv, tiles, choice);
    }
}

/* A box may overhang the tile only where the tensor's edge cuts it off. */
static int32_t box_columns(const cvk_conv *conv, int32_t width) {
    int32_t columns = 64;
    while (width >= conv->k ? columns / 2 >= width : width % columns) columns /= 2;
    return columns;
}

static void offer_tile(const cvk_listing *listing, const cvk_conv *conv, cvk_hopper_choice choice, bool can_stage) {
    const int64_t tiles = cvk_tile_count(conv, choice.tile);
    if (sums_per_thread(&choice) > MOST_SUMS) return;
    offer_splits(listing, conv, tiles, choice);
    offer_persistent(listing, conv, tiles, choice);
    choice.staged_columns = box_columns(conv, choice.tile.n);
    if (can_stage) offer_persistent(listing, conv, tiles, choice);
}

/* A width is worth trying if it is the narrowest to cut the channels into that many parts, and either cuts them into
 * nearly the fewest, which may fill the last wave better, or is a power of two. */
static bool is_useful_width(int64_t k, int64_t width) {
    const int64_t parts = cvk_ceil_div(k, width), fewest = cvk_ceil_div(k, WIDEST);
    const bool power_of_two = !(width & (width - 1));
    if (power_of_two && k >= 4 * width) return true;
    return cvk_round_up(cvk_ceil_div(k, parts), WIDTH_UNIT) == width && (parts <= 2 * fewest + 2 || power_of_two);
}

static void offer_loader(const cvk_listing *listing, const cvk_conv *conv, bool gathers, int32_t depth) {
    const bool can_stage = cvk_tma_can_store(conv);
    cvk_hopper_choice choice = {.tile.k = depth, .gathers = gathers, .splits = 1};
    choice.steps = (int32_t)(gathers ? cvk_gather_steps(conv, choice.tile) : cvk_tma_steps(conv, depth));
    for (choice.tile.n = WIDTH_UNIT; choice.tile.n <= WIDEST; choice.tile.n += WIDTH_UNIT) {
        /* Gathering threads hold state for each of their rows, and have too few registers for large tiles. */
        if (!is_useful_width(conv->k, choice.tile.n) || (gathers && choice.tile.n > 128)) continue;
        for (int i = 0; i < CVK_COUNT(heights) && !(gathers && heights[i].rows > 128); i++) {
            choice.tile.m = heights[i].rows;
            choice.warpgroups = heights[i].warpgroups;
            offer_tile(listing, conv, choice, can_stage);
            if (conv->phase_count == 1 && choice.tile.m >= cvk_phase_pixels(conv, conv->phases)) break;
        }
    }
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    if (listing->gpu->architecture != CVK_HOPPER || cvk_type_bytes(conv->in.place.type) != ELEMENT_BYTES ||
        !cvk_fits_matrix_kernels(conv))
        return;
    offer_loader(listing, conv, true, CVK_GATHER_ROW_BYTES / ELEMENT_BYTES);
    /* A shallower step is only worth having if it spares a quarter of the zeros that fill a tap's last step. */
    int64_t padded = INT64_MAX;
    for (int32_t depth = 64; depth >= 16; depth /= 2) {
        if (conv->c <= depth / 2 && depth > 16) continue;
        if (cvk_round_up(conv->c, depth) > padded / 4 * 3 || !cvk_tma_can_load(conv, depth)) continue;
        offer_loader(listing, conv, false, depth);
        padded = cvk_round_up(conv->c, depth);
    }
}

static void define_wgmma(cvk_program *program, int32_t type, int32_t width) {
    const char *name = cvk_type(type)->name;
    const int sums = width / 2;
    cvk_program_append(program,
                       "#define WGMMA_TEXT \"{ .reg .pred add; setp.ne.b32 add, %%%d, 0; "
                       "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%%0",
                       sums + 2, width, name, name);
    for (int i = 1; i < sums; i++) cvk_program_append(program, ",%%%d", i);
    cvk_program_append(program, "}, %%%d, %%%d, add, 1, 1, 0, 0; }\"\n#define WGMMA_SUMS(d) \"+f\"(d[0])", sums,
                       sums + 1);
    for (int i = 1; i < sums; i++) cvk_program_append(program, ",\"+f\"(d[%d])", i);
    cvk_program_append(program, "\n");
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const cvk_hopper_choice *choice = chosen;
    const cvk_conv *conv = &step->primitive.conv;
    cvk_define_tile(program, conv, choice->tile);
    cvk_define(program, "WARPGROUPS", choice->warpgroups);
    cvk_define(program, "BLOCKS_PER_SM", most_blocks_per_sm(choice));
    cvk_define(program, "GATHER", choice->gathers);
    cvk_define(program, "STAGED_COLUMNS", choice->staged_columns);
    cvk_define(program, "SPLIT", choice->splits > 1);
    define_wgmma(program, conv->in.place.type, choice->tile.n);

    cvk_fill_matrix_arguments(&launch->arguments.matrix, conv, choice->tile, choice->splits);
    launch->arguments.matrix.ring = choice->ring;
    if (choice->gathers)
        cvk_define_gather(program, conv);
    else
        cvk_tma_plan_loads(conv, choice->tile, launch);
    if (choice->staged_columns) launch->maps[CVK_MAP_OUT] = cvk_tma_output_map(conv, choice->staged_columns);
    launch->blocks[0] = choice->blocks;
    launch->blocks[1] = choice->splits;
    launch->threads = threads_of(choice);
    launch->shared_bytes = choice->ring.barriers_at + BARRIER_BYTES;
    launch->clusters = choice->splits > 1;
    launch->takes_maps = true;
}

const cvk_kernel_source cvk_hopper_source = {"hopper", CVK_CONTRACT, list, configure};
