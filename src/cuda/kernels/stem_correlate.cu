/* `correlate` for few input channels, where reading the output's gradient takes longest. Operand A holds the entries of
 * a window for 16 neighbours in a row, and operand B their gradients. A block keeps its sums in registers through all
 * its tiles, and writes them once. If MIRRORED, the two tensors have changed places. */
#include "exact_correlate.cuh"
#include "stem_window.cuh"

constexpr int WARPS_P = WARPS / (WARPS_K * WARPS_E), EIGHTS = WARP_CHANNELS / 8;
constexpr int SIXTEENS = (ENTRIES + 16 * WARPS_E - 1) / (16 * WARPS_E); /* of a warp's entries */

/* The gradients follow the patch row by row, in lines of one channel if PLANAR and else of one pixel. */
constexpr int LINE_BYTES = 2 * (PLANAR ? TILE_W : BLOCK_CHANNELS) + 16;
constexpr int LINES_BYTES = (PLANAR ? BLOCK_CHANNELS : TILE_W) * LINE_BYTES;
constexpr int STAGE_BYTES = PATCH_BYTES + (TILE_H * LINES_BYTES + 127) / 128 * 128;
constexpr int MAP_BYTES = PATCH_MAP_BYTES + (GRADIENT_MAP_UNIT ? TILE_H * LINES_BYTES : 0);
constexpr int PIXEL_BYTES = PLANAR ? 2 : LINE_BYTES, CHANNEL_BYTES = PLANAR ? LINE_BYTES : 2;

/* In the end the ring's memory holds the sums, as [WARPS_P][channel][entry]. */
constexpr int SUMS_PITCH = 4 * (16 * SIXTEENS * WARPS_E + 4), SUMS_BYTES = BLOCK_CHANNELS * SUMS_PITCH;

DEVICE void copy_gradients(const arguments &args, const stage &to, const tensor_map *map, const corner &tile) {
    const cvk_stem_strides &strides = args.out_strides;
    const operand *from =
        (const operand *)(MIRRORED ? args.at.a : args.at.b) + tile.image * strides.outer + tile.at[0] * strides.axis[0];
    const box_axis<BLOCK_CHANNELS, CHANNEL_BYTES> k = {block_y() * BLOCK_CHANNELS, args.k, strides.channel};
    const box_axis<TILE_W, PIXEL_BYTES> x = {tile.at[2], args.output[2], strides.axis[2]};
    const box_axis<TILE_H, LINES_BYTES> y = {tile.at[1], args.output[1], strides.axis[1]};
    if constexpr (GRADIENT_MAP_UNIT != 0)
        fetch_box<GRADIENT_MAP_UNIT>(to, map, PLANAR ? x.first : k.first,
                                     {PLANAR ? k.first : x.first, y.first, tile.at[0], tile.image});
    else if constexpr (PLANAR)
        copy_box<GRADIENT_UNIT, GRADIENT_RAGGED>(to.at, from, x, k, y);
    else
        copy_box<GRADIENT_UNIT, GRADIENT_RAGGED>(to.at, from, k, x, y);
}

/* The pixel at a place along the sum. Where ldmatrix allows it, a quad reads adjacent windows, which share banks less.
 */
DEVICE constexpr u32 pixel_in(u32 place) { return PLANAR ? place : place / 8 * 8 + place % 8 / 2 + place % 2 * 4; }

struct warp_work {
    const u32 lane, warp, first_channel, first_entry;
    u32 offsets[SIXTEENS][2];
    float sums[SIXTEENS][EIGHTS][4] = {};

    DEVICE warp_work()
        : lane((u32)thread_index() % 32), warp(uniform(thread_index() / 32)),
          first_channel(warp % WARPS_K * WARP_CHANNELS), first_entry(warp / WARPS_K % WARPS_E * 16 * SIXTEENS) {
#pragma unroll
        for (int i = 0; i < 2 * SIXTEENS; i++)
            offsets[i / 2][i % 2] = entry_at(own_entry(i / 2, i % 2)).offset + pixel_in(lane % 4 * 2) * NEXT_X;
    }

    DEVICE u32 own_entry(int sixteen, int half) const {
        return first_entry + 16 * sixteen + (PAIRED ? lane / 4 * 2 + half : lane / 4 + 8 * half);
    }

    DEVICE void gather(u32 (&a)[4], u32 window, int sixteen) const {
        constexpr int NEXT = pixel_in(1) * NEXT_X;
#pragma unroll
        for (int i = 0; i < 4; i += 2) {
            const u32 low = window + offsets[sixteen][0] + 4 * i * NEXT_X;
            const u32 high = window + offsets[sixteen][1] + 4 * i * NEXT_X;
            if constexpr (PAIRED) {
                const u32 first = load_shared<u32>(low), second = load_shared<u32>(low + NEXT);
                a[i] = pick_bytes(first, second, 0x5410), a[i + 1] = pick_bytes(first, second, 0x7632);
            } else {
                a[i] = load_halves(low, low + NEXT), a[i + 1] = load_halves(high, high + NEXT);
            }
        }
    }

