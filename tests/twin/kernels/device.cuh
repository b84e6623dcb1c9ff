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

typedef signed char i8;
typedef unsigned char u8;
typedef int i32;
typedef float f32;
typedef double f64;
struct tf32 {
    u32 bits;
};
struct f16 {
    unsigned short bits;
};
struct bf16 {
    unsigned short bits;
};

constexpr twin_type twin_type_of(f16) { return TWIN_F16; }
constexpr twin_type twin_type_of(bf16) { return TWIN_BF16; }
constexpr twin_type twin_type_of(tf32) { return TWIN_TF32; }
constexpr twin_type twin_type_of(i8) { return TWIN_I8; }
constexpr twin_type twin_type_of(u8) { return TWIN_U8; }

/* Whether the matrix units take these operands and sums. */
template <class A, class B, class SUM>
constexpr bool TWIN_MULTIPLIES = sizeof(A) == 1 ? sizeof(B) == 1 && __is_same(SUM, u32)
                                                : __is_same(A, B) && __is_same(SUM, float);

template <class T, int COUNT> struct alignas(sizeof(T) * COUNT) vector {
    T at[COUNT];

    /* Kernels store through plain pointers, so this is the one place that sees a wide store. */
    vector &operator=(const vector &value) {
        twin_check_store(this, sizeof value);
        __builtin_memcpy(at, value.at, sizeof value);
        return *this;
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

template <int COUNT> DEVICE void sync_some(int barrier = 1) { twin_sync_some(barrier, COUNT); }

DEVICE u32 shuffle(u32 value, int lane) { return twin_shuffle(value, lane); }
DEVICE u32 shuffle_xor(u32 value, int mask) { return twin_shuffle(value, thread_index() ^ mask); }
DEVICE bool any_in_warp(bool holds) { return twin_vote(holds); }
DEVICE int uniform(int value) { return twin_shuffle(value, 0); }

/* Launches never overlap here. */
DEVICE void allow_next_launch() {}
DEVICE void wait_for_last_launch() {}

/* ---- Arithmetic ---- */

template <class T, class FROM> DEVICE T bits_as(const FROM &value) {
    T same;
    __builtin_memcpy(&same, &value, sizeof same);
    return same;
}

DEVICE u32 pick_bytes(u32 low, u32 high, u32 order) {
    u32 picked = 0;
    for (int i = 0; i < 4; i++) picked |= (u32)(((u64)high << 32 | low) >> (order >> 4 * i & 7) * 8 & 0xFF) << 8 * i;
    return picked;
}

DEVICE u32 high_product(u32 a, u32 b) { return (u64)a * b >> 32; }
DEVICE u64 high_product(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

DEVICE double multiply_add(double a, double b, double c) { return __builtin_fma(a, b, c); }
DEVICE u32 multiply_add(u32 a, u32 b, u32 c) { return a * b + c; }

DEVICE void sine_and_cosine(float angle, float &sine, float &cosine) {
    sine = twin_sine(angle), cosine = twin_cosine(angle);
}
DEVICE void sine_and_cosine(double angle, double &sine, double &cosine) {
    sine = twin_sine(angle), cosine = twin_cosine(angle);
}

DEVICE u32 widen(i8 value) { return value; }
DEVICE u32 widen(u8 value) { return value; }
DEVICE u32 widen(i32 value) { return value; }
DEVICE double widen(f64 value) { return value; }
DEVICE float widen(f32 value) { return value; }
DEVICE float widen(tf32 value) { return *(const float *)&value.bits; }
DEVICE float widen(bf16 value) { return twin_widen(TWIN_BF16, value.bits); }
DEVICE float widen(f16 value) { return twin_widen(TWIN_F16, value.bits); }

DEVICE i32 round_to_integer(float value) { return twin_round_to_integer(value); }
DEVICE u32 round_to_tf32(u32 bits) { return twin_round_to_tf32(bits); }

template <class T> DEVICE u32 narrow_pair(float low, float high) {
    static_assert(sizeof(T) == 2);
    return twin_narrow(twin_type_of(T{}), low) | twin_narrow(twin_type_of(T{}), high) << 16;
}

template <class T> DEVICE T at_least(T value, T floor) { return value < floor ? floor : value; }
template <class T> DEVICE T silu(T value) { return (T)(value / (1 + __builtin_exp(-value))); }
template <class T> DEVICE T error_function(T value) { return (T)__builtin_erf(value); }

template <class T> DEVICE u32 push_bytes(T, i32 low, i32 high, u32 upper) {
    constexpr i32 least = T(-1) < 0 ? -128 : 0, most = least + 255;
    const auto saturated = [](i32 value) { return (u32)(value < least ? least : value > most ? most : value) & 0xFF; };
    return upper << 16 | saturated(high) << 8 | saturated(low);
}

/* ---- Global and shared memory ---- */

template <class T> DEVICE T load_global(const T *from) {
    twin_check_load(from, sizeof(T), alignof(T));
    return *from;
}

template <class T> DEVICE T load_fresh(const T *from) { return load_global(from); }

template <class T> DEVICE void store_if(bool holds, T *to, const T &value) {
    if (!holds) return;
    twin_check_store(to, sizeof value);
    __builtin_memcpy((void *)to, &value, sizeof value);
}

DEVICE void prefetch_line(const char *byte) { twin_check_load(byte, 1, 1); }

template <class T> DEVICE void twin_add_atomically(T *to, T value) {
    twin_check_store(to, sizeof *to);
    T old = load_global(to), sum;
    do sum = old + value;
    while (!__atomic_compare_exchange(to, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

DEVICE void add_atomically(f32 *to, float value) { twin_add_atomically(to, value); }
DEVICE void add_atomically(f64 *to, double value) { twin_add_atomically(to, value); }

DEVICE u32 shared_base() { return twin_shared_base(); }

template <class T> DEVICE T load_shared(u32 from) { return *(const T *)twin_shared_range(from, sizeof(T), alignof(T)); }
template <class T> DEVICE void store_shared(u32 to, T value) {
    __builtin_memcpy(twin_shared_range(to, sizeof(T), alignof(T)), &value, sizeof(T));
}

template <int BYTES, bool CACHED = false> DEVICE void copy_async(u32 to, const void *from, bool valid) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16);
    twin_copy_async(to, valid ? from : nullptr, BYTES, valid ? BYTES : 0);
}

DEVICE void copy_start_async(u32 to, const void *from, int bytes) { twin_copy_async(to, from, 16, bytes); }

DEVICE void commit_copies() { twin_commit_copies(); }
template <int PENDING> DEVICE void wait_for_copies() { twin_wait_for_copies(PENDING); }

/* ---- Matrix units of sm_80 and later ---- */

DEVICE void load_matrices(u32 (&words)[4], u32 row) { twin_load_matrices(words, row); }
DEVICE void load_transposed(u32 (&words)[4], u32 row) { twin_load_transposed(words, row); }

DEVICE void load_two_matrices(u32 *words, u32 row) {
    u32 twice[4];
    load_matrices(twice, shuffle(row, thread_index() % 16));
    words[0] = twice[0], words[1] = twice[1];
}

template <class A, class B, class SUM> DEVICE void mma_16x8(A, B, SUM *sums, const u32 *a, const u32 *b) {
    static_assert(TWIN_MULTIPLIES<A, B, SUM>);
    twin_mma(twin_type_of(A{}), twin_type_of(B{}), sums, a, b);
}

template <class T> DEVICE void half_mma_16x8(T, float *sums, const u32 *a, u32 b) {
    const u32 whole_a[4] = {a[0], a[1]}, whole_b[2] = {b};
    mma_16x8(T{}, T{}, sums, whole_a, whole_b);
}

#if __CUDA_ARCH__ == 900

DEVICE bool elect_one() { return uniform(thread_index()) == thread_index(); }

template <int COUNT> DEVICE void shrink_registers() { static_assert(COUNT % 8 == 0 && COUNT >= 24); }
template <int COUNT> DEVICE void grow_registers() { static_assert(COUNT % 8 == 0 && COUNT <= 256); }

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

template <int RANK> DEVICE twin_box twin_column(int channel, const int (&start)[3], int image, const int (&offset)[3]) {
    twin_box box = {RANK + 2, {channel}, true};
    for (int i = 0; i < RANK; i++) box.at[1 + i] = start[2 - i], box.offsets[i] = offset[2 - i];
    box.at[RANK + 1] = image;
    return box;
}

template <int RANK, class... Place>
DEVICE void load_im2col(u32 to, const tensor_map *map, u32 barrier, const Place &...at) {
    const twin_box box = twin_column<RANK>(at...);
    twin_load_box(to, map, barrier, &box);
}

DEVICE void load_passing_box(u32 to, const tensor_map *map, u32 barrier, int x, int y, int z, int w, int v) {
    load_box(to, map, barrier, x, y, z, w, v);
}

template <class... Int> DEVICE void store_box(const tensor_map *map, u32 from, Int... at) {
    const twin_box box = {sizeof...(at), {(int)at...}};
    twin_store_box(map, from, &box);
}

DEVICE void commit_stores() { twin_commit_stores(); }
template <int PENDING> DEVICE void wait_for_store_reads() { twin_wait_for_stores(PENDING); }

DEVICE void store_matrices(u32 row, const u32 (&words)[4]) { twin_store_matrices(row, words); }

DEVICE void store_transposed(u32 row, const u32 (&words)[4]) {
    u32 turned[4];
    for (int i = 0; i < 4; i++) turned[i] = twin_transpose_matrix(words[i]);
    store_matrices(row, turned);
}

/* ---- Hopper: clusters ---- */

DEVICE void sync_cluster() { twin_sync_cluster(); }

template <class SUM> DEVICE void send_to_block(int rank, u32 to, u32 barrier, const SUM *sums) {
    static_assert(sizeof(SUM) == 4);
    twin_send_to_block(rank, to, barrier, sums);
}

DEVICE void barrier_arrive_in_block(int rank, u32 barrier) { twin_barrier_arrive_in_block(rank, barrier); }

template <class... Int> DEVICE void share_box(u32 to, const tensor_map *map, u32 barrier, Int... at) {
    const twin_box box = {sizeof...(at), {(int)at...}};
    twin_share_box(to, map, barrier, &box);
}

template <int RANK, class... Place>
DEVICE void share_im2col(u32 to, const tensor_map *map, u32 barrier, const Place &...at) {
    const twin_box box = twin_column<RANK>(at...);
    twin_share_box(to, map, barrier, &box);
}

/* ---- Hopper: wgmma ---- */

DEVICE void wgmma_fence() { twin_wgmma_fence(); }
DEVICE void wgmma_commit() { twin_wgmma_commit(); }
template <int PENDING> DEVICE void wgmma_wait() { twin_wgmma_wait(PENDING); }

DEVICE void pin(float &) {}
DEVICE void pin(u32 &) {}

template <class A, class B, bool A_ACROSS, bool B_ACROSS, class SUM, int COUNT>
DEVICE void wgmma(SUM (&sums)[COUNT], u64 a, u64 b, bool add) {
    static_assert(TWIN_MULTIPLIES<A, B, SUM>);
    const twin_product product = {twin_type_of(A{}), twin_type_of(B{}), 2 * COUNT, add, A_ACROSS, B_ACROSS, a, b};
    twin_wgmma(sums, &product);
}

#endif
