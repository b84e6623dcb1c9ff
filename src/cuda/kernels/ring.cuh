/* Hopper's ring of stages in shared memory. Loading warps fill a stage and complete its `full` barrier; multiplying
 * warps hand it back through its `empty` barrier. */
#pragma once

#include "operands.cuh"

/* Of the tensors that cvk_addresses has. */
struct tensor_maps {
    tensor_map a, b, result, residual;
};

/* WARPGROUPS groups of four warps make a team, which multiplies a tile. With two TEAMS, one stores its tile while the
 * other multiplies the next. */
constexpr int TEAM_WARPS = 4 * WARPGROUPS, MULTIPLIER_WARPS = TEAMS * TEAM_WARPS;

/* The barriers are full and empty for each stage. Then comes one for the sums that a cluster exchanges, or one for each
 * multiplying warp's residual, and then one for each team's turn. */
DEVICE u32 inbox_barrier(const cvk_ring_layout &layout) {
    return shared_base() + layout.barriers_at + 16 * layout.stages;
}

DEVICE u32 residual_barrier(const cvk_ring_layout &layout, int warp) { return inbox_barrier(layout) + 8 * warp; }
DEVICE u32 turn_barrier(const cvk_ring_layout &layout, int team) {
    return residual_barrier(layout, MULTIPLIER_WARPS + team);
}

/* One thread of each multiplying warp takes a share, since a warp sets up barriers one by one, and slowly. */
DEVICE void init_barriers(const cvk_ring_layout &layout, int warp, int loader_arrivals, bool fetches_residual) {
    if (fetches_residual) barrier_init(residual_barrier(layout, warp), 1);
    if (TEAMS > 1 && warp < TEAMS) barrier_init(turn_barrier(layout, warp), TEAM_WARPS);
#pragma unroll 1
    for (int i = warp; i < 2 * layout.stages + SPLIT; i += MULTIPLIER_WARPS)
        barrier_init(shared_base() + layout.barriers_at + 8 * i,
                     i % 2 || i == 2 * layout.stages ? (PAIRED ? 2 : 1) * TEAM_WARPS : loader_arrivals);
    publish_barriers();
}

/* For a whole multiplying warp. A pair's loaders write to both rings, so both have to hear of it. */
DEVICE void hand_back(u32 empty) {
    const int lane = thread_index() % 32;
    if (PAIRED && lane < 2) barrier_arrive_in_block(lane, empty);
    if (!PAIRED && lane == 0) barrier_arrive(empty);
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

    DEVICE void skip(int steps) {
        const u32 laps = (u32)(stage += steps) / layout.stages;
        stage -= laps * layout.stages;
        lap ^= laps & 1;
    }

    /* Keeps a block of a pair alive until the other has handed back its last stage. */
    DEVICE void drain() {
#pragma unroll 1
        for (int i = 0; i < layout.stages; i++, advance()) wait_until_empty();
    }
};

/* Teams take turns at the ring. That also keeps one from waiting for a stage a whole lap early. */
class turns {
    const cvk_ring_layout &layout;
    int team, taken = 0;

  public:
    DEVICE turns(const cvk_ring_layout &layout, int team) : layout(layout), team(team) {}

    /* For the block's next tile. */
    DEVICE bool is_mine() { return TEAMS == 1 || taken++ % TEAMS == team; }

    DEVICE void wait() const {
        if (TEAMS > 1 && taken > 1) barrier_wait(turn_barrier(layout, team), (taken - 2) / TEAMS % 2);
    }

    DEVICE void pass_on() const {
        if (TEAMS > 1 && thread_index() % 32 == 0) barrier_arrive(turn_barrier(layout, (team + 1) % TEAMS));
    }
};

/* The tiles of one block, in the order that all its warps follow. The grid's y is the split, or the place in a pair. If
 * PHASED it is the first phase instead, and a block takes a tile's phases one after another, while their pixels are
 * still in L2. */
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
