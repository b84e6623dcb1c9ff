/* The instructions that only Hopper has. device.cuh includes them. */
#pragma once

/* True in one lane of the warp, the same each time. The compiler then knows that a single thread runs the branch. */
DEVICE bool elect_one() {
    u32 elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }" : "=r"(elected));
    return elected;
}

/* A whole warpgroup gives up all but COUNT registers of each thread, or waits until it can have that many. */
template <int COUNT> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}
template <int COUNT> DEVICE void grow_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT)); }

/* ---- Barriers in shared memory ---- */

DEVICE void barrier_init(u32 barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Lets TMA and other blocks see this thread's new barriers, once a block or cluster barrier has passed. */
DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

DEVICE void barrier_arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* The phase then also waits for this many bytes from TMA or other blocks. */
DEVICE void barrier_arrive_expecting(u32 barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/* Arrives once this thread's copy_async calls so far have landed. */
DEVICE void barrier_arrive_after_copies(u32 barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

/* Returns once the phase of this parity is over. */
DEVICE void barrier_wait(u32 barrier, u32 parity) {
    asm volatile(
        "{ .reg .pred over; poll: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra poll; }" ::"r"(
            barrier),
        "r"(parity)
        : "memory");
}

/* Orders ordinary accesses to shared memory before those of TMA and wgmma. */
DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/* ---- Tensor copies (TMA). Coordinates go innermost first. ---- */

DEVICE void prefetch_map(const tensor_map *map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory"); }

#define TMA_LOAD(shape, mode)                                                                                          \
    "cp.async.bulk.tensor." shape ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes "
#define TMA_OPERANDS "r"(to), "l"(map), "r"(barrier)

DEVICE void load_box(u32 to, const tensor_map *map, u32 barrier, int x, int y) {
    asm volatile(TMA_LOAD("2d", "") "[%0], [%1, {%3, %4}], [%2];" ::TMA_OPERANDS, "r"(x), "r"(y) : "memory");
}

DEVICE void load_box(u32 to, const tensor_map *map, u32 barrier, int x, int y, int z) {
    asm volatile(TMA_LOAD("3d", "") "[%0], [%1, {%3, %4, %5}], [%2];" ::TMA_OPERANDS, "r"(x), "r"(y), "r"(z)
                 : "memory");
}

DEVICE void load_box(u32 to, const tensor_map *map, u32 barrier, int x, int y, int z, int w) {
    asm volatile(TMA_LOAD("4d", "") "[%0], [%1, {%3, %4, %5, %6}], [%2];" ::TMA_OPERANDS, "r"(x), "r"(y), "r"(z), "r"(w)
                 : "memory");
}

DEVICE void load_box(u32 to, const tensor_map *map, u32 barrier, int x, int y, int z, int w, int v) {
    asm volatile(TMA_LOAD("5d", "") "[%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::TMA_OPERANDS, "r"(x), "r"(y), "r"(z),
                 "r"(w), "r"(v)
                 : "memory");
}

/* For data that is soon of no more use: L2 evicts it before anything else. */
DEVICE void load_passing_box(u32 to, const tensor_map *map, u32 barrier, int x, int y, int z, int w, int v) {
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy; "
                 "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
                 "[%0], [%1, {%3, %4, %5, %6, %7}], [%2], policy; }" ::TMA_OPERANDS,
                 "r"(x), "r"(y), "r"(z), "r"(w), "r"(v)
                 : "memory");
}

/* A column of pixels from `start` on, each moved by `offset`. Both arrays are (d, h, w), of which the last RANK count.
 */
template <int RANK>
DEVICE void load_im2col(u32 to, const tensor_map *map, u32 barrier, int channel, const int (&start)[3], int image,
                        const int (&offset)[3]) {
    const unsigned short d = offset[0], h = offset[1], w = offset[2];
    if constexpr (RANK == 1)
        asm volatile(TMA_LOAD("3d", ".im2col") "[%0], [%1, {%3, %4, %5}], [%2], {%6};" ::TMA_OPERANDS, "r"(channel),
                     "r"(start[2]), "r"(image), "h"(w)
                     : "memory");
    else if constexpr (RANK == 2)
        asm volatile(TMA_LOAD("4d", ".im2col") "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::TMA_OPERANDS,
                     "r"(channel), "r"(start[2]), "r"(start[1]), "r"(image), "h"(w), "h"(h)
                     : "memory");
    else
        asm volatile(TMA_LOAD("5d", ".im2col") "[%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};" ::TMA_OPERANDS,
                     "r"(channel), "r"(start[2]), "r"(start[1]), "r"(start[0]), "r"(image), "h"(w), "h"(h), "h"(d)
                     : "memory");
}

DEVICE void store_box(const tensor_map *map, u32 from, int x, int y, int z) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(map),
                 "r"(from), "r"(x), "r"(y), "r"(z)
                 : "memory");
}

DEVICE void store_box(const tensor_map *map, u32 from, int x, int y, int z, int w) {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];" ::"l"(map),
                 "r"(from), "r"(x), "r"(y), "r"(z), "r"(w)
                 : "memory");
}