    /* The 16 pixels from `first` on. */
    DEVICE void multiply(u32 patch, u32 first) {
        const u32 y = first / TILE_W, x = first % TILE_W, pixel = x + (PLANAR ? lane / 8 % 2 * 8 : pixel_in(lane % 16));
        const u32 channel = first_channel + lane / 16 * 8 + (PLANAR ? lane % 8 : 0);
        u32 b[EIGHTS / 2][4];
#pragma unroll
        for (int i = 0; i < EIGHTS / 2; i++) {
            const u32 row =
                patch + PATCH_BYTES + y * LINES_BYTES + pixel * PIXEL_BYTES + (channel + 16 * i) * CHANNEL_BYTES;
            PLANAR ? load_matrices(b[i], row) : load_transposed(b[i], row);
        }
#pragma unroll
        for (int sixteen = 0; sixteen < SIXTEENS; sixteen++) {
            u32 a[4];
            gather(a, patch + y * NEXT_Y + x * NEXT_X, sixteen);
#pragma unroll
            for (int i = 0; i < EIGHTS; i++) mma_16x8(operand{}, operand{}, sums[sixteen][i], a, b[i / 2] + i % 2 * 2);
        }
    }

    DEVICE void share_sums() const {
        const u32 own = shared_base() + RING_AT + warp / (WARPS_K * WARPS_E) * SUMS_BYTES +
                        (first_channel + lane % 4 * 2) * SUMS_PITCH;
#pragma unroll
        for (int i = 0; i < SIXTEENS * EIGHTS * 4; i++) {
            const int sixteen = i / 4 / EIGHTS, eight = i / 4 % EIGHTS;
            store_shared(own + (8 * eight + i % 2) * SUMS_PITCH + 4 * own_entry(sixteen, i / 2 % 2),
                         sums[sixteen][eight][i % 4]);
        }
    }
};

/* One of a thread's turns at the block's sums. */
struct block_sum {
    entry at;
    int k;
    bool exists;
    float sum = 0;

    DEVICE block_sum(const arguments &args, int turn) {
        const weight_share<ENTRIES> own(turn);
        at = entry_at(own.index);
        k = block_y() * BLOCK_CHANNELS + own.channel;
        exists = at.is_used && k < args.k;
#pragma unroll
        for (int part = 0; part < WARPS_P; part++)
            sum += load_shared<float>(shared_base() + RING_AT + part * SUMS_BYTES + own.channel * SUMS_PITCH +
                                      4 * own.index);
    }

    DEVICE void mend(const arguments &args) {
        exact_weight<> weight(MIRRORED ? args.at.b : args.at.a, MIRRORED ? args.at.a : args.at.b, args.conv,
                              {0, k, at.channel, {at.tap[0], at.tap[1], at.tap[2]}});
#pragma unroll 1
        for (u32 index = block_x(); index < args.tiles && !weight.is_settled(); index += grid_x()) {
            const corner tile = corner_of(args, index);
            weight.add({tile.image, tile.at[0], {tile.at[1], TILE_H}, {tile.at[2], TILE_W}});
        }
        sum = weight.sum;
    }

    DEVICE void store(const arguments &args) const {
        OUT_TYPE *filter = (OUT_TYPE *)args.at.result + block_x() * args.partial_stride;
        store_if(exists, filter + (k * (int)args.filter_strides.outer + offset_in_filter(args, at)),
                 narrow<OUT_TYPE>(sum));
    }
};

DEVICE void store_sums(const arguments &args) {
    constexpr int TURNS = weight_share<ENTRIES>::TURNS;
    bool has_nan = false;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        const block_sum own(args, turn);
        has_nan |= is_nan(own.sum);
        own.store(args);
    }
#pragma unroll 1
    for (int turn = 0; has_nan && turn < TURNS; turn++) {
        block_sum own(args, turn);
        if (!own.exists || !is_nan(own.sum)) continue;
        own.mend(args);
        own.store(args);
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_stem_correlate(PARAMETER operand_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const auto copy = [&](const stage &to, const corner &tile) {
        copy_gradients(args, {to.at + PATCH_BYTES, to.barrier}, MIRRORED ? &maps.a : &maps.b, tile);
        copy_patch(args, to, MIRRORED ? args.at.b : args.at.a, MIRRORED ? &maps.b : &maps.a, tile);
    };
    const tile_ring<STAGE_BYTES, MAP_BYTES, decltype(copy)> ring = {args, copy};
    ring.start();
    ring.fill();
    allow_next_launch();
    warp_work work;
    ring.run([&](u32 patch, const corner &) {
        constexpr int STEPS = TILE_H * TILE_W / 16;
        const u32 part = work.warp / (WARPS_K * WARPS_E);
#pragma unroll
        for (int step = 0; step < STEPS; step += WARPS_P)
            if (step + WARPS_P <= STEPS || step + part < STEPS) work.multiply(patch, 16 * (step + part));
    });
    sync_block();
    work.share_sums();
    sync_block();
    store_sums(args);
}
