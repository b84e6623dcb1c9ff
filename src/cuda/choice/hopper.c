/* The resources and launches of hopper.cu. docs/gpu.md explains its kernels' names. */
#include "cuda/choice/hopper.h"

#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "cuda/choice/tma.h"
#include "cuda/choice/wgmma.h"

_Static_assert(sizeof(cvk_hopper_choice) <= CVK_CHOICE_BYTES, "a kernel holds its choice");

enum {
    STORED_ROWS = 16,
    PATCH_COLUMNS = 16,
    WIDE_BOXES_AT_ONCE = 2,
    RUN_BUFFER_BYTES = 8192, /* for each warpgroup that stores runs */
    MOST_SUMS = 128,         /* to a thread */
    MOST_STAGES = 12,
    MOST_WARPS = 12, /* that multiply */
    FEWEST_RESIDENT_STAGES = 4,
    STAGES_BESIDE_A_RESIDUAL = 4, /* which with room of its own arrives during the last steps */
    BARRIER_BYTES = 16 * MOST_STAGES + 8 * MOST_WARPS,
    SWIZZLE_PERIOD = 1024
};

static const struct { int32_t rows, warpgroups; } heights[] = {{64, 1}, {128, 2}, {192, 3}, {256, 2}};

bool cvk_hopper_height(int index, cvk_hopper_choice *choice) {
    if (index >= CVK_COUNT(heights)) return false;
    choice->tile.m = heights[index].rows;
    choice->warpgroups = heights[index].warpgroups;
    return true;
}

int32_t cvk_box_width(int64_t columns, int32_t width) {
    int32_t box = 64;
    while (box > 16 && (width >= columns ? box / 2 >= width : width % box)) box /= 2;
    return box;
}

/* It is if it is the narrowest to cut the columns into that many parts, and either cuts them into nearly the fewest,
 * which may fill the last wave better, or is a power of two. */
bool cvk_is_useful_width(int64_t columns, int64_t width, int64_t unit) {
    const int64_t parts = cvk_ceil_div(columns, width), fewest = cvk_ceil_div(columns, CVK_HOPPER_WIDEST);
    const bool power_of_two = !(width & (width - 1));
    if (power_of_two && columns >= 4 * width) return true;
    return cvk_round_up(cvk_ceil_div(columns, parts), unit) == width && (parts <= 2 * fewest + 2 || power_of_two);
}

int64_t cvk_hopper_tiles(const cvk_product *product, const cvk_hopper_choice *choice) {
    return cvk_tile_count(product, choice->tile) / (choice->paired ? 2 : 1);
}

/* Of the taps along an axis, on average over tiles that span this many of its outputs. */
static double share_inside(const cvk_conv *conv, int axis, double spanned) {
    enum { SAMPLES = 8 }; /* taps */
    const double outputs = (double)conv->output[axis], stride = (double)conv->stride[axis];
    const int64_t count = cvk_min(conv->taps[axis], SAMPLES);
    double lost = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t tap = i * (conv->taps[axis] - 1) / (count - 1);
        const double start = (double)(tap * conv->dilation[axis] - conv->pad[axis]);
        lost += fmax(0, ceil(-start / stride) - spanned) +
                fmax(0, outputs - ceil(((double)conv->input[axis] - start) / stride) - spanned);
    }
    return fmax(1 / (double)conv->taps[axis], 1 - lost / outputs / (double)count);
}

int cvk_cropped_axis(const cvk_product *product, const cvk_hopper_choice *choice, double *kept) {
    const double worthwhile = 0.97;
    const cvk_conv *conv = product->conv;
    int best = -1;
    *kept = 1;
    if (product->correlates || cvk_is_phased(product) || cvk_threads_load(choice) || choice->splits > 1 ||
        choice->ring.resident)
        return best;
    /* Blocks share their loads only while they keep in step, so those that run together have to agree on their taps. */
    const double together =
        fmax(1, choice->blocks * (choice->paired ? 2.0 : 1) / (double)cvk_ceil_div(product->columns, choice->tile.n));
    double spanned = choice->tile.m;
    for (int axis = CVK_W; axis >= CVK_D; spanned /= (double)conv->output[axis--]) {
        const double share = conv->taps[axis] > 1 && spanned * together < (double)conv->output[axis] / 2
                                 ? share_inside(conv, axis, spanned)
                                 : 1;
        if (share >= fmin(*kept, worthwhile)) continue;
        *kept = share;
        best = axis;
    }
    return best;
}

