/* The loaders for any strides: threads copy both operands into swizzled rows of 128 bytes, A_COPY and B_COPY bytes at
 * a time. Taps and channels make one flat axis, so a few channels waste nothing. */
#pragma once

#include "entries.cuh"
#include "operands.cuh"

static_assert(a_tile::WIDTH == 128 && b_tile::WIDTH == 128, "eight threads share a row");

constexpr bool COPIES_ARE_ASYNC = A_COPY >= 4 && B_COPY >= 4;

template <int BYTES> DEVICE void copy(u32 to, const operand *from, bool valid) {
    if constexpr (COPIES_ARE_ASYNC)
        copy_async<BYTES>(to, from, valid);
    else
        store_shared(to, valid ? load_global(from) : operand{});
}

/* Narrow copies fill part of a row. Taking the rows in bit-reversed order swizzles them into different banks. */
DEVICE int first_row_of_thread(int thread) {
    const int row = thread / 8;
    return A_COPY == 16 && B_COPY == 16 ? row : (row & ~5) | (row & 1) << 2 | (row >> 2 & 1);
}

#if CORRELATE
#include "gather_correlate.cuh"
#else
#include "gather_contract.cuh"
#endif
