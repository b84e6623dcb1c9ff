/* A block copies a box of a tensor to shared memory, where TMA cannot. Zeros stand for what lies outside the tensor. */
#pragma once

#include "common.cuh"

typedef IN_TYPE operand;

constexpr int THREADS = 32 * WARPS;

/* SIZE elements, PITCH bytes apart in shared memory. */
template <int SIZE_, int PITCH> struct box_axis {
    static constexpr u32 SIZE = SIZE_;
    int first, extent, stride;
};

struct box_piece {
    u32 to;
    const char *from;
    int bytes; /* that are read */

    template <int SIZE, int PITCH> DEVICE void move(const box_axis<SIZE, PITCH> &axis, int steps) {
        to += steps * PITCH;
        from += (i64)(axis.first + steps) * (2 * axis.stride);
        if ((u32)(axis.first + steps) >= (u32)axis.extent) bytes = 0;
    }
};

/* cp.async cannot move single elements. They wait in registers, as many at once as are sure to be free. */
template <u32 COUNT, class PIECE_AT> DEVICE void copy_elements(const PIECE_AT &piece_at) {
    constexpr u32 BATCHES = (COUNT + 15) / 16, IN_FLIGHT = (COUNT + BATCHES - 1) / BATCHES;
#pragma unroll 1
    for (u32 first = 0; first < COUNT; first += IN_FLIGHT) {
        operand values[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            const box_piece piece = piece_at(smaller(first + i, COUNT - 1));
            values[i] = piece.bytes ? load_global((const operand *)piece.from) : operand{};
        }
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) store_shared(piece_at(smaller(first + i, COUNT - 1)).to, values[i]);
    }
}

/* In aligned pieces of UNIT elements, which a row's end cuts only if RAGGED. The threads spread over the first two
 * axes and keep their place in a row, so that a piece costs only a few instructions. */
template <int UNIT, bool RAGGED, class ROW, class LINES, class... REST>
DEVICE void copy_box(u32 to, const operand *from, const ROW &row, const LINES &lines, const REST &...rest) {
    constexpr u32 PIECES = ROW::SIZE / UNIT, TURNS = (PIECES + THREADS - 1) / THREADS;
    constexpr u32 ACROSS = (PIECES + TURNS - 1) / TURNS, DOWN = smaller(THREADS / ACROSS, LINES::SIZE);
    constexpr u32 PASSES = (LINES::SIZE + DOWN - 1) / DOWN, COUNT = (PASSES * ... * REST::SIZE);
    const u32 column = (u32)thread_index() % ACROSS, line = (u32)thread_index() / ACROSS;
    const auto piece_at = [&](u32 turn, u32 index) {
        const int place = smaller(column + turn * ACROSS, PIECES - 1) * UNIT, at = row.first + place;
        const int length = (u32)at >= (u32)row.extent ? 0 : RAGGED ? smaller(row.extent - at, UNIT) : UNIT;
        box_piece piece = {to + 2 * place, (const char *)(from + at), 2 * length};
        ((piece.move(rest, index % REST::SIZE), index /= REST::SIZE), ...);
        piece.move(lines, smaller(index * DOWN + line, LINES::SIZE - 1));
        return piece;
    };
    if (line >= DOWN) return;
    if constexpr (UNIT == 1) {
        if constexpr (COUNT < 8)
            copy_elements<TURNS * COUNT>([&](u32 index) { return piece_at(index / COUNT, index % COUNT); });
        else
#pragma unroll 1
            for (u32 turn = 0; turn < TURNS; turn++)
                copy_elements<COUNT>([&](u32 index) { return piece_at(turn, index); });
    } else {
#pragma unroll
        for (u32 i = 0; i < TURNS * COUNT; i++) {
            const box_piece piece = piece_at(i / COUNT, i % COUNT);
            if (i % COUNT / (COUNT / PASSES) == PASSES - 1 && (PASSES - 1) * DOWN + line >= LINES::SIZE) continue;
            if constexpr (RAGGED)
                copy_start_async(piece.to, piece.from, piece.bytes);
            else
                copy_async<2 * UNIT>(piece.to, piece.from, piece.bytes);
        }
    }
}