DEVICE void store_box(const tensor_map *map, u32 from, int x, int y, int z, int w, int v) {
    asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5, %6}], [%1];" ::"l"(map),
                 "r"(from), "r"(x), "r"(y), "r"(z), "r"(w), "r"(v)
                 : "memory");
}

DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/* Returns once all but the last PENDING of this thread's committed stores have read their shared memory. */
template <int PENDING> DEVICE void wait_for_store_reads() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

/* The reverse of load_matrices. */
DEVICE void store_matrices(u32 row, const u32 (&words)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

/* The reverse of load_transposed. */
DEVICE void store_transposed(u32 row, const u32 (&words)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(words[0]),
                 "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

/* ---- Clusters ---- */

/* Waits for every thread of the cluster that has not exited. It orders no memory, but for barrier_init. */
DEVICE void sync_cluster() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

/* Writes four sums of 32 bits to the shared memory of the cluster's block `rank`, and counts their bytes on its
 * barrier. */
template <class SUM> DEVICE void send_to_block(int rank, u32 to, u32 barrier, const SUM *sums) {
    u32 words[4];
    memcpy(words, sums, sizeof words);
    asm volatile(
        "{ .reg .b32 to, barrier; mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 barrier, %2, %0;"
        " st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {%3, %4, %5, %6}, [barrier]; }" ::"r"(
            rank),
        "r"(to), "r"(barrier), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
        : "memory");
}

DEVICE void barrier_arrive_in_block(int rank, u32 barrier) {
    asm volatile(
        "{ .reg .b32 at; mapa.shared::cluster.u32 at, %1, %0; mbarrier.arrive.shared::cluster.b64 _, [at]; }" ::"r"(
            rank),
        "r"(barrier)
        : "memory");
}

/* As load_box and load_im2col, to the same place and barrier in both blocks of a cluster of two. */
#define TMA_SHARED_LOAD(shape, mode)                                                                                   \
    "cp.async.bulk.tensor." shape ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes.multicast::cluster "

DEVICE void share_box(u32 to, const tensor_map *map, u32 barrier, int x, int y) {
    asm volatile(TMA_SHARED_LOAD("2d", "") "[%0], [%1, {%3, %4}], [%2], 3;" ::TMA_OPERANDS, "r"(x), "r"(y) : "memory");
}

template <int RANK>
DEVICE void share_im2col(u32 to, const tensor_map *map, u32 barrier, int channel, const int (&start)[3], int image,
                         const int (&offset)[3]) {
    const unsigned short d = offset[0], h = offset[1], w = offset[2];
    if constexpr (RANK == 1)
        asm volatile(TMA_SHARED_LOAD("3d", ".im2col") "[%0], [%1, {%3, %4, %5}], [%2], {%6}, 3;" ::TMA_OPERANDS,
                     "r"(channel), "r"(start[2]), "r"(image), "h"(w)
                     : "memory");
    else if constexpr (RANK == 2)
        asm volatile(TMA_SHARED_LOAD("4d", ".im2col") "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, 3;" ::TMA_OPERANDS,
                     "r"(channel), "r"(start[2]), "r"(start[1]), "r"(image), "h"(w), "h"(h)
                     : "memory");
    else
        asm volatile(
            TMA_SHARED_LOAD("5d", ".im2col") "[%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10}, 3;" ::TMA_OPERANDS,
            "r"(channel), "r"(start[2]), "r"(start[1]), "r"(start[0]), "r"(image), "h"(w), "h"(h), "h"(d)
            : "memory");
}

/* ---- wgmma ---- */

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from reading a sum before the wgmma_wait above this call. */
DEVICE void pin(float &sum) { asm volatile("" : "+f"(sum)::"memory"); }
DEVICE void pin(u32 &sum) { asm volatile("" : "+r"(sum)::"memory"); }

/* sums (64 x 2 COUNT) = a (64 x 32 bytes) * b transposed, plus the old sums if `add`. An operand lies ACROSS if its
 * rows in shared memory run along M or N, which only 16-bit ones may. The operand list is as long as the tile is wide,
 * so the host writes it out: WGMMA_TEXT takes the sums, then a, b, add and the two flags. */
#ifdef WGMMA_TEXT
template <class A, class B, bool A_ACROSS, bool B_ACROSS, class SUM, int COUNT>
DEVICE void wgmma(SUM (&sums)[COUNT], u64 a, u64 b, bool add) {
    asm volatile(WGMMA_TEXT : WGMMA_SUMS(sums) : "l"(a), "l"(b), "r"((int)add), "n"((int)A_ACROSS), "n"((int)B_ACROSS));
}
#endif
