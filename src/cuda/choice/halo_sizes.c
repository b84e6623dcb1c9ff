/* What follows from a tile of halo.cu: its patch, its jobs, and the block's shared memory. */
#include "cuda/choice/halo.h"

enum { ELEMENT_BYTES = 2, SWIZZLE_BYTES = 1024, DUMP_BYTES = 16, BARRIER_BYTES = 1024 };
enum { SECTOR_PIXELS = 16, WIDEST_PIECE = 88, WIDEST_PLANE_BOX = 152, MOST_SORTING_REGISTERS = 112 };
enum { MOST_PATCH_SLOTS = 6, MOST_FILTER_SLOTS = 12, MOST_RESIDENT_STEPS = 48, AMPLE_FILTER_BYTES = 64 * 1024 };

/* See halo_image.cuh. There is no box if the tile's rows cannot be loaded. */
static void size_planes(const cvk_conv *conv, int64_t line_bytes, cvk_halo_sizes *sizes) {
    const int64_t width = conv->input[CVK_W], pad = conv->pad[CVK_W];
    const bool is_flat = conv->in.axis[CVK_H] % 8 != 0, is_one_row = is_flat || sizes->patch_h == 1;
    const bool spans_plane = conv->in.axis[CVK_H] == width && pad >= 0 && pad + width <= sizes->patch_w &&
                             conv->input[CVK_H] <= INT32_MAX / 1024;
    if ((is_flat && !spans_plane) || (sizes->tiles_across > 1 && (is_flat || sizes->tile_w % 8))) return;
    const int64_t skew = is_flat ? pad : -pad & 7;
    const int64_t pixels = is_flat ? sizes->patch_h * width + 8 - cvk_gcd(width, 8) : skew + sizes->patch_w;
    const int64_t rows = is_one_row ? 2 * cvk_ceil_div(pixels, (int64_t)2 * WIDEST_PIECE) : sizes->patch_h;
    const int64_t box = 8 * (cvk_ceil_div(pixels, is_one_row ? 8 * rows : 8) | 1);
    if (box > WIDEST_PLANE_BOX) return;
    sizes->flat_w = is_flat ? width : 0;
    sizes->skew = skew;
    sizes->plane_box = box;
    sizes->plane_rows = is_one_row ? cvk_max(2, cvk_ceil_div(pixels, box)) : rows;
    sizes->planes_bytes = sizes->plane_rows * box * line_bytes;
}

cvk_halo_sizes cvk_halo_sizes_of(const cvk_halo_layer *layer, const cvk_halo_choice *choice) {
    const cvk_conv *conv = &layer->conv;
    cvk_halo_sizes sizes = {.tile_w = (int64_t)choice->parts_across * choice->part_w,
                            .tile_h = (int64_t)choice->parts_down * choice->part_h,
                            .warpgroups = (int64_t)choice->teams * choice->channel_parts,
                            .part_k = choice->tile_k / choice->channel_parts,
                            .open_planes = choice->rolls ? conv->taps[CVK_D] : 1,
                            .chunks = cvk_ceil_div(conv->c, choice->chunk),
                            .steps = conv->taps[CVK_H] * conv->taps[CVK_W] / choice->step_taps,
                            .k_tiles = cvk_ceil_div(conv->k, choice->tile_k),
                            .segments = cvk_ceil_div(conv->output[CVK_D], choice->segment_planes)};
    sizes.warpgroups *= (int64_t)choice->parts_across * choice->parts_down;
    sizes.sums = sizes.open_planes * sizes.part_k * choice->blocks * choice->block_pixels / 128;
    sizes.patch_h = sizes.tile_h + cvk_halo_span(conv, CVK_H);
    sizes.patch_w = sizes.patch_box = sizes.tile_w + cvk_halo_span(conv, CVK_W);
    if (sizes.patch_w > CVK_HALO_LARGEST_BOX && sizes.patch_h == 1) {
        const int64_t boxes = cvk_ceil_div(sizes.patch_w, CVK_HALO_LARGEST_BOX);
        sizes.patch_box = cvk_round_up(cvk_ceil_div(sizes.patch_w, boxes), 8);
        sizes.patch_w = boxes * sizes.patch_box;
    }
    const int64_t line_bytes = (int64_t)choice->chunk * ELEMENT_BYTES;
    sizes.patch_bytes = cvk_round_up(sizes.patch_w * sizes.patch_h * line_bytes, SWIZZLE_BYTES);
    sizes.step_bytes = choice->step_taps * sizes.open_planes * choice->tile_k * line_bytes;
    sizes.staging_bytes =
        sizes.warpgroups * cvk_round_up((int64_t)choice->part_w * choice->part_h, 8) * sizes.part_k * ELEMENT_BYTES;
    sizes.tiles_across = cvk_ceil_div(conv->output[CVK_W], sizes.tile_w);
    sizes.tiles_down = cvk_ceil_div(conv->output[CVK_H], sizes.tile_h);
    sizes.jobs = sizes.k_tiles * conv->groups * sizes.segments * sizes.tiles_across * sizes.tiles_down * conv->n;
    if (layer->has_planar_input) size_planes(conv, line_bytes, &sizes);
    return sizes;
}

