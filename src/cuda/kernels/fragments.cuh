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

/* One depth. The walk turns at the end of each row, so that every product shares an operand with the one before. */
template <int LANES_M, int LANES_N, class T, int M, int N>
DEVICE void add_products(T (&sums)[M][N], u32 a_row, u32 b_row) {
    T a[M], b[N];
    load_fragments<LANES_M>(a, a_row);
    load_fragments<LANES_N>(b, b_row);
#pragma unroll
    for (int m = 0; m < M; m++)
#pragma unroll
        for (int i = 0; i < N; i++) {
            const int n = m % 2 ? N - 1 - i : i;
            sums[m][n] = multiply_add(a[m], b[n], sums[m][n]);
        }
}

/* Writes one fragment of sums, from (m, n) on, that runs along m or else along n. */
template <bool ALONG_M, class T, int M, int N> DEVICE void store_fragment(u32 to, const T (&sums)[M][N], int m, int n) {
    vector<T, FRAGMENT<T>> fragment;
#pragma unroll
    for (int i = 0; i < FRAGMENT<T>; i++) fragment.at[i] = ALONG_M ? sums[m + i][n] : sums[m][n + i];
    store_shared(to, fragment);
}