static int32_t threads_of(const cvk_hopper_choice *choice) {
    return 128 * choice->warpgroups * choice->teams + (cvk_threads_load(choice) ? 128 : 64);
}

static int32_t sums_per_thread(const cvk_hopper_choice *choice) {
    return choice->tile.m * choice->tile.n / (128 * choice->warpgroups);
}

/* As many as leave each thread the registers that it needs not to spill; 0 if even one does not. */
static int32_t most_blocks_per_sm(const cvk_product *product, const cvk_hopper_choice *choice) {
    const int64_t for_phases = cvk_is_phased(product) ? 16 : 0;
    const int64_t multiplying = sums_per_thread(choice) + (choice->staged_columns || choice->stored_run ? 32 : 40) +
                                (!cvk_has_epilogue(&product->conv->epilogue)    ? 0
                                 : choice->staged_columns || choice->stored_run ? 8
                                                                                : 32);
    const int64_t for_turns = choice->teams > 1 && choice->loader == CVK_GATHERS ? 16 : 0;
    const int64_t gathering = choice->loader == CVK_GATHERS        ? 40 + choice->tile.m * 7 / 16
                              : choice->loader == CVK_LOADS_PLANES ? 64
                                                                   : 0;
    const int64_t registers = cvk_max(32, cvk_round_up(cvk_max(multiplying + for_turns, gathering) + for_phases, 8));
    /* Each quarter of an SM has its own registers and takes whole warps. */
    const int64_t warps = CVK_REGISTERS_PER_SM / 4 / 32 / registers * 4;
    return (int32_t)cvk_min(product->correlates || choice->teams > 1 || choice->paired ? 1 : 4,
                            warps * 32 / threads_of(choice));
}

/* That a warp has room for. Results of four bytes would take the ring's, so their boxes take turns. */
static int64_t staged_boxes(const cvk_product *product, const cvk_hopper_choice *choice) {
    const int64_t all = choice->tile.m / 64 / choice->warpgroups * cvk_ceil_div(choice->tile.n, choice->staged_columns);
    return cvk_type_bytes(product->conv->out.place.type) == 4 && !cvk_has_residual(product)
               ? cvk_min(all, WIDE_BOXES_AT_ONCE)
               : all;
}

static int64_t epilogue_bytes(const cvk_product *product, const cvk_hopper_choice *choice) {
    const cvk_tile tile = choice->tile;
    if (choice->cluster > 1) return cvk_round_up(tile.m * tile.n / 256, choice->cluster) * 256 * (int64_t)sizeof(float);
    const int64_t warpgroups = (int64_t)choice->warpgroups * choice->teams;
    if (!choice->staged_columns) return choice->stored_run ? warpgroups * RUN_BUFFER_BYTES : 0;
    return staged_boxes(product, choice) * 4 * warpgroups * STORED_ROWS * choice->staged_columns *
           cvk_type_bytes(product->conv->out.place.type);
}