/* Each part leaves the next one aligned as it needs to be. */
cvk_halo_layout cvk_halo_layout_of(const cvk_halo_choice *choice, const cvk_halo_sizes *sizes) {
    cvk_halo_layout layout = {choice->patch_slots, choice->filter_slots, choice->plane_slots,
                              .filter_at = (int)(choice->patch_slots * sizes->patch_bytes)};
    layout.staging_at = layout.filter_at + (int)(choice->filter_slots * sizes->step_bytes);
    layout.planes_at = layout.staging_at + (int)sizes->staging_bytes;
    layout.barriers_at = layout.planes_at + (int)(choice->plane_slots * sizes->planes_bytes) + DUMP_BYTES;
    return layout;
}

/* A raster's last block may read on past its patch, by less than a block. */
int64_t cvk_halo_shared_bytes(const cvk_halo_choice *choice, const cvk_halo_sizes *sizes) {
    const cvk_halo_layout layout = cvk_halo_layout_of(choice, sizes);
    return cvk_max(layout.barriers_at +
                       16 * (sizes->warpgroups + choice->patch_slots + choice->filter_slots + choice->plane_slots),
                   layout.filter_at + CVK_HALO_BLOCK_ROWS * choice->chunk * ELEMENT_BYTES);
}

/* Every segment visits planes that its neighbour visits too, so they are as long as a full card allows. */
static int32_t planes_to_a_segment(const cvk_gpu *gpu, const cvk_conv *conv, int64_t columns) {
    const int64_t planes = conv->output[CVK_D];
    int64_t best = planes, fewest = INT64_MAX;
    for (int64_t waves = cvk_ceil_div(columns, gpu->sms), left = 4; left--; waves++) {
        const int64_t length = cvk_ceil_div(planes, waves * gpu->sms / columns);
        const int64_t visits = waves * cvk_min(length + conv->taps[CVK_D] - 1, conv->input[CVK_D]);
        if (visits < fewest) fewest = visits, best = length;
    }
    return (int32_t)best;
}

/* A resident filter wants all jobs of a block to have the same channels. Planes next to padding cost less, so a block
 * should not always get the same plane. */
static int64_t grid_for(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_halo_choice *choice,
                        const cvk_halo_sizes *sizes) {
    const int64_t columns = sizes->k_tiles * conv->groups, unit = choice->resident ? columns : 1;
    if (sizes->jobs <= gpu->sms) return sizes->jobs;
    int64_t grid = gpu->sms / unit * unit;
    if (choice->rolls || !cvk_axis_is_padded(conv, CVK_D)) return grid;
    const int64_t most_rounds = cvk_ceil_div(sizes->jobs, grid) * 17 / 16;
    for (int64_t fewer = grid; fewer > 0 && fewer * most_rounds >= sizes->jobs; fewer -= unit)
        if (cvk_halo_meets_every_plane(conv, sizes, fewer)) return fewer;
    return grid;
}

