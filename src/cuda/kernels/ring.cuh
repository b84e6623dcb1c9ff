/* Hopper's ring of stages in shared memory. Loading warps fill a stage and complete its `full` barrier; multiplying
 * warps hand it back through its `empty` barrier. */
#pragma once

#include "tile.cuh"

constexpr int IMAGE_BYTES = TILE_M * ROW_BYTES, FILTER_BYTES = TILE_N * ROW_BYTES;

/* The barriers are full and empty for each stage, then one for the sums that a cluster exchanges. */
DEVICE u32 inbox_barrier(const cvk_ring_layout &layout) {
    return shared_base() + layout.barriers_at + 16 * layout.stages;
}

/* One thread of each multiplying warp takes a share, since a warp sets up barriers one by one, and slowly. */
template <int WARPS> DEVICE void init_barriers(const cvk_ring_layout &layout, int warp, int loader_arrivals) {
#pragma unroll 1
    for (int i = warp; i < 2 * layout.stages + SPLIT; i += WARPS)
        barrier_init(shared_base() + layout.barriers_at + 8 * i,
                     i % 2 || i == 2 * layout.stages ? WARPS : loader_arrivals);
    publish_barriers();
}

/* One warp's place in the ring. */
class ring_cursor {
    const cvk_ring_layout &layout;
    u32 base, barriers;
    int stage = 0;
    u32 lap = 0;

  public:
    DEVICE explicit ring_cursor(const cvk_ring_layout &layout)
        : layout(layout), base(shared_base()), barriers(base + layout.barriers_at) {}

    DEVICE u32 full() const { return barriers + 16 * stage; }
    DEVICE u32 empty() const { return full() + 8; }
    DEVICE u32 image_tile() const { return base + stage * IMAGE_BYTES; }
    DEVICE u32 filter_tile(int step) const {
        return base + layout.filter_at + (layout.resident ? step : stage) * FILTER_BYTES;
    }

    /* A resident filter comes in with the block's first tile. The host gives every tile of a block the same columns. */
    DEVICE bool needs_filter(int tile_index) const { return !layout.resident || tile_index == block_x(); }

    DEVICE void wait_until_full() const { barrier_wait(full(), lap); }
    DEVICE void wait_until_empty() const { barrier_wait(empty(), lap ^ 1); }

    DEVICE void advance() {
        if (++stage < layout.stages) return;
        stage = 0;
        lap ^= 1;
    }
};
