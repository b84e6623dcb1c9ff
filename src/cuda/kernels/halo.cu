/* `contract` at stride 1 on Hopper, for layers with few output channels. A patch of the image is loaded once, and each
 * tap reads it through a wgmma descriptor that starts some lines further on. Blocks are persistent, and loading warps
 * run ahead through one ring for the patches and one for the filter. */
#include "halo_filter.cuh"
#include "halo_image.cuh"
#include "halo_store.cuh"

/* From a pixel's line to the one that a tap reads. */
DEVICE constexpr u32 bytes_to_tap(u32 tap) {
    return (tap / TAPS_W * DILATION_H * PATCH_W + tap % TAPS_W * DILATION_W) * LINE_BYTES;
}

DEVICE void multiply_step(part_sums &sums, u32 patch, u32 filter) {
    constexpr int FILTER_WIDTH = FILTER_BOX ? 2 * FILTER_BOX : LINE_BYTES;
    constexpr int BLOCK_LINES = ORDER == CVK_HALO_STRIPS ? 8 : ORDER == CVK_HALO_ROWS ? PATCH_W : BLOCK_PIXELS;
    const u64 pixels = describe_swizzled<LINE_BYTES>(patch, (ORDER == CVK_HALO_STRIPS ? PATCH_W : 8) * LINE_BYTES);
    const u64 weights =
        describe_swizzled<FILTER_WIDTH>(filter, 8 * FILTER_WIDTH, FILTER_BOX ? FILTER_BOX * LINE_BYTES : 16);
    wgmma_fence();
#pragma unroll
    for (int tap = 0; tap < STEP_TAPS; tap++)
#pragma unroll
        for (int c = 0; c < CHUNK; c += 16)
#pragma unroll
            for (int block = 0; block < BLOCKS; block++) {
                const u64 x = pixels + (bytes_to_tap(tap) + block * BLOCK_LINES * LINE_BYTES + 2 * c) / 16;
                const u64 w = weights + (tap * TAP_BYTES + c * (FILTER_BOX ? FILTER_WIDTH : 2)) / 16;
                if constexpr (FILTER_FIRST)
                    wgmma<IN_TYPE, IN_TYPE, FILTER_BOX != 0, false>(sums[block], w, x, true);
                else
                    wgmma<IN_TYPE, IN_TYPE, false, FILTER_BOX != 0>(sums[block], x, w, true);
            }
    wgmma_commit();
}

/* A warpgroup's walk through the rings. Teams multiply in turn, so that one stores while the other multiplies. */
class multiplier {
    /* A lone warpgroup must issue a wgmma before the last one ends, and has no time to work out a tap's place. */
    static constexpr int STEPS_UNROLLED = TAPS_H * TAPS_W * CHUNK / 16 * BLOCKS <= 160 ? STEPS : 1;

    const arguments &args;
    ring<PATCH_BYTES> patches;
    ring<STEP_BYTES> steps;
    int warpgroup, landed = 0; /* the slots of a RESIDENT filter that are known to be full */
    u32 patch_offset, filter_offset, turn;
    u32 patch_in_use = 0, step_in_use = 0; /* the `empty` barriers of what the wgmmas in flight are the last to read */
    bool signals = thread_index() % 32 == 0;

    DEVICE void release(u32 &in_use) const {
        if (signals && in_use) barrier_arrive(in_use);
        in_use = 0;
    }

    /* FIRST is for steps of a RESIDENT filter that may not have landed yet. */
    template <bool FIRST> DEVICE void multiply_patch(part_sums &sums) {
        const u32 patch = patches.address() + patch_offset;
        patches.wait_until_full();
#pragma unroll(FIRST ? 1 : STEPS_UNROLLED)
        for (int step = 0; step < STEPS; step++) {
            if (!RESIDENT || FIRST) steps.wait_until_full();
            multiply_step(sums, patch + bytes_to_tap(step * STEP_TAPS), steps.address() + filter_offset);
            if (!RESIDENT || !step) wgmma_wait<1>();
            if (!step) release(patch_in_use);
            if (RESIDENT) {
                steps.slot++;
            } else {
                release(step_in_use);
                step_in_use = steps.empty();
                steps.advance();
            }
        }
        patch_in_use = patches.empty();
        patches.advance();
    }

  public:
    DEVICE multiplier(const arguments &args, int warpgroup)
        : args(args), patches(patch_ring(args.layout)), steps(filter_ring(args.layout)), warpgroup(warpgroup),
          turn(!warpgroup) {
        const part own(warpgroup);
        patch_offset = (own.y * PATCH_W + own.x) * LINE_BYTES;
        filter_offset = own.channel * LINE_BYTES;
    }

    DEVICE void wait_for_turn() {
        if (TEAMS > 1) barrier_wait(turn_barrier(args.layout, warpgroup), turn);
        turn ^= 1;
    }

    DEVICE void pass_turn() const {
        if (TEAMS > 1 && signals) barrier_arrive(turn_barrier(args.layout, warpgroup ^ 1));
    }

    DEVICE void multiply_plane(part_sums &sums, int visit) {
        if (RESIDENT) steps.slot = ROLLS ? 0 : visit * args.chunks * STEPS;
#pragma unroll 1
        for (int chunk = 0; chunk < args.chunks; chunk++) {
            if (RESIDENT && !TAP_STRIDE && steps.slot >= landed) {
                if (steps.slot == landed) landed += STEPS;
                multiply_patch<true>(sums);
            } else {
                multiply_patch<false>(sums);
            }
        }
    }