/* Gives the ring all the shared memory that it can use. False if that is too little. */
static bool lay_out_ring(const cvk_gpu *gpu, const cvk_product *product, cvk_hopper_choice *choice) {
    const int64_t row = choice->tile.k * cvk_type_bytes(product->type),
                  a = (choice->a_box && choice->a_box < 64 ? choice->a_box : choice->tile.m) * row;
    const int64_t b = cvk_round_up(choice->tile.n, cvk_max(1, choice->b_box)) * row;
    const int64_t room =
        cvk_min(gpu->shared_per_block, gpu->shared_per_sm / choice->blocks_per_sm - CVK_SHARED_RESERVED) -
        SWIZZLE_PERIOD - BARRIER_BYTES;
    const int64_t rounds = cvk_ceil_div(cvk_hopper_tiles(product, choice), choice->blocks),
                  epilogue = epilogue_bytes(product, choice);
    const int64_t useful = cvk_min(MOST_STAGES, rounds * choice->steps);
    cvk_ring_layout *ring = &choice->ring;
    const int64_t fixed = ring->resident ? choice->steps * b : 0, stage = a + (ring->resident ? 0 : b);

    /* After a block's only tile the ring is free, at the price of waiting for every warp to be done with it. */
    const int64_t enough = cvk_has_residual(product) ? cvk_min(useful, STAGES_BESIDE_A_RESIDUAL) : useful;
    const bool reuses_ring = rounds == 1 && (choice->cluster > 1 || fixed + enough * stage + epilogue > room);
    const int64_t stages = cvk_min(useful, (room - fixed - (reuses_ring ? 0 : epilogue)) / stage);
    if (epilogue > room || stages < cvk_min(useful, ring->resident ? FEWEST_RESIDENT_STAGES : 2)) return false;
    const int64_t ring_bytes = cvk_round_up(fixed + stages * stage, SWIZZLE_PERIOD);
    ring->stages = (int)stages;
    ring->b_at = (int)(stages * a);
    ring->staging_at = reuses_ring ? 0 : (int)ring_bytes;
    ring->barriers_at = (int)cvk_max(ring_bytes, ring->staging_at + epilogue);
    return true;
}

static void name_kernel(const cvk_product *product, const cvk_hopper_choice *choice, cvk_kernel *kernel) {
    static const char *const loaders[] = {"tma", "gather", "planar"};
    char split[24] = "", parts[24] = "", blocks[24] = "";
    if (choice->cluster > 1) snprintf(split, sizeof split, "_split%d", choice->cluster);
    if (choice->splits > choice->cluster) snprintf(parts, sizeof parts, "_parts%d", choice->splits / choice->cluster);
    if (choice->blocks_per_sm > 1) snprintf(blocks, sizeof blocks, "_x%d", choice->blocks_per_sm);
    const bool could_stage = !product->correlates && !cvk_is_phased(product) && choice->splits == 1;
    const int length = snprintf(kernel->name, sizeof kernel->name, "hopper_%s_%dx%dx%d%s%s%s%s%s%s%s%s",
                                loaders[choice->loader], choice->tile.m, choice->tile.n, choice->tile.k, split, parts,
                                choice->spreads_phases ? "_spread" : "", choice->paired ? "_pairs" : "",
                                choice->teams > 1 ? "_turns" : "", blocks, choice->ring.resident ? "_resident" : "",
                                could_stage && !choice->staged_columns && !choice->stored_run ? "_direct" : "");
    kernel->name[cvk_min(length, CVK_KERNEL_NAME_BYTES - 1)] = '\0';
}

void cvk_hopper_offer(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    if (sums_per_thread(&choice) > MOST_SUMS || choice.blocks_per_sm > most_blocks_per_sm(product, &choice) ||
        !lay_out_ring(listing->gpu, product, &choice))
        return;
    cvk_kernel kernel = {
        .seconds = cvk_hopper_seconds(listing->gpu, product, &choice),
        .uses_matrix_units = true,
        .table_bytes = cvk_table_bytes(product),
        .partials = product->atomic ? 1 : choice.splits / choice.cluster,
    };
    name_kernel(product, &choice, &kernel);
    cvk_list_kernel(listing, &kernel, &choice, sizeof choice);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_product product;
    if (listing->gpu->architecture != CVK_HOPPER || !cvk_describe_product(primitive, &product) ||
        !cvk_suits_matrix_units(&product) || !product.lists_residues)
        return;
    /* Both operands of `correlate` lie across, and wgmma reads only 16-bit ones that way. */
    if (product.correlates && cvk_type_bytes(product.type) != 2) return;
    (product.correlates ? cvk_hopper_list_correlate : cvk_hopper_list_contract)(listing, &product);
}

