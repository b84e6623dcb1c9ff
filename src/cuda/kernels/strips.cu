/* `contract` on Hopper for a few output channels, as in an RGB head or a stem's backward-data pass. The taps along H
 * and W lie side by side in N, so a pixel is loaded and multiplied once, with no halo in the operand and no zero
 * weights.
 *
 * A block walks down a strip of 64 pixels, a row at a time. Each row adds to the sums of TAPS_H output rows, of which
 * UP_H are then finished. Taps along D lengthen the reduction, and warpgroups on PLANES neighbouring planes of the
 * output share their loads. The image is channels-last, or with PLANAR_IN lies across. One warp loads it, in steps of
 * BOXES boxes of BOX channels. */
#include "strips_store.cuh"

DEVICE bool is_read(const arguments &args, int row) { return (u32)row < (u32)args.input_rows; }
DEVICE int depth_taps(const arguments &args) { return HAS_DEPTH ? args.depth.taps : 1; }

DEVICE void load_row(const arguments &args, const segment &work, const tensor_map *map, stage_cursor &stage, int row) {
    const int w = work.pixel_of(args, row), h = ALONG_W ? 0 : row;
#pragma unroll 1
    for (int tap = 0; tap < depth_taps(args) + PLANES - 1; tap++) {
        const int d = work.input_plane(args, tap);
#pragma unroll 1
        for (int chunk = 0; d >= 0 && chunk < args.chunks; chunk++, stage.advance()) {
            const int c = chunk * BOXES * BOX;
            stage.claim();
            if (PLANAR_IN) stage.load(0, map, w, c, h, d, work.image);
#pragma unroll
            for (int box = 0; box < BOXES && !PLANAR_IN; box++)
                stage.load(box * args.box_bytes, map, c + box * BOX, w, h, d, work.image);
        }
    }
}

/* A box may hold fewer than 64 pixels. The product's other rows then come from what lies behind it, and are not used.
 */
class multiplier {
    static constexpr int IMAGE_ROW_BYTES = PLANAR_IN ? PIXELS * sizeof(IN_TYPE) : BOX_ROW_BYTES;
    const arguments &args;
    stage_cursor stage;
    u32 taps = 0;                          /* a bit for each along D that meets a plane */
    int steps_before = 0, steps_after = 0; /* of a row, that only other warpgroups need */
    u32 in_use = 0;                        /* the barrier of the stage that wgmma may still be reading */

    DEVICE void release(u32 next) {
        if (in_use && thread_index() % 32 == 0) barrier_arrive(in_use);
        in_use = next;
    }

    DEVICE void start_step(float (&sums)[COLUMNS / 2], int step) {
        const moving_descriptor<IMAGE_ROW_BYTES> image(0, 16, 8 * IMAGE_ROW_BYTES);
        const moving_descriptor<BOX_ROW_BYTES> filter(0, 16, 8 * BOX_ROW_BYTES);
        const u32 pixels = sixteens_of(stage.data());
        const u32 weights = sixteens_of(shared_base() + args.filter_at + step * BOXES * FILTER_BOX_BYTES);
        stage.wait_until_full();
        wgmma_fence();
#pragma unroll
        for (int c = 0; c < BOXES * BOX; c += 16)
            wgmma<IN_TYPE, IN_TYPE, PLANAR_IN, false>(
                sums,
                image.at(pixels +
                         (PLANAR_IN ? c * IMAGE_ROW_BYTES / 16 : c / BOX * (args.box_bytes >> 4) + c % BOX / 8)),
                filter.at(weights + c / BOX * FILTER_BOX_BYTES / 16 + c % BOX / 8), true);
        wgmma_commit();
        wgmma_wait<1>();
        release(stage.empty());
        stage.advance();
    }

    DEVICE void pass_over(int steps) {
#pragma unroll 1
        for (; PLANES > 1 && steps; steps--, stage.advance()) {
            stage.wait_until_full();
            sync_warp();
            if (thread_index() % 32 == 0) barrier_arrive(stage.empty());
        }
    }

  public:
    DEVICE multiplier(const arguments &args, const segment &work, int group) : args(args), stage(args.ring) {
#pragma unroll 1
        for (int tap = -group; tap < depth_taps(args) + PLANES - 1 - group; tap++) {
            if (work.input_plane(args, tap + group) < 0) continue;
            if (tap < 0)
                steps_before += args.chunks;
            else if (tap < depth_taps(args))
                taps |= 1U << tap;
            else
                steps_after += args.chunks;
        }
    }

    DEVICE void leave_row() { pass_over(steps_after); }

    DEVICE void start_row(float (&sums)[COLUMNS / 2]) {
        pass_over(steps_before);
#pragma unroll 1
        for (int tap = 0; tap < depth_taps(args); tap++) {
            if (!(taps >> tap & 1)) continue;
            int chunk = 0;
#pragma unroll 1
            do start_step(sums, tap * args.chunks + chunk);
            while (++chunk < args.chunks);
        }
    }

    DEVICE void finish_row(float (&sums)[COLUMNS / 2]) {
        wgmma_wait<0>();
#pragma unroll
        for (int i = 0; i < COLUMNS / 2; i++) pin(sums[i]);
        release(0);
    }
};

/* A row's outputs are collected while the next row is multiplied. */
DEVICE void walk(const arguments &args, const segment &work, int group) {
    load_filter(args, group);
    collector outputs(args, work, work.plane + group);
    multiplier products(args, work, group);
    const auto exchange_of = [&](int row) {
        return shared_base() + args.exchange_at + (2 * group + (row & 1)) * EXCHANGE_BYTES;
    };
    float sums[COLUMNS / 2];
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) pin(sums[i] = 0);
    wait_for_copies<0>();
    fence_async_proxy();
    sync_some<THREADS>();
#pragma unroll 1
    for (int row = work.first_read_row(); row <= work.end_row; row++) {
        const bool multiplies = row < work.end_row && is_read(args, row);
        if (multiplies) products.start_row(sums);
        sync_some<GROUP_THREADS>(2 + group);
        if (row > work.first_row) outputs.store(exchange_of(row - 1), row - 1);
        products.finish_row(sums);
        hand_over(sums, exchange_of(row));
        if (multiplies) products.leave_row();
    }
}

KERNEL(THREADS + 32, BLOCKS_PER_SM) cvk_strips(PARAMETER operand_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int warp = uniform(thread_index() / 32);
    if (elect_one()) warp == WARPS ? prefetch_map(&maps.a) : init_stages<WARPS>(args.ring, warp);
    const segment work(args);
    sync_block();
    if (warp < WARPS) return walk(args, work, PLANES > 1 ? warp / 4 : 0);
    if (!elect_one()) return;
    stage_cursor stage(args.ring);
#pragma unroll 1
    for (int row = work.first_read_row(); row < work.end_row; row++)
        if (is_read(args, row)) load_row(args, work, &maps.a, stage, row);
}
