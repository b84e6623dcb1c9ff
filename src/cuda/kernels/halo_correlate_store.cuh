/* How the sums of halo_correlate.cu leave: in squares of 16 x 16, with SPLIT after a cluster has added them up. */
#pragma once

#include "exact_correlate.cuh"
#include "halo_correlate_parts.cuh"

constexpr int SQUARES = COLUMNS / 16;

/* Over the tiles of the block's cluster. */
DEVICE float exact_total(const arguments &args, const block_part &block, const weight_place &place) {
    const cvk_definition &conv = args.conv;
    const int blocks = SPLIT ? args.cluster.value : 1;
    exact_weight<> weight(args.at.a, args.at.b, conv, place);
#pragma unroll 1
    for (int first = block.split & -blocks; first < block.depth.tiles; first += block.depth.blocks)
#pragma unroll 1
        for (int tile = first; tile < smaller(first + blocks, block.depth.tiles) && !weight.is_settled(); tile++) {
            const tile_corner at(args, block, tile);
            weight.add({at.image,
                        at.d + conv.pad[0] - place.tap[0] * conv.dilation[0],
                        {at.h + conv.pad[1] - place.tap[1] * conv.dilation[1], args.tile[0]},
                        {at.w, args.tile[1]}});
        }
    return weight.sum;
}

/* The 16 rows of the filter that one warp has summed. */
class strip {
    const arguments &args;
    OUT_TYPE *first;
    weight_place origin; /* of `first` */
    int rows_left, columns_left, taps_left;
    int absent_partials, partials_apart;

    /* A part with fewer blocks than others fills the partial sums that it lacks with zeros. */
    DEVICE void store_four(OUT_TYPE *to, const float (&sums)[4]) const {
        typedef vector<OUT_TYPE, 4> four;
        *(four *)to = {{narrow<OUT_TYPE>(sums[0]), narrow<OUT_TYPE>(sums[1]), narrow<OUT_TYPE>(sums[2]),
                        narrow<OUT_TYPE>(sums[3])}};
#pragma unroll 1
        for (int i = partials_apart; DEPTH_PARTS > 1 && i < absent_partials; i += partials_apart)
            *(four *)(to + i * args.partial_stride) = four{};
    }

    /* These two are for a lane's four sums in one half of a square. */
    DEVICE bool exists(int square, int half) const {
        return 8 * half < rows_left && square * 16 % C_BOX < columns_left && square * 16 / C_BOX < taps_left;
    }

    DEVICE OUT_TYPE *place_of(int square, int half) const {
        const cvk_strides &strides = args.conv.filter_strides;
        return first + 8 * half * strides.outer + square * 16 / C_BOX * strides.axis[2] + square * 16 % C_BOX;
    }

  public:
    DEVICE strip(const arguments &args, const block_part &block, int warp) : args(args) {
        const int lane = thread_index() % 32;
        const warp_part part(args, warp);
        const slot held(args, part.own_slot);
        const int k = block.k + held.k_box * K_BOX + warp * 16 % K_BOX + lane / 4;
        const int c = block.c + lane % 2 * 8 + lane % 4 / 2 * 4;
        const int d = block.tap[0] + held.plane, h = block.tap[1] + args.held[1] - 1 - held.row;
        const int w = block.tap[2] + part.tap;
        int partial = block.split;
        partials_apart = block.depth.blocks;
        if (SPLIT) take_digit(partial, args.cluster), take_digit(partials_apart, args.cluster);
        absent_partials = args.partials - partial;

        const cvk_strides &strides = args.conv.filter_strides;
        first = (OUT_TYPE *)args.at.result + partial * args.partial_stride + block.group * strides.group +
                k * strides.outer + d * strides.axis[0] + h * strides.axis[1] + w * strides.axis[2] + c;
        rows_left = part.own_slot < args.slots && d < args.conv.taps[0] && h < args.conv.taps[1] ? args.conv.k - k : 0;
        columns_left = args.conv.c - c;
        taps_left = args.conv.taps[2] - w;
        origin = {block.group, k, c, {d, h, w}};
    }

