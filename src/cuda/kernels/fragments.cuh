/* Products without matrix units. Both operands lie in shared memory as rows across the tile, one row for each depth,
 * and a thread reads its part of a row in fragments of 16 bytes. */
#pragma once

#include "common.cuh"

template <class T> constexpr int FRAGMENT = 16 / sizeof(T);

/* A thread's fragments lie LANES apart, since that many neighbours take those between. */
template <int LANES, class T, int COUNT> DEVICE void load_fragments(T (&values)[COUNT], u32 first) {
#pragma unroll
    for (int i = 0; i < COUNT; i += FRAGMENT<T>) {
        const auto fragment = load_shared<vector<T, FRAGMENT<T>>>(first + i * LANES * sizeof(T));
#pragma unroll
        for (int j = 0; j < FRAGMENT<T>; j++) values[i + j] = fragment.at[j];
    }
}

/* Where a thread's value lies in the row, from its first. */
template <int LANES, class T> DEVICE constexpr int place_of_value(int index) {
    return index / FRAGMENT<T> * FRAGMENT<T> * LANES + index % FRAGMENT<T>;
}

DEVICE constexpr int swapped(int index) { return index ^ 1; }

/* A thread's M x N sums, which will leave in fragments that run along m if ALONG_M, and else along n.
 *
 * A multiply-add runs at full rate only if it reads no two registers of one parity. Along a fragment, one operand stays
 * in the reuse cache, while the other and the sum step through aligned registers. So the sums leave with each pair of
 * neighbours swapped, which gives them the opposite parity. */
template <class T, int M, int N, bool ALONG_M> struct thread_sums {
    T at[M][N];

    /* One depth. The walk turns at the end of each line, so that every product shares an operand with the one before.
     */
    template <int LANES_M, int LANES_N> DEVICE void add_products(u32 a_row, u32 b_row) {
        constexpr int LINES = ALONG_M ? N : M, LENGTH = ALONG_M ? M : N;
        T a[M], b[N];
        load_fragments<LANES_M>(a, a_row);
        load_fragments<LANES_N>(b, b_row);
#pragma unroll
        for (int line = 0; line < LINES; line++)
#pragma unroll
            for (int i = 0; i < LENGTH; i++) {
                const int along = line % 2 ? LENGTH - 1 - i : i, m = ALONG_M ? along : line, n = ALONG_M ? line : along;
                at[m][n] = multiply_add(a[m], b[n], at[m][n]);
            }
    }

    /* From (m, n) on. Sum i lands in place swapped(i). */
    DEVICE void store_fragment(u32 to, int m, int n) const {
        vector<T, FRAGMENT<T>> fragment;
#pragma unroll
        for (int i = 0; i < FRAGMENT<T>; i++) fragment.at[swapped(i)] = ALONG_M ? at[m + i][n] : at[m][n + i];
        store_shared(to, fragment);
    }
};
