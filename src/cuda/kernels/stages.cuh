/* A ring of equal stages that one thread fills by TMA, for warps that multiply with wgmma. */
#pragma once

#include "common.cuh"
#include "stages_arguments.h"
#include "swizzle.cuh"

struct operand_maps {
    tensor_map a, b, unused[2];
};

/* One thread of each of the WARPS takes a share. An EXTRA barrier after the last stage's waits for all of them. */
template <int WARPS, bool EXTRA = false> DEVICE void init_stages(const cvk_stages &ring, int warp) {
#pragma unroll 1
    for (int i = warp; i < 2 * ring.count + EXTRA; i += WARPS)
        barrier_init(shared_base() + ring.barriers_at + 8 * i, i % 2 || i == 2 * ring.count ? WARPS : 1);
    publish_barriers();
}

class stage_cursor {
    const cvk_stages &ring;
    int index = 0;
    u32 lap = 0;

  public:
    DEVICE explicit stage_cursor(const cvk_stages &ring) : ring(ring) {}

    DEVICE u32 data() const { return shared_base() + index * ring.bytes; }
    DEVICE u32 full() const { return shared_base() + ring.barriers_at + 16 * index; }
    DEVICE u32 empty() const { return full() + 8; }
    DEVICE void wait_until_full() const { barrier_wait(full(), lap); }

    DEVICE void claim() const {
        barrier_wait(empty(), lap ^ 1);
        barrier_arrive_expecting(full(), ring.loaded_bytes);
    }

    /* PASSING data leaves L2 first, so that what the kernel writes can stay there. */
    template <class... Int> DEVICE void load(int offset, const tensor_map *map, Int... at) const {
        if constexpr (PASSING)
            load_passing_box(data() + offset, map, full(), at...);
        else
            load_box(data() + offset, map, full(), at...);
    }

    DEVICE void advance() {
        const bool wraps = ++index == ring.count;
        index = wraps ? 0 : index;
        lap ^= wraps;
    }
};

/* Where a descriptor counts an address from: the block's own shared memory, in units of 16 bytes. */
DEVICE u32 sixteens_of(u32 address) { return (address & 0x3FFFF) >> 4; }

/* wgmma's descriptor of an operand whose rows are swizzled over WIDTH bytes. Only its low word ever moves. */
template <int WIDTH> class moving_descriptor {
    u64 first;

  public:
    DEVICE moving_descriptor(int offset, int next_box, int next_eight)
        : first(describe_swizzled<WIDTH>(offset, (u32)next_eight, (u32)next_box)) {}

    DEVICE u64 at(u32 sixteens) const { return first >> 32 << 32 | ((u32)first + sixteens); }
};
