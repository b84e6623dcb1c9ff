/* The host's version of src/cuda/kernels/device.cuh: the same functions in the same order. That file says what they
 * do. Each only hands its operands to the machine, which keeps a kernel quick to compile. Fences do nothing, so
 * the twin cannot tell that one is missing. */
#pragma once

#include "instructions.h"

#define DEVICE inline
#define KERNEL(threads, blocks_per_sm)                                                                                 \
    constexpr int TWIN_MOST_THREADS = threads;                                                                         \
    static void
#define PARAMETER const

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

typedef float f32;
struct f16 {
    static constexpr twin_type TYPE = TWIN_F16;
    unsigned short bits;
};
struct bf16 {
    static constexpr twin_type TYPE = TWIN_BF16;
    unsigned short bits;
};

template <class T, int COUNT> struct alignas(sizeof(T) * COUNT) vector {
    T at[COUNT];

    /* Kernels store through plain pointers, so this is the one place that sees a wide store. */
    void operator=(const vector &value) {
        twin_check_store(this, sizeof value);
        __builtin_memcpy(at, value.at, sizeof value);
    }
};

struct alignas(64) tensor_map {
    u64 opaque[16];
};

/* ---- Threads ---- */

DEVICE int thread_index() { return twin_thread_index(); }
DEVICE int block_x() { return twin_block_index(0); }
DEVICE int block_y() { return twin_block_index(1); }
DEVICE int grid_x() { return twin_grid_size(0); }
DEVICE int grid_y() { return twin_grid_size(1); }
DEVICE void sync_block() { twin_sync_block(); }
DEVICE void sync_warp() { twin_sync_warp(); }

template <int COUNT> DEVICE void sync_some() { twin_sync_some(1, COUNT); }

DEVICE u32 shuffle_xor(u32 value, int mask) { return twin_shuffle(value, thread_index() ^ mask); }
DEVICE int uniform(int value) { return twin_shuffle(value, 0); }

/* Launches never overlap here. */
DEVICE void allow_next_launch() {}
DEVICE void wait_for_last_launch() {}

/* ---- Arithmetic ---- */

DEVICE u32 high_product(u32 a, u32 b) { return (u64)a * b >> 32; }
DEVICE u64 high_product(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

DEVICE float widen(f32 value) { return value; }
DEVICE float widen(bf16 value) { return twin_widen(TWIN_BF16, value.bits); }
DEVICE float widen(f16 value) { return twin_widen(TWIN_F16, value.bits); }

template <class T> DEVICE u32 narrow_pair(float low, float high) {
    return twin_narrow(T::TYPE, low) | twin_narrow(T::TYPE, high) << 16;
}

/* ---- Global and shared memory ---- */

template <class T> DEVICE T load_global(const T *from) {
    twin_check_load(from, sizeof(T));
    return *from;
}

template <class T> DEVICE T load_fresh(const T *from) { return load_global(from); }

DEVICE void add_atomically(f32 *to, float value) {
    twin_check_store(to, sizeof *to);
    f32 old = load_global(to), sum;
    do sum = old + value;
    while (!__atomic_compare_exchange(to, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

DEVICE u32 shared_base() { return twin_shared_base(); }

template <class T> DEVICE T load_shared(u32 from) { return *(const T *)twin_shared(from, sizeof(T)); }
template <class T> DEVICE void store_shared(u32 to, T value) {
    __builtin_memcpy(twin_shared(to, sizeof(T)), &value, sizeof(T));
}

template <int BYTES> DEVICE void copy_async(u32 to, const void *from, bool valid) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16);
    twin_copy_async(to, from, BYTES, valid);
}

DEVICE void commit_copies() { twin_commit_copies(); }
template <int PENDING> DEVICE void wait_for_copies() { twin_wait_for_copies(PENDING); }

/* ---- Matrix units of sm_80 and later ---- */

DEVICE void load_matrices(u32 (&words)[4], u32 row) { twin_load_matrices(words, row); }
DEVICE void load_transposed(u32 (&words)[4], u32 row) { twin_load_transposed(words, row); }

template <class T> DEVICE void mma_16x8x16(T, float *sums, const u32 *a, const u32 *b) {
    twin_mma(T::TYPE, sums, a, b);
}

#if __CUDA_ARCH__ == 900

DEVICE bool elect_one() { return uniform(thread_index()) == thread_index(); }

/* ---- Hopper: barriers in shared memory ---- */

DEVICE void barrier_init(u32 barrier, int arrivals) { twin_barrier_init(barrier, arrivals); }
DEVICE void publish_barriers() {}
DEVICE void barrier_arrive(u32 barrier) { twin_barrier_arrive(barrier, 0); }
DEVICE void barrier_arrive_expecting(u32 barrier, u32 bytes) { twin_barrier_arrive(barrier, bytes); }
DEVICE void barrier_arrive_after_copies(u32 barrier) { twin_barrier_arrive_after_copies(barrier); }
DEVICE void barrier_wait(u32 barrier, u32 parity) { twin_barrier_wait(barrier, parity); }

DEVICE void fence_async_proxy() {}

/* ---- Hopper: tensor copies (TMA) ---- */

DEVICE void prefetch_map(const tensor_map *) {}

template <class... Int> DEVICE void load_box(u32 to, const tensor_map *map, u32 barrier, Int... at) {
    const twin_box box = {sizeof...(at), {(int)at...}};
    twin_load_box(to, map, barrier, &box);
}

template <int RANK>
DEVICE void load_im2col(u32 to, const tensor_map *map, u32 barrier, int channel, const int (&start)[3], int image,
                        const int (&offset)[3]) {
    twin_box box = {RANK + 2, {channel}, true};
    for (int i = 0; i < RANK; i++) box.at[1 + i] = start[2 - i], box.offsets[i] = offset[2 - i];
    box.at[RANK + 1] = image;
    twin_load_box(to, map, barrier, &box);
}

template <class... Int> DEVICE void store_box(const tensor_map *map, u32 from, Int... at) {
    const twin_box box = {sizeof...(at), {(int)at...}};
    twin_store_box(map, from, &box);
}

DEVICE void commit_stores() { twin_commit_stores(); }
DEVICE void wait_for_store_reads() { twin_wait_for_stores(0); }

DEVICE void store_matrices(u32 row, const u32 (&words)[4]) { twin_store_matrices(row, words); }

/* ---- Hopper: clusters ---- */

DEVICE void sync_cluster() { twin_sync_cluster(); }

DEVICE void send_to_block(int rank, u32 to, u32 barrier, const float *values) {
    twin_send_to_block(rank, to, barrier, values);
}

/* ---- Hopper: wgmma ---- */

DEVICE void wgmma_fence() { twin_wgmma_fence(); }
DEVICE void wgmma_commit() { twin_wgmma_commit(); }
template <int PENDING> DEVICE void wgmma_wait() { twin_wgmma_wait(PENDING); }

DEVICE void pin(float &) {}

template <class T, bool A_ACROSS, bool B_ACROSS, int COUNT>
DEVICE void wgmma(float (&sums)[COUNT], u64 a, u64 b, bool add) {
    const twin_product product = {T::TYPE, 2 * COUNT, add, A_ACROSS, B_ACROSS, a, b};
    twin_wgmma(sums, &product);
}

#endif
