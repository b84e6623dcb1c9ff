/* The way out for halo.cu's sums. A warpgroup lays its part down in shared memory, a line of channels for each pixel.
 * From there it leaves by TMA, or with an OUT_RUN is turned into planes. */
#pragma once

#include "finish.cuh"
#include "halo_layout.cuh"
#include "halo_planes.cuh"

/* A part is BLOCKS blocks of BLOCK_PIXELS, each the product of one wgmma. The pixels are its 64 rows, or with
 * FILTER_FIRST its columns. The ORDER of the pixels is one of cvk_halo_order. */
constexpr int PLANE_SUMS = BLOCK_PIXELS * PART_K / 128;
typedef float part_sums[BLOCKS][OPEN_PLANES * PLANE_SUMS];

/* Where a warpgroup's part lies in its tile. */
struct part {
    int channel, x, y;

    DEVICE explicit part(u32 warpgroup)
        : channel(warpgroup % CHANNEL_PARTS * PART_K), x(warpgroup / CHANNEL_PARTS % PARTS_ACROSS * PART_W),
          y(warpgroup / (CHANNEL_PARTS * PARTS_ACROSS) % PARTS_DOWN * PART_H) {}
};

class part_store {
    static constexpr int WIDTH = 2 * OUT_BOX, BOXES = PART_K / OUT_BOX, PIXELS = PART_W * PART_H;
    static constexpr int BOX_BYTES = (PIXELS + 7) / 8 * 8 * WIDTH;

    const arguments &args;
    const tensor_maps &maps;
    int warpgroup, warp, lane = thread_index() % 32;
    part own;
    u32 staging, lap = 0;

    DEVICE u32 staged_at(int pixel, int channel) const {
        return staging + channel / OUT_BOX * BOX_BYTES + swizzled<WIDTH>(pixel, channel % OUT_BOX * 2);
    }

    DEVICE u32 line_of(int block, u32 index, int channel) const {
        const u32 place = block * BLOCK_PIXELS + index;
        constexpr bool IS_ROW = PART_H == 1 && ORDER != CVK_HALO_STRIPS;
        u32 x = IS_ROW ? place : place % PATCH_W, y = IS_ROW ? 0 : place / PATCH_W;
        if (ORDER == CVK_HALO_STRIPS) x = 8 * block + index % 8, y = index / 8;
        if (ORDER == CVK_HALO_ROWS) x = index, y = block;
        constexpr bool ALL_WANTED = BLOCKS * BLOCK_PIXELS == PIXELS && BLOCK_PIXELS % 16 == 0;
        return ALL_WANTED || (x < PART_W && y < PART_H) ? staged_at(y * PART_W + x, channel) : dump_of(args.layout);
    }

    DEVICE channel_terms terms_at(const job &work, int channel) const {
        const int k = work.channel + own.channel + channel;
        return terms_of(args.at.finish, channel_index((i64)work.group * args.k + k, args.at.finish), 0, k < args.k);
    }

    /* Finishes two sums of a word, which holds their residual. */
    DEVICE u32 finish_pair(const float *sums, const channel_terms &low, const channel_terms &high, u32 word) const {
        const auto old = bits_as<vector<OUT_TYPE, 2>>(word);
        return narrow_pair<OUT_TYPE>(finish(sums[0], low, old.at[0], args.at.finish),
                                     finish(sums[1], high, old.at[1], args.at.finish));
    }

    DEVICE void stage_rows(const job &work, const part_sums &sums) const {
#pragma unroll
        for (int k = 0; k < PART_K; k += 16) {
            channel_terms terms[4];
#pragma unroll
            for (int i = 0; i < 4; i++) terms[i] = terms_at(work, k + i / 2 * 8 + lane % 4 * 2 + i % 2);
#pragma unroll
            for (int block = 0; block < BLOCKS; block++) {
                const u32 line = line_of(block, 16 * warp + lane % 16, k + lane / 16 * 8);
                u32 words[4] = {};
                if (HAS_RESIDUAL) load_matrices(words, line);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    words[i] = finish_pair(&sums[block][k / 2 + 2 * i], terms[i & 2], terms[i | 1], words[i]);
                store_matrices(line, words);
            }
        }
    }

