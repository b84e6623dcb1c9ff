/* The movers of the banded kernels on Hopper, for channels-last tensors. A few channels of a pixel are a request of
 * their own, and where the load and store unit makes those, the workers' loads queue up behind them. So TMA copies
 * the pixels, and the movers only transpose each block in place. */
#pragma once

#include "banded_patch.cuh"

enum direction { TO_PLANES, TO_PIXELS };

/* A warp takes four units of 8 pixels x 8 channels at a time. Past an image's last unit its lanes repeat that one. */
template <class PATCH, direction WAY> DEVICE void turn_blocks(u32 base) {
    constexpr int PER_ROW = PATCH::ROW_BYTES / 128, UNITS = PATCH::ROWS * PER_ROW, AT_ONCE = MOVERS / 8;
    constexpr int STEPS = ceil_div(UNITS, AT_ONCE), BATCH = even_batch(STEPS, 8);
    const u32 thread = disguised(thread_index()) % MOVERS, lane = thread % 8;
    const auto pixel_of = [&](u32 unit) {
        const u32 plain = unit / OCTETS * BLOCK_BYTES + (lane * OCTETS + unit % OCTETS) * 16;
        return plain ^ (plain >> 3 & 16 * (OCTETS - 1)); /* as TMA swizzles it */
    };
#pragma unroll(STEPS < 3 ? 4 : 1)
    for (u32 image = 0; image < IMAGES; image++, base += PATCH::IMAGE_BYTES)
#pragma unroll
        for (int first = 0; first < STEPS; first += BATCH) {
            u32 words[BATCH][4], to[BATCH];
#pragma unroll
            for (int i = 0; i < smaller(BATCH, STEPS - first); i++) {
                const u32 passed = (first + i) * AT_ONCE;
                const u32 own = passed + AT_ONCE <= UNITS ? thread / 8 : smaller(thread / 8, UNITS - 1 - passed);
                const u32 key = (passed + own) / (PER_ROW * STRIP_ROWS) + image * STRIPS;
                const u32 plane = base + (passed + own) * 128 + (lane + key) % 8 * 16,
                          pixel = base + passed * 128 + pixel_of(own);
                load_transposed(words[i], WAY == TO_PLANES ? pixel : plane);
                to[i] = WAY == TO_PLANES ? plane : pixel;
            }
#pragma unroll
            for (int i = 0; i < smaller(BATCH, STEPS - first); i++)
                if ((first + i + 1) * AT_ONCE <= UNITS || uniform((first + i) * AT_ONCE + thread / 32 * 4) < UNITS)
                    store_matrices(to[i], words[i]);
        }
    fence_async_proxy();
}

DEVICE u32 barrier_of(u32 index) { return shared_base() + BARRIERS_AT + index % STAGES * 8; }

DEVICE void init_barriers(int boxes) {
    if (thread_index() == WORKERS) {
        for (int stage = 0; stage < STAGES; stage++) barrier_init(barrier_of(stage), boxes);
        publish_barriers();
    }
    sync_some<MOVERS>(ALL_MOVERS);
}

/* For a block's tile `index`. */
template <class PATCH> DEVICE void start_box(u32 base, const tensor_map &map, const tile &corner, int index) {
    if (thread_index() != WORKERS) return;
    barrier_arrive_expecting(barrier_of(index), PATCH::ROWS * PATCH::ROW_BYTES * IMAGES);
    if constexpr (PATCH::IS_DENSE)
        load_box(base, &map, barrier_of(index), corner.channel, corner.x, corner.y, corner.image);
    else
        for (int image = 0; image < IMAGES; image++)
            load_box(base + image * PATCH::IMAGE_BYTES, &map, barrier_of(index), corner.channel, corner.x, corner.y,
                     corner.image + image);
}

template <class PATCH> DEVICE void finish_box(u32 base, u32 index) {
    barrier_wait(barrier_of(index), index / STAGES % 2);
    turn_blocks<PATCH, TO_PLANES>(base);
}

/* Row by row where the patch is wider than the tile. */
template <class PATCH> DEVICE void store_boxes(u32 base, const tensor_map &map, const tile &at, const arguments &args) {
    constexpr int ROWS_IN_BOX = PATCH::ROW_BYTES == PATCH::ROW_BLOCKS * BLOCK_BYTES ? PATCH::ROWS : 1;
    turn_blocks<PATCH, TO_PIXELS>(base);
    sync_some<MOVERS>(ALL_MOVERS);
    if (elect_one()) {
#pragma unroll 1
        for (u32 row = thread_index() % MOVERS / 32 * ROWS_IN_BOX; row < IMAGES * PATCH::ROWS;
             row += MOVERS / 32 * ROWS_IN_BOX) {
            const cell first = {0, (int)(row / PATCH::ROWS), (int)(row % PATCH::ROWS), 0};
            if (at.image + first.image < args.n && at.y + first.y < args.conv.output[1])
                store_box(&map, base + first.image * PATCH::IMAGE_BYTES + first.y * PATCH::ROW_BYTES, at.channel, at.x,
                          at.y + first.y, at.image + first.image);
        }
        commit_stores();
        wait_for_store_reads<0>();
    }
    sync_warp();
}
