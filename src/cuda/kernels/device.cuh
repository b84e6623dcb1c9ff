/* Everything that the kernels ask of the hardware, each instruction behind a small function. Only this file and the
 * one that it includes hold PTX or a CUDA built-in, so replacing it runs the kernels elsewhere. Shared memory goes by
 * 32-bit address. */
#pragma once

#define DEVICE __device__ __forceinline__
#define KERNEL(threads, blocks_per_sm) extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)
#define PARAMETER const __grid_constant__

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

typedef signed char i8;
typedef unsigned char u8;
typedef int i32;
typedef float f32;
typedef double f64;
struct tf32 { /* an f32 on its way to the matrix units */
    u32 bits;
};
struct f16 {
    unsigned short bits;
};
struct bf16 {
    unsigned short bits;
};

template <class T, int COUNT> struct alignas(sizeof(T) * COUNT) vector { T at[COUNT]; };

struct alignas(64) tensor_map {
    u64 opaque[16];
};

/* ---- Threads ---- */

DEVICE int thread_index() { return threadIdx.x; }
DEVICE int block_x() { return blockIdx.x; }
DEVICE int block_y() { return blockIdx.y; }
DEVICE int grid_x() { return gridDim.x; }
DEVICE int grid_y() { return gridDim.y; }
DEVICE void sync_block() { __syncthreads(); }
DEVICE void sync_warp() { __syncwarp(); }

/* Waits for COUNT threads, all in whole warps, at one of the barriers 1 to 15. */
template <int COUNT> DEVICE void sync_some(int barrier = 1) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(COUNT) : "memory");
}

DEVICE u32 shuffle(u32 value, int lane) { return __shfl_sync(~0U, value, lane); }
DEVICE u32 shuffle_xor(u32 value, int mask) { return __shfl_xor_sync(~0U, value, mask); }
DEVICE bool any_in_warp(bool holds) { return __any_sync(~0U, holds); }

/* Tells the compiler that the whole warp has this value, so that branches on it do not diverge. */
DEVICE int uniform(int value) { return __shfl_sync(~0U, value, 0); }

/* From sm_90 on a launch may start before the one ahead of it has ended, once all blocks of that one allow it. It then
 * has to wait before it touches their memory. */
DEVICE void allow_next_launch() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void wait_for_last_launch() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* ---- Arithmetic ---- */

/* The first bytes of a value, as another type. */
template <class T, class FROM> DEVICE T bits_as(const FROM &value) {
    T same;
    memcpy(&same, &value, sizeof same);
    return same;
}

/* Each hexadecimal digit of `order` picks a byte: 0 to 3 of `low`, 4 to 7 of `high`. */
DEVICE u32 pick_bytes(u32 low, u32 high, u32 order) { return __byte_perm(low, high, order); }

DEVICE u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }
DEVICE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }

DEVICE double multiply_add(double a, double b, double c) { return __fma_rn(a, b, c); }
DEVICE u32 multiply_add(u32 a, u32 b, u32 c) { return a * b + c; }

/* Of pi times the angle. */
DEVICE void sine_and_cosine(float angle, float &sine, float &cosine) { sincospif(angle, &sine, &cosine); }
DEVICE void sine_and_cosine(double angle, double &sine, double &cosine) { sincospi(angle, &sine, &cosine); }

/* A NaN stays one. */
DEVICE float at_least(float value, float floor) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
    return value;
}
DEVICE double at_least(double value, double floor) { return value < floor ? floor : value; }

/* value / (1 + exp(-value)), and erf. */
DEVICE float silu(float value) { return __fdividef(value, 1 + __expf(-value)); }
DEVICE double silu(double value) { return value / (1 + exp(-value)); }
DEVICE float error_function(float value) { return erff(value); }
DEVICE double error_function(double value) { return erf(value); }

/* To the type that sums are kept in. Those of integers are unsigned, so that they wrap. */
DEVICE u32 widen(i8 value) { return value; }
DEVICE u32 widen(u8 value) { return value; }
DEVICE u32 widen(i32 value) { return value; }
DEVICE double widen(f64 value) { return value; }
DEVICE float widen(f32 value) { return value; }
DEVICE float widen(tf32 value) { return __uint_as_float(value.bits); }
DEVICE float widen(bf16 value) { return __uint_as_float((u32)value.bits << 16); }
DEVICE float widen(f16 value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

/* To nearest even, saturating; 0 for a NaN. */
DEVICE i32 round_to_integer(float value) { return __float2int_rn(value); }

/* To nearest, with ties away from zero. The matrix units themselves would cut. */
DEVICE u32 round_to_tf32(u32 bits) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
    return bits;
}