/* Chooses the steps and the rings, which get what the staging area leaves. */
static bool share_memory(const cvk_gpu *gpu, const cvk_conv *conv, cvk_halo_choice *choice, cvk_halo_sizes *sizes) {
    const int64_t room = gpu->shared_per_block - sizes->staging_bytes - BARRIER_BYTES;
    const int64_t planes = conv->taps[CVK_D] / sizes->open_planes, row = conv->taps[CVK_W];
    const int64_t visits = choice->segment_planes + conv->taps[CVK_D] - 1;
    const int64_t patches = cvk_ceil_div(sizes->jobs, gpu->sms) * visits * sizes->chunks;
    const int64_t for_filter = room - cvk_min(2, patches) * (sizes->patch_bytes + sizes->planes_bytes);
    const int64_t taps = planes * sizes->chunks * sizes->steps, tap_bytes = sizes->step_bytes;
    choice->resident = taps * tap_bytes <= for_filter && taps / row <= MOST_RESIDENT_STEPS &&
                       (sizes->jobs <= gpu->sms || gpu->sms % (sizes->k_tiles * conv->groups) <= gpu->sms / 16);
    choice->step_taps = choice->resident || 4 * row * tap_bytes <= for_filter ? (int32_t)row : 1;
    sizes->steps /= choice->step_taps;
    sizes->step_bytes *= choice->step_taps;
    if (choice->resident) {
        choice->filter_slots = (int32_t)(taps / row);
    } else {
        const int64_t ample = cvk_max(4, cvk_min(MOST_FILTER_SLOTS, AMPLE_FILTER_BYTES / sizes->step_bytes));
        choice->filter_slots = (int32_t)cvk_min(for_filter / sizes->step_bytes, ample);
        if (choice->filter_slots < 3) return false;
    }
    const int64_t spare = for_filter - choice->filter_slots * sizes->step_bytes, fewest = cvk_min(2, patches);
    const int64_t slot_bytes = sizes->planes_bytes ? sizes->planes_bytes : sizes->patch_bytes;
    const int64_t slots = cvk_min(cvk_min(patches, MOST_PATCH_SLOTS), fewest + spare / slot_bytes);
    choice->patch_slots = (int32_t)(sizes->planes_bytes ? fewest : slots);
    choice->plane_slots = (int32_t)(sizes->planes_bytes ? slots : 0);
    return true;
}

/* The multiplying threads hold a whole chunk of it in registers, four for each tap of a bundle. */
static bool can_sort_filter(const cvk_conv *conv, const cvk_halo_choice *choice, const cvk_halo_sizes *sizes) {
    const int64_t bundles = cvk_ceil_div((int64_t)choice->tile_k * choice->chunk / 8, 128 * sizes->warpgroups);
    return choice->resident && sizes->open_planes == conv->taps[CVK_D] &&
           4 * bundles * cvk_volume(conv->taps) <= MOST_SORTING_REGISTERS;
}

bool cvk_halo_complete(const cvk_gpu *gpu, const cvk_halo_layer *layer, cvk_halo_choice *choice,
                       cvk_halo_sizes *sizes) {
    const cvk_conv *conv = &layer->conv;
    choice->step_taps = 1;
    choice->segment_planes = choice->rolls ? (int32_t)conv->output[CVK_D] : 1;
    *sizes = cvk_halo_sizes_of(layer, choice);
    if (cvk_max(sizes->patch_box, sizes->patch_h) > CVK_HALO_LARGEST_BOX || sizes->jobs > INT32_MAX / 2) return false;
    if (layer->has_planar_input && !sizes->plane_box) return false;
    if (layer->out_run && choice->part_w < SECTOR_PIXELS && choice->part_w < conv->output[CVK_W]) return false;
    if (choice->rolls) {
        choice->segment_planes = planes_to_a_segment(gpu, conv, sizes->jobs);
        sizes->segments = cvk_ceil_div(conv->output[CVK_D], choice->segment_planes);
        sizes->jobs *= sizes->segments;
    }
    if (!share_memory(gpu, conv, choice, sizes) || (layer->tap_stride && !can_sort_filter(conv, choice, sizes)))
        return false;
    choice->grid = (int32_t)grid_for(gpu, conv, choice, sizes);
    return choice->teams == 1 || sizes->jobs > choice->grid;
}
