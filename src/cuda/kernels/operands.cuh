/* How the matrix units' operands sit in shared memory. */
#pragma once

#include "swizzle.cuh"
#include "tile.cuh"

/* What one instruction takes of the reduction. */
constexpr int DEPTH = 32 / sizeof(operand);

constexpr int ROW_BYTES = TILE_K * sizeof(operand);

/* One step of an operand with EXTENT rows or columns. If BOX is 0 each of them is a row in shared memory. Otherwise the
 * operand lies across: in boxes of TILE_K rows, each of which holds BOX of them. */
template <int EXTENT, int BOX> struct operand_tile {
    static constexpr bool ACROSS = BOX != 0;
    static constexpr int WIDTH = ACROSS ? BOX * sizeof(operand) : ROW_BYTES;
    static constexpr int BOX_BYTES = TILE_K * WIDTH, BOXES = ACROSS ? (EXTENT + BOX - 1) / (BOX + !BOX) : 0;
    static constexpr int BYTES = ACROSS ? BOXES * BOX_BYTES : EXTENT * ROW_BYTES;

    static DEVICE u32 at(int index, int depth) {
        if constexpr (ACROSS)
            return index / BOX * BOX_BYTES + swizzled<WIDTH>(depth, index % BOX * sizeof(operand));
        else
            return swizzled<WIDTH>(index, depth * sizeof(operand));
    }

    /* at(first + index, depth) for a `first` that is a multiple of 8, in the form that folds into constant offsets. */
    static DEVICE u32 eighth(int first, int index, int depth) {
        return ACROSS ? at(first + index, depth) : first * WIDTH + at(index, depth);
    }
};

/* With fewer than 64 rows in the whole product, wgmma reads one narrow box several times. */
typedef operand_tile<A_BOX && A_BOX * sizeof(operand) < 128 ? A_BOX : TILE_M, A_BOX> a_tile;
typedef operand_tile<TILE_N, B_BOX> b_tile;