    /* Neighbouring lanes trade pairs, so that each has four adjacent channels. */
    DEVICE void store_square(int square, const float *sums) const {
        const bool odd = thread_index() % 2;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float four[4];
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const float left = sums[2 * half + i], right = sums[4 + 2 * half + i];
                const float got = bits_as<float>(shuffle_xor(bits_as<u32>(odd ? left : right), 1));
                four[i] = odd ? got : left;
                four[2 + i] = odd ? right : got;
            }
            if (exists(square, half)) store_four(place_of(square, half), four);
        }
    }

    /* Replaces the NaNs that `store_square` has left. */
    DEVICE void mend_square(const block_part &block, int square) const {
#pragma unroll 1
        for (int i = 0; i < 8; i++) {
            OUT_TYPE *stored = place_of(square, i / 4) + i % 4;
            if (!exists(square, i / 4) || !is_nan(widen(load_fresh(stored)))) continue;
            weight_place place = origin;
            place.k += i / 4 * 8, place.c += square * 16 % C_BOX + i % 4, place.tap[2] += square * 16 / C_BOX;
            *stored = narrow<OUT_TYPE>(exact_total(args, block, place));
        }
    }
};

#if SPLIT

/* The squares are dealt out over the cluster. A block receives its own where its ring was, and adds them by rank. */
DEVICE void store_sums(const arguments &args, const block_part &block, const float (&sums)[COLUMNS / 2], int warp) {
    typedef vector<float, 4> quad;
    constexpr int HALF_BYTES = 32 * sizeof(quad), SQUARE_BYTES = 2 * HALF_BYTES;
    const int blocks = args.cluster.value, rank = block.split & (blocks - 1), shift = args.cluster.shift;
    const u32 inbox = shared_base() + thread_index() % 32 * sizeof(quad);
    const u32 arrived = shared_base() + args.ring.barriers_at + 16 * args.ring.count;

    sync_cluster(); /* every ring is free */
#pragma unroll
    for (int half = 0; half < 2 * SQUARES; half++) {
        const int square = warp * SQUARES + half / 2, owner = square & (blocks - 1);
        const u32 to = inbox + (square - owner + rank) * SQUARE_BYTES + half % 2 * HALF_BYTES;
        const float *four = sums + 4 * half;
        if (owner == rank)
            store_shared(to, quad{{four[0], four[1], four[2], four[3]}});
        else
            send_to_block(owner, to, arrived, four);
    }
    const int owned = (WARPS * SQUARES - rank + blocks - 1) >> shift;
    sync_warp();
    if (elect_one()) barrier_arrive_expecting(arrived, warp ? 0 : owned * (blocks - 1) * SQUARE_BYTES);
    barrier_wait(arrived, 0);

    for (int first = warp << shift; first + rank < WARPS * SQUARES; first += WARPS << shift) {
        float total[8] = {};
#pragma unroll 2
        for (int source = first; source < first + blocks; source++) {
            const u32 from = inbox + source * SQUARE_BYTES;
            const quad halves[2] = {load_shared<quad>(from), load_shared<quad>(from + HALF_BYTES)};
#pragma unroll
            for (int i = 0; i < 8; i++) total[i] += halves[i / 4].at[i % 4];
        }
        const strip rows(args, block, (first + rank) / SQUARES);
        rows.store_square((first + rank) % SQUARES, total);
        if (any_in_warp(may_hold_nan(total))) rows.mend_square(block, (first + rank) % SQUARES);
    }
}

#else

DEVICE void store_sums(const arguments &args, const block_part &block, const float (&sums)[COLUMNS / 2], int warp) {
    const bool has_nan = any_in_warp(may_hold_nan(sums));
    const strip rows(args, block, warp);
#pragma unroll
    for (int square = 0; square < SQUARES; square++) rows.store_square(square, sums + 8 * square);
#pragma unroll 1
    for (int square = 0; has_nan && square < SQUARES; square++) rows.mend_square(block, square);
}

#endif