/* It may be the output, so a tile moves back only by what it can leave to its neighbour. */
static void add_residual(const cvk_hopper_choice *choice, cvk_launch *launch) {
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    launch->maps[CVK_MAP_RESIDUAL] = launch->maps[CVK_MAP_RESULT];
    if (arguments->last_row % STORED_ROWS) arguments->last_row = INT32_MAX;
    if (arguments->last_column % cvk_max(PATCH_COLUMNS, choice->staged_columns)) arguments->last_column = INT32_MAX;
}

/* Threads stand in for some of the maps. */
static void load_planes(const cvk_product *product, const cvk_hopper_choice *choice, cvk_program *program,
                        cvk_launch *launch) {
    cvk_define(program, "A_COPY", cvk_planar_copy(product, product->correlates && choice->b_box));
    if (!product->correlates || !choice->b_box) launch->maps[CVK_MAP_A].rank = 0;
    if (product->correlates) launch->maps[CVK_MAP_B].rank = 0;
}

/* Each block of a pair loads half of the pixels. */
static void pair_up(cvk_launch *launch) {
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    arguments->tiles /= 2;
    arguments->column_tiles = cvk_make_divisor(arguments->column_tiles.value / 2);
    launch->maps[CVK_MAP_A].box[1] /= 2;
    launch->blocks[1] = launch->cluster = 2;
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_hopper_choice *choice = chosen;
    double kept;
    cvk_product product;
    cvk_describe_product(&step->primitive, &product);
    cvk_define_tile(program, &product, choice->tile);
    cvk_define_operands(program, &product, choice->a_box, choice->b_box);
    cvk_define(program, "WARPGROUPS", choice->warpgroups);
    cvk_define(program, "BLOCKS_PER_SM", most_blocks_per_sm(&product, choice));
    cvk_define(program, "TEAMS", choice->teams);
    cvk_define(program, "GATHER", choice->loader == CVK_GATHERS);
    cvk_define(program, "PLANAR", choice->loader == CVK_LOADS_PLANES);
    cvk_define(program, "PAIRED", choice->paired);
    cvk_define(program, "CROPPED_AXIS", cvk_cropped_axis(&product, choice, &kept));
    cvk_define(program, "STORED_RUN", choice->stored_run);
    cvk_define(program, "STAGED_COLUMNS", choice->staged_columns);
    if (choice->staged_columns) cvk_define(program, "STAGED_BOXES", staged_boxes(&product, choice));
    cvk_define(program, "SPLIT", choice->cluster > 1);
    cvk_define_wgmma(program, cvk_image_type(&product), cvk_other_type(&product), choice->tile.n);

    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    cvk_fill_matrix_arguments(launch, &product, choice->tile, choice->splits);
    if (choice->loader == CVK_GATHERS)
        cvk_define_gather(program, &product);
    else
        cvk_tma_plan_loads(&product, choice->tile, choice->a_box, choice->b_box, launch);
    if (choice->loader == CVK_LOADS_PLANES) load_planes(&product, choice, program, launch);

    if (choice->staged_columns)
        launch->maps[CVK_MAP_RESULT] = cvk_tma_output_map(product.conv, STORED_ROWS, choice->staged_columns);
    if (cvk_has_residual(&product)) add_residual(choice, launch);
    arguments->steps_per_split = choice->steps;
    arguments->cluster = cvk_make_divisor(choice->cluster);
    arguments->partial_stride = step->partial_stride;
    arguments->ring = choice->ring;
    launch->blocks[0] = choice->blocks;
    launch->blocks[1] = choice->spreads_phases ? (unsigned)product.phases : (unsigned)choice->splits;
    launch->threads = threads_of(choice);
    launch->shared_bytes = choice->ring.barriers_at + BARRIER_BYTES;
    launch->cluster = choice->cluster;
    if (choice->paired) pair_up(launch);
    /* Blocks that start early land on whichever SM is free, and lose the loads that neighbouring SMs share. */
    launch->starts_early = cvk_may_start_early(gpu, step) && (launch->cluster > 1 || product.columns <= choice->tile.n);
    launch->takes_maps = true;
}

const cvk_kernel_source cvk_hopper_source = {"hopper", CVK_MATRIX_KINDS, list, configure};