    /* For a plane of the other team. */
    DEVICE void skip_plane() {
#pragma unroll 1
        for (int chunk = 0; chunk < args.chunks; chunk++, patches.advance())
#pragma unroll 1
            for (int step = 0; !RESIDENT && step < STEPS; step++) steps.advance();
    }

    DEVICE void drain(part_sums &sums) {
        wgmma_wait<0>();
#pragma unroll
        for (int block = 0; block < BLOCKS; block++)
#pragma unroll
            for (float &sum : sums[block]) pin(sum);
        release(patch_in_use);
        release(step_in_use);
    }
};

/* Drops the oldest COUNT sums of each block, and opens as many new ones. */
template <int COUNT> DEVICE void shift(part_sums &sums) {
    constexpr int ALL = OPEN_PLANES * PLANE_SUMS;
#pragma unroll
    for (int block = 0; block < BLOCKS; block++)
#pragma unroll
        for (int i = 0; i < ALL; i++) {
            sums[block][i] = i + COUNT < ALL ? sums[block][(i + COUNT) % ALL] : 0;
            pin(sums[block][i]);
        }
}

DEVICE void run_job(const arguments &args, const job &work, multiplier &unit, part_store &way_out) {
    part_sums sums;
    shift<OPEN_PLANES * PLANE_SUMS>(sums);
    unit.wait_for_turn();
#pragma unroll 1
    for (int visit = 0; visit < work.visits(); visit++) {
        const int done = visit - (TAPS_D - 1);
        if (HAS_RESIDUAL && done >= 0) way_out.prepare(work, work.first_plane + done);
        if (work.reads(args, visit)) unit.multiply_plane(sums, visit);
        if (!ROLLS) continue;
        unit.drain(sums);
        if (!HAS_RESIDUAL && done >= 0) way_out.prepare(work, work.first_plane + done);
        if (done >= 0) way_out.store(work, work.first_plane + done, sums);
        shift<PLANE_SUMS>(sums);
    }
    unit.pass_turn();
    if (ROLLS) return;
    if (!HAS_RESIDUAL) way_out.prepare(work, work.first_plane);
    unit.drain(sums);
    way_out.store(work, work.first_plane, sums);
}

DEVICE void load_operands(const arguments &args, const tensor_maps &maps, int warp) {
    if (warp >= 2) return transpose_planes(args, warp - 2);
    if (warp || args.image_is_a_copy) wait_for_last_launch();
    if (elect_one()) warp ? load_filter(args, &maps.filter) : load_image(args, &maps.in);
}

/* Each warp takes a share, since it sets up barriers one by one. They come in pairs: see halo_layout.cuh. */
DEVICE void init_barriers(const cvk_halo_layout &layout, int warp) {
    const int first_step = WARPGROUPS + layout.patch_slots, first_plane = first_step + layout.filter_slots;
#pragma unroll 1
    for (int pair = warp; pair < first_plane + layout.plane_slots; pair += 4 * WARPGROUPS) {
        const u32 barrier = turn_barrier(layout, pair);
        barrier_init(barrier, pair < WARPGROUPS ? 4 : PLANE_BOX && pair < first_step ? TRANSPOSING_WARPS : 1);
        barrier_init(barrier + 8, pair < WARPGROUPS ? 1 : pair < first_plane ? 4 * TEAM_GROUPS : TRANSPOSING_WARPS);
    }
    publish_barriers();
}

KERNEL(128 * WARPGROUPS + 32 * LOADER_WARPS, 1) cvk_halo(PARAMETER tensor_maps maps, PARAMETER arguments given) {
    constexpr int LOADER_REGISTERS = PLANE_BOX ? 104 : 40; /* if three warpgroups trade the 168 that each starts with */
    const arguments &args = resolve(given);
    const int warp = uniform(thread_index() / 32);
    if (warp < 4 * WARPGROUPS && elect_one()) init_barriers(args.layout, warp);
    if (warp == 4 * WARPGROUPS && elect_one()) {
        prefetch_map(&maps.in);
        if (!TAP_STRIDE) prefetch_map(&maps.filter);
        if (!OUT_RUN) prefetch_map(&maps.out);
    }
    allow_next_launch();
    sync_block();
    if (warp >= 4 * WARPGROUPS) {
        if (TRADES_REGISTERS) shrink_registers<LOADER_REGISTERS>();
        return load_operands(args, maps, warp - 4 * WARPGROUPS);
    }
    wait_for_last_launch();
    prefetch_filter(args);
    if constexpr (TAP_STRIDE != 0) copy_bundles(args);
    if (TRADES_REGISTERS) grow_registers<(3 * 168 - LOADER_REGISTERS) / 2>();
    if constexpr (TAP_STRIDE != 0) sort_bundles(args);

    multiplier unit(args, warp / 4);
    part_store way_out(args, maps, warp);
    int team = warp / 4 / TEAM_GROUPS; /* the jobs before this team's next one */
#pragma unroll 1
    for (int index = block_x(); index < args.jobs; index += grid_x(), team = (team + TEAMS - 1) % TEAMS) {
        const job work(args, index);
        if (TEAMS == 1 || !team) run_job(args, work, unit, way_out);
#pragma unroll 1
        for (int visit = 0; TEAMS > 1 && team && visit < work.visits(); visit++)
            if (work.reads(args, visit)) unit.skip_plane();
    }
    if (!OUT_RUN) wait_for_store_reads<0>();
}
