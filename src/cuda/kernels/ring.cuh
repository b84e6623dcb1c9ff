/* Hopper's ring of stages in shared memory. Loading warps fill a stage and complete its `full` barrier; multiplying
 * warps hand it back through its `empty` barrier. */
#pragma once

#include "operands.cuh"

/* Of the tensors that cvk_addresses has. */
struct tensor_maps {
    tensor_map a, b, result, residual;
};

/* The barriers are full and empty for each stage. Then comes one for the sums that a cluster exchanges, or one for each
 * multiplying warp's residual. */
DEVICE u32 inbox_barrier(const cvk_ring_layout &layout) {
    return shared_base() + layout.barriers_at + 16 * layout.stages;
}

DEVICE u32 residual_barrier(const cvk_ring_layout &layout, int warp) { return inbox_barrier(layout) + 8 * warp; }

/* One thread of each multiplying warp takes a share, since a warp sets up barriers one by one, and slowly. */
template <int WARPS>
DEVICE void init_barriers(const cvk_ring_layout &layout, int warp, int loader_arrivals, bool fetches_residual) {
    if (fetches_residual) barrier_init(residual_barrier(layout, warp), 1);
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
    DEVICE u32 a() const { return base + stage * a_tile::BYTES; }
    DEVICE u32 b(int slot) const { return base + layout.b_at + (layout.resident ? slot : stage) * b_tile::BYTES; }

    DEVICE void wait_until_full() const { barrier_wait(full(), lap); }
    DEVICE void wait_until_empty() const { barrier_wait(empty(), lap ^ 1); }

    DEVICE void advance() {
        if (++stage < layout.stages) return;
        stage = 0;
        lap ^= 1;
    }
};

/* The tiles of one block, in the order that all its warps follow. The grid's y is the split. If PHASED it is the first
 * phase instead, and a block takes a tile's phases one after another, while their pixels are still in L2. */
class schedule {
    const arguments &args;
    const cvk_residue *residues;
    int index = block_x(), part = block_y();

  public:
    int first_slot = 0; /* of the tile's steps in a resident operand */

    DEVICE schedule(const arguments &args, const cvk_residue *residues) : args(args), residues(residues) {}

    DEVICE bool goes_on() const { return index < args.tiles; }
    DEVICE tile current() const { return locate_tile(args, residues, index, part); }

    /* A resident operand comes in with the first tile. The host gives every tile of a block the same columns. */
    DEVICE bool needs_b() const { return !args.ring.resident || index == block_x(); }

    DEVICE void advance(const tile &done) {
        if (PHASED) {
            first_slot += done.end_step;
            if ((part += grid_y()) < args.phases) return;
            first_slot = 0;
            part = block_y();
        }
        index += grid_x();
    }
};