    DEVICE void stage_columns(const job &work, const part_sums &sums) const {
        const channel_terms terms[2] = {terms_at(work, 16 * warp + lane / 4), terms_at(work, 16 * warp + lane / 4 + 8)};
#pragma unroll
        for (int first = 0; first < BLOCK_PIXELS; first += 16) {
            const u32 line = line_of(0, first + lane / 16 * 8 + lane % 8, 16 * warp + (lane & 8));
            u32 words[4] = {};
            if (HAS_RESIDUAL) load_transposed(words, line);
#pragma unroll
            for (int i = 0; i < 4 && first + 4 * i < BLOCK_PIXELS; i++)
                words[i] = finish_pair(&sums[0][first / 2 + 2 * i], terms[i % 2], terms[i % 2], words[i]);
            store_transposed(line, words);
        }
    }

    /* Calls body(address, coordinates...) for each box that starts inside the output. */
    template <class BODY> DEVICE void for_each_box(const job &work, int z, const BODY &body) const {
        const int x = work.x + own.x, y = work.y + own.y;
#pragma unroll
        for (int box = 0; box < BOXES; box++) {
            const int k = work.channel + own.channel + box * OUT_BOX;
            if (k < args.k && x < args.output[2] && y < args.output[1])
                body(staging + box * BOX_BYTES, work.group * args.k + k, x, y, z, work.image);
        }
    }

#if OUT_RUN
    DEVICE void send(const job &work, int z) const {
        typedef runs<OUT_RUN> shape;
        constexpr int ROW_RUNS = PART_W / OUT_RUN, RUNS = ROW_RUNS * PART_H;
        const cvk_strides &strides = args.out_strides;
        const int channel = work.channel + own.channel + lane / 4;
        OUT_TYPE *plane = (OUT_TYPE *)args.at.result + work.group * strides.group + work.image * strides.outer +
                          channel * strides.channel + z * strides.axis[0];
#pragma unroll 1
        for (u32 first = 4 * warp; first < RUNS; first += 16) {
            const u32 run = first + lane % 4;
            const int x = work.x + own.x + run % ROW_RUNS * OUT_RUN, y = work.y + own.y + run / ROW_RUNS;
            const int pixel =
                smaller<u32>(first + shape::named_run(lane), RUNS - 1) * OUT_RUN + shape::named_pixel(lane);
            const int channels = run < RUNS && x < args.output[2] && y < args.output[1] ? args.k - channel : 0;
            OUT_TYPE *to = plane + y * strides.axis[1] + x;
#pragma unroll
            for (int k = 0; k < PART_K; k += shape::BUNDLE_CHANNELS) {
                alignas(16) u32 words[4];
                load_transposed(words, staged_at(pixel, k + shape::named_channel(lane)));
                shape::reorder(words, lane);
#pragma unroll
                for (int i = 0; i < shape::BUNDLE_RUNS; i++, to += 8 * strides.channel)
                    store_if(k + 8 * i < channels, (shape::run *)to, *(const shape::run *)&words[i * shape::WORDS]);
            }
        }
    }
#else
    DEVICE void send(const job &work, int z) const {
        if (warp || !elect_one()) return;
        for_each_box(work, z, [&](u32 from, auto... at) { store_box(&maps.out, from, at...); });
        commit_stores();
    }
#endif

  public:
    DEVICE part_store(const arguments &args, const tensor_maps &maps, int warp)
        : args(args), maps(maps), warpgroup(warp / 4), warp(warp % 4), own(warpgroup),
          staging(shared_base() + args.layout.staging_at + warpgroup * BOXES * BOX_BYTES) {}

    /* Frees the staging area for a plane's sums, and brings their residual there. */
    DEVICE void prepare(const job &work, int z) const {
        if (OUT_RUN || warp || !elect_one()) return;
        wait_for_store_reads<0>();
        if (!HAS_RESIDUAL) return;
        const u32 arrived = residual_barrier(args.layout, warpgroup);
        u32 bytes = 0;
        for_each_box(work, z, [&](auto...) { bytes += PIXELS * WIDTH; });
        barrier_arrive_expecting(arrived, bytes);
        for_each_box(work, z, [&](u32 to, auto... at) { load_box(to, &maps.residual, arrived, at...); });
    }

    /* Stores the oldest open plane. */
    DEVICE void store(const job &work, int z, const part_sums &sums) {
        if (HAS_RESIDUAL)
            barrier_wait(residual_barrier(args.layout, warpgroup), lap);
        else
            sync_some<128>(1 + warpgroup);
        lap ^= 1;
        if constexpr (FILTER_FIRST)
            stage_columns(work, sums);
        else
            stage_rows(work, sums);
        if (!OUT_RUN) fence_async_proxy();
        sync_some<128>(1 + warpgroup);
        send(work, z);
    }
};
