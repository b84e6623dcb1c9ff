/* halo.cu's image, from global memory to the patches. */
#pragma once

#include "halo_layout.cuh"

#if PLANE_BOX

static_assert(PLANE_ROWS >= TRANSPOSING_WARPS, "a warp waits for the patch's slot in its first row");

/* A box must start at a multiple of eight pixels. Its rows are the patch's, from IN_SKEW pixels before them on, or are
 * the pieces of one long row. With a FLAT_W that row is the whole plane, and the patch spans its width. */
constexpr bool IS_ONE_ROW = FLAT_W || PATCH_H == 1;

DEVICE int first_pixel(const arguments &args, const job &work) {
    return FLAT_W ? (work.y - args.pad[1]) * FLAT_W : work.x - args.pad[2];
}

DEVICE void load_image(const arguments &args, const tensor_map *map) {
    ring<PLANES_BYTES> planes = plane_ring(args.layout);
    for_each_patch(args, [&](const job &work, int visit, int chunk) {
        planes.wait_until_empty();
        barrier_arrive_expecting(planes.full(), PLANES_BYTES);
#pragma unroll
        for (int row = 0; row < (IS_ONE_ROW ? PLANE_ROWS : 1); row++)
            load_box(planes.address() + row * PLANE_ROW_BYTES, map, planes.full(),
                     (first_pixel(args, work) & ~7) + row * PLANE_BOX, work.group * args.c + chunk * CHUNK,
                     FLAT_W ? 0 : work.y - args.pad[1], work.plane_of(args, visit), work.image);
        planes.advance();
    });
}

/* Four matrices hold eight pixels of 32 channels, or sixteen of 16. The box is an odd number of matrices wide, so that
 * its channels lie in different banks. */
DEVICE void transpose_row(u32 from, const ring<PATCH_BYTES> &patches, u32 dump, u32 row, u32 skew) {
    constexpr int PIXELS = 256 / CHUNK, COUNT = (PLANE_BOX + PIXELS - 1) / PIXELS;
    const u32 lane = thread_index() % 32, first = lane / CHUNK * 8 + lane % 8, byte = lane % CHUNK / 8 * 16;
    u32 words[COUNT][4];
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        load_matrices(words[i], from + 2 * (lane % CHUNK * PLANE_BOX + lane / CHUNK * 8 + i * PIXELS));
    if (row < TRANSPOSING_WARPS) patches.wait_until_empty();
    const u32 patch = patches.address(), start = first - skew + (IS_ONE_ROW ? row * PLANE_BOX : 0);
    const u32 line = patch + swizzled<LINE_BYTES>(start + (IS_ONE_ROW ? 0 : row * PATCH_W), byte);
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const u32 pixel = start + i * PIXELS;
        const bool is_in_box = first + i * PIXELS < PLANE_BOX;
#if FLAT_W
        constexpr u32 RECIPROCAL = (1 << 22) / FLAT_W + 1; /* exact for any patch that fits shared memory */
        const u32 to =
            patch + swizzled<LINE_BYTES>(pixel + (pixel * RECIPROCAL >> 22) * (PATCH_W - FLAT_W) + IN_SKEW, byte);
        store_transposed(is_in_box && pixel < FLAT_W * PATCH_H ? to : dump, words[i]);
#else
        store_transposed(is_in_box && pixel < PATCH_W ? line + i * PIXELS * LINE_BYTES : dump, words[i]);
#endif
    }
}

/* A flat plane has no pixels for the padding at its sides. */
DEVICE void clear_patches(const cvk_halo_layout &layout, int warp) {
    constexpr int THREADS = 32 * TRANSPOSING_WARPS;
    for (int byte = 16 * (32 * warp + thread_index() % 32); byte < layout.filter_at; byte += 16 * THREADS)
        store_shared(shared_base() + byte, vector<u32, 4>{});
    sync_some<THREADS>(TRANSPOSERS_BARRIER);
}

DEVICE void transpose_planes(const arguments &args, int warp) {
    ring<PLANES_BYTES> planes = plane_ring(args.layout);
    ring<PATCH_BYTES> patches = patch_ring(args.layout);
    if (FLAT_W) clear_patches(args.layout, warp);
    for_each_patch(args, [&](const job &work, int, int) {
        planes.wait_until_full();
#pragma unroll 1
        for (int row = warp; row < PLANE_ROWS; row += TRANSPOSING_WARPS)
            transpose_row(planes.address() + row * PLANE_ROW_BYTES, patches, dump_of(args.layout), row,
                          FLAT_W ? first_pixel(args, work) & 7 : IN_SKEW);
        fence_async_proxy();
        sync_warp();
        if (elect_one()) barrier_arrive(patches.full()), barrier_arrive(planes.empty());
        planes.advance();
        patches.advance();
    });
}

#else

/* Only a patch of one row may be wider than a box. */
DEVICE void load_image(const arguments &args, const tensor_map *map) {
    ring<PATCH_BYTES> patches = patch_ring(args.layout);
    bool is_first = true;
    for_each_patch(args, [&](const job &work, int visit, int chunk) {
        patches.wait_until_empty();
        barrier_arrive_expecting(patches.full(), PATCH_W * PATCH_H * LINE_BYTES);
#pragma unroll
        for (int x = 0; x < PATCH_W; x += PATCH_BOX)
            load_box(patches.address() + x * LINE_BYTES, map, patches.full(), work.group * args.c + chunk * CHUNK,
                     work.x - args.pad[2] + x, work.y - args.pad[1], work.plane_of(args, visit), work.image);
        /* Patches that are not yet needed would hold up the filter's first steps. */
        if (!RESIDENT && is_first) patches.wait_until_full();
        is_first = false;
        patches.advance();
    });
}

DEVICE void transpose_planes(const arguments &, int) {}

#endif