/* Two 16-bit values in a word, rounded to nearest even. */
template <class T> DEVICE u32 narrow_pair(float low, float high);
template <> DEVICE u32 narrow_pair<f16>(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
template <> DEVICE u32 narrow_pair<bf16>(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* Two saturated bytes, below the low half of `upper`. */
DEVICE u32 push_bytes(i8, i32 low, i32 high, u32 upper) {
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;" : "+r"(upper) : "r"(high), "r"(low));
    return upper;
}
DEVICE u32 push_bytes(u8, i32 low, i32 high, u32 upper) {
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(upper) : "r"(high), "r"(low));
    return upper;
}

/* ---- Global and shared memory ---- */

/* For memory that the kernel does not write. */
template <class T> DEVICE T load_global(const T *from) {
    if constexpr (__is_class(T))
        return T{__ldg(&from->bits)};
    else
        return __ldg(from);
}

/* For memory that may be written while the kernel is running, so that the load may not move up. */
template <class T> DEVICE T load_fresh(const T *from) { return *from; }

/* 2, 4, 8 or 16 bytes of global memory. An `if` would often become a branch, and split the code around it. */
template <class T> DEVICE void store_if(bool holds, T *to, const T &value) {
#define STORE_IF(type, source, ...)                                                                                    \
    asm volatile("{ .reg .pred holds; setp.ne.b32 holds, %0, 0; @holds st.global." type " [%1], " source               \
                 "; }" ::"r"((int)holds),                                                                              \
                 "l"(to), __VA_ARGS__)
    u32 words[4];
    memcpy(words, &value, sizeof value);
    if constexpr (sizeof value == 2)
        STORE_IF("b16", "%2", "h"(bits_as<unsigned short>(value)));
    else if constexpr (sizeof value == 4)
        STORE_IF("b32", "%2", "r"(words[0]));
    else if constexpr (sizeof value == 8)
        STORE_IF("v2.b32", "{%2, %3}", "r"(words[0]), "r"(words[1]));
    else
        STORE_IF("v4.b32", "{%2, %3, %4, %5}", "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
}

/* Brings the line that holds this byte to L2. */
DEVICE void prefetch_line(const char *byte) { asm volatile("prefetch.global.L2 [%0];" ::"l"(byte)); }

DEVICE void add_atomically(f32 *to, float value) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(to), "f"(value) : "memory");
}

DEVICE void add_atomically(f64 *to, double value) {
    asm volatile("red.global.add.f64 [%0], %1;" ::"l"(to), "d"(value) : "memory");
}

/* The block's dynamic shared memory, which is aligned to 1024 bytes. */
DEVICE u32 shared_base() {
    extern __shared__ __align__(1024) char shared[];
    return (u32)__cvta_generic_to_shared(shared);
}

template <class T> DEVICE T load_shared(u32 from) { return *(const T *)__cvta_shared_to_generic(from); }
template <class T> DEVICE void store_shared(u32 to, T value) { *(T *)__cvta_shared_to_generic(to) = value; }

/* 4, 8 or 16 bytes. If not `valid`, writes zeros and reads nothing. Only 16 bytes can go round the L1 cache. */
template <int BYTES, bool CACHED = false> DEVICE void copy_async(u32 to, const void *from, bool valid) {
#define COPY_ASYNC(cache)                                                                                              \
    asm volatile("{ .reg .pred skip; setp.eq.b32 skip, %3, 0; cp.async." cache                                         \
                 ".shared.global [%0], [%1], %2, skip; }" ::"r"(to),                                                   \
                 "l"(from), "n"(BYTES), "r"((int)valid))
    if constexpr (BYTES == 16 && !CACHED)
        COPY_ASYNC("cg");
    else
        COPY_ASYNC("ca");
}

/* 16 bytes, of which the first `bytes` are read and the rest become zeros. */
DEVICE void copy_start_async(u32 to, const void *from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* ---- Matrix units of sm_80 and later ---- */

/* Four 8x8 matrices of 16-bit values; each lane names one row. */
DEVICE void load_matrices(u32 (&words)[4], u32 row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
}

/* The same, with each matrix transposed. */
DEVICE void load_transposed(u32 (&words)[4], u32 row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
}

/* Two matrices, whose rows the first 16 lanes name. */
DEVICE void load_two_matrices(u32 *words, u32 row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(words[0]), "=r"(words[1])
                 : "r"(row)
                 : "memory");
}

#define MMA_16X8(shape_and_types, sum)                                                                                 \
    asm("mma.sync.aligned.m16n8" shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"    \
        : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3])                                                       \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/* 16 x 8 sums over 32 bytes of each operand. Whatever the type, the words lie as they do for 16 bits. */
DEVICE void mma_16x8(f16, f16, float *sums, const u32 *a, const u32 *b) {
    MMA_16X8("k16.row.col.f32.f16.f16.f32", "+f");
}
DEVICE void mma_16x8(bf16, bf16, float *sums, const u32 *a, const u32 *b) {
    MMA_16X8("k16.row.col.f32.bf16.bf16.f32", "+f");
}
DEVICE void mma_16x8(tf32, tf32, float *sums, const u32 *a, const u32 *b) {
    MMA_16X8("k8.row.col.f32.tf32.tf32.f32", "+f");
}
DEVICE void mma_16x8(i8, i8, u32 *sums, const u32 *a, const u32 *b) { MMA_16X8("k32.row.col.s32.s8.s8.s32", "+r"); }
DEVICE void mma_16x8(i8, u8, u32 *sums, const u32 *a, const u32 *b) { MMA_16X8("k32.row.col.s32.s8.u8.s32", "+r"); }
DEVICE void mma_16x8(u8, i8, u32 *sums, const u32 *a, const u32 *b) { MMA_16X8("k32.row.col.s32.u8.s8.s32", "+r"); }
DEVICE void mma_16x8(u8, u8, u32 *sums, const u32 *a, const u32 *b) { MMA_16X8("k32.row.col.s32.u8.u8.s32", "+r"); }

#define HALF_MMA_16X8(types)                                                                                           \
    asm("mma.sync.aligned.m16n8k8.row.col.f32." types ".f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"       \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                   \
        : "r"(a[0]), "r"(a[1]), "r"(b))

/* The same over 16 bytes. */
DEVICE void half_mma_16x8(f16, float *sums, const u32 *a, u32 b) { HALF_MMA_16X8("f16.f16"); }
DEVICE void half_mma_16x8(bf16, float *sums, const u32 *a, u32 b) { HALF_MMA_16X8("bf16.bf16"); }

#if __CUDA_ARCH__ == 900
#include "device_hopper.cuh"
#endif
