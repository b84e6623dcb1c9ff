/* The layout that TMA and wgmma call swizzled. */
#pragma once

#include "device.cuh"

/* In rows of WIDTH bytes, the 16-byte pieces trade places so that a column of them spreads over all banks. The tile
 * starts at a multiple of 8 * WIDTH. */
template <int WIDTH> DEVICE u32 swizzled(int row, int byte) {
    const u32 offset = row * WIDTH + byte;
    return offset ^ (offset >> 7 & (WIDTH / 16 - 1)) << 4;
}

/* wgmma's descriptor for such rows: the address, the bytes to the next box of an operand that lies across, those over
 * eight rows, and the swizzle's code. */
template <int WIDTH> DEVICE u64 describe_swizzled(u32 address, u64 next_rows, u64 next_box = 16) {
    constexpr u64 code = WIDTH == 128 ? 1 : WIDTH == 64 ? 2 : 3;
    return (address & 0x3FFFF) >> 4 | next_box >> 4 << 16 | next_rows >> 4 << 32 | code << 62;
}
