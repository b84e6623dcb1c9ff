/* `correlate` at stride 1 on Hopper, with each pixel loaded once for many taps. A tile is some rows of x by some
 * columns of dy. TMA brings x with a halo along W and dy with one along H, and a tap is only another start for wgmma's
 * descriptors. Their step from box to box is a tap's shift too, so that few channels still fill an instruction:
 *
 *     M is slots of K_BOX channels of dy, each for one tap along D and H;
 *     N is SPAN taps along W, each with C_BOX channels of x.
 *
 * A block keeps its part of the filter in registers while it takes its share of the tiles. One warp loads. */
#include "halo_correlate_store.cuh"

constexpr int X_PIXEL_BYTES = C_BOX * sizeof(IN_TYPE), DY_PIXEL_BYTES = K_BOX * sizeof(IN_TYPE);

/* Blocks take tiles in turn, so that all parts of the filter want the same pixels at about the same time. */
DEVICE void load_tiles(const arguments &args, const block_part &block, const operand_maps &maps) {
    const int x_channel = block.group * args.conv.c + block.c, dy_channel = block.group * args.conv.k + block.k;
    const int x_shift = block.tap[2] * args.conv.dilation[2] - args.conv.pad[2];
    const int row_shift = args.conv.pad[1] - (block.tap[1] + args.held[1] - 1) * args.conv.dilation[1];
    const int plane_shift = args.conv.pad[0] - block.tap[0] * args.conv.dilation[0];
    stage_cursor stage(args.ring);
#pragma unroll 1
    for (int tile = block.split; tile < block.depth.tiles; tile += block.depth.blocks, stage.advance()) {
        const tile_corner at(args, block, tile);
        int to = 0;
        stage.claim();
        stage.load(args.x_at, &maps.a, x_channel, at.w + x_shift, at.h, at.d, at.image);
#pragma unroll 1
        for (int plane = 0; plane < args.held[0]; plane++)
#pragma unroll 1
            for (int box = 0; box < (int)args.k_boxes.value; box++, to += args.dy_patch_bytes)
                stage.load(to, &maps.b, dy_channel + box * K_BOX, at.w, at.h + row_shift,
                           at.d + plane_shift - plane * args.conv.dilation[0], at.image);
    }
}

DEVICE void multiply_tiles(float (&sums)[COLUMNS / 2], const arguments &args, const block_part &block, int warp) {
    const warp_part part(args, warp);
    const int first = slot(args, part.first_slot).offset(args), tap_bytes = args.conv.dilation[2] * X_PIXEL_BYTES;
    const int second = slot(args, smaller(part.first_slot + 1, args.slots - 1)).offset(args);
    const moving_descriptor<DY_PIXEL_BYTES> dy(first, second - first, args.dy_next_eight);
    const moving_descriptor<X_PIXEL_BYTES> x(args.x_at + part.tap * tap_bytes, SPAN > 1 ? tap_bytes : 0,
                                             args.x_next_eight);
    const bool releases = thread_index() % 32 == 0;
    stage_cursor stage(args.ring);
    u32 in_use = 0;
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) pin(sums[i] = 0);
#pragma unroll 1
    for (int tile = block.split; tile < block.depth.tiles; tile += block.depth.blocks, stage.advance()) {
        const u32 start = sixteens_of(stage.data());
        stage.wait_until_full();
        int i = 0;
#pragma unroll 1
        do {
            wgmma_fence();
#pragma unroll
            for (int j = 0; j < INNER_STEPS; j++)
                wgmma<IN_TYPE, IN_TYPE, true, true>(
                    sums, dy.at(start + i * (8 * DY_PIXEL_BYTES / 16) + j * (args.dy_next_eight >> 3)),
                    x.at(start + i * (8 * X_PIXEL_BYTES / 16) + j * (args.x_next_eight >> 3)), true);
            wgmma_commit();
            wgmma_wait<1>();
            if (releases && in_use) barrier_arrive(in_use);
            in_use = 0;
        } while (++i < args.outer_steps);
        in_use = stage.empty();
    }
    wgmma_wait<0>();
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) pin(sums[i]);
}

KERNEL(32 * WARPS + 32, 1) cvk_halo_correlate(PARAMETER operand_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int warp = uniform(thread_index() / 32);
    allow_next_launch();
    if (warp == WARPS) {
        if (elect_one()) prefetch_map(&maps.a), prefetch_map(&maps.b);
    } else if (elect_one()) {
        init_stages<WARPS, SPLIT>(args.ring, warp);
    }
    const block_part block(args);
    sync_block();
    if (warp == WARPS) {
        if (elect_one()) load_tiles(args, block, maps);
        return;
    }
    float sums[COLUMNS / 2];
    multiply_tiles(sums, args, block, warp);
    store_sums(args, block, sums, warp);
}
