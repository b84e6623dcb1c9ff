/* `contract` on bytes in blocks of four channels, in place. A block is a word, which is just what a lane gives
 * mma.sync, so to tile.cuh this is a product of 32-bit elements. The filter is the first operand of the matrix units,
 * and a warp takes WARP_K output channels of WARP_PIXELS pixels. Both are dealt to the lanes so that each ends up with
 * whole blocks of four neighbouring pixels.
 *
 * IMAGE_RUN, FILTER_RUN and STORE_RUN are the words that one access takes. The filter's window is contiguous. */
#include "entries.cuh"
#include "finish.cuh"
#include "operands.cuh"

constexpr int WARPS_ACROSS = TILE_M / WARP_PIXELS, THREADS = 32 * WARPS_ACROSS * (TILE_N / WARP_K);
constexpr int K_GROUPS = WARP_K / 32, PIXEL_GROUPS = WARP_PIXELS / 32;

/* A row of the image holds one depth of all pixels, with a gap that spreads four depths over the banks. */
constexpr int IMAGE_PITCH = (TILE_M + 4) * sizeof(u32), STAGE_BYTES = b_tile::BYTES + TILE_K * IMAGE_PITCH;

/* For 32 channels x 32 pixels: [upper two of a block's channels][pixel % 4][mma.sync's four]. */
typedef u32 group_sums[2][4][4];

class image_loader {
    static constexpr int LANES = TILE_M / IMAGE_RUN, DEPTHS_AT_ONCE = THREADS / LANES;
    const u32 *window;
    entry origin;
    bool exists;

  public:
    DEVICE image_loader(const arguments &args, const tile &work) {
        const int row = work.row + thread_index() % LANES * IMAGE_RUN;
        origin = pixel_entry(args, work, row);
        window = (const u32 *)args.at.a + work.group * args.in_strides.group + origin.image;
        exists = row < args.rows;
    }

    DEVICE void load(const arguments &args, const tile &work, int step, u32 to) const {
        const int first = thread_index() / LANES;
        to += first * IMAGE_PITCH + thread_index() % LANES * IMAGE_RUN * sizeof(u32);
#pragma unroll 8
        for (int depth = 0; depth < TILE_K; depth += DEPTHS_AT_ONCE) {
            const int index = step * TILE_K + first + depth;
            if (TILE_K % DEPTHS_AT_ONCE && first + depth >= TILE_K) break;
            const entry point = ONE_TAP ? entry{{(int)((u32)index * args.in_window.channel), 0, {}, 0}}
                                        : point_entry(args, work, index);
            copy_async<4 * IMAGE_RUN>(to + depth * IMAGE_PITCH, window + point.image,
                                      exists && index < work.reduction && is_inside(args, origin, point));
        }
    }
};

/* Among 32 channels, 4 i + j goes to row 8 j + i. */
DEVICE void load_filter(const arguments &args, const tile &work, int step, u32 to) {
    constexpr int LANES = TILE_K / FILTER_RUN, ROWS_AT_ONCE = THREADS / LANES;
    const int depth = thread_index() % LANES * FILTER_RUN, index = step * TILE_K + depth;
    const u32 *filter =
        (const u32 *)args.at.b + work.group * args.filter_group + (i64)work.column * args.filter_outer + index;
#pragma unroll 8
    for (int first = 0; first < TILE_N; first += ROWS_AT_ONCE) {
        const int k = first + thread_index() / LANES;
        if (TILE_N % ROWS_AT_ONCE && k >= TILE_N) break;
        copy_async<4 * FILTER_RUN>(to + b_tile::at(k / 32 * 32 + k % 4 * 8 + k % 32 / 4, depth),
                                   filter + (i64)k * args.filter_outer,
                                   index < work.reduction && work.column + k < args.columns);
    }
}

/* Column i of product j is pixel i / 2 * 4 + i % 2 * 16 + j: one load serves four products, and four lanes store 64
 * bytes. */
DEVICE void multiply(group_sums (&sums)[K_GROUPS][PIXEL_GROUPS], u32 stage, int first_k, int first_pixel, int words) {
    const int lane = thread_index() % 32;
    const u32 image =
        stage + b_tile::BYTES + lane % 4 * IMAGE_PITCH + (first_pixel + lane / 8 * 4 + lane / 4 % 2 * 16) * sizeof(u32);
#pragma unroll
    for (int depth = 0; depth < TILE_K && depth < words; depth += DEPTH) {
        u32 filter[2 * K_GROUPS][4];
#pragma unroll
        for (int i = 0; i < 2 * K_GROUPS; i++)
            load_matrices(filter[i], stage + b_tile::eighth(first_k + 16 * i, lane % 16, depth + lane / 16 * 4));
#pragma unroll
        for (int group = 0; group < PIXEL_GROUPS; group++) {
            const u32 at = image + depth * IMAGE_PITCH + group * 32 * sizeof(u32);
            const auto low = load_shared<vector<u32, 4>>(at), high = load_shared<vector<u32, 4>>(at + 4 * IMAGE_PITCH);
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const u32 pixels[2] = {low.at[j], high.at[j]};
#pragma unroll
                for (int i = 0; i < 2 * K_GROUPS; i++)
                    mma_16x8(FILTER_BYTE{}, IMAGE_BYTE{}, sums[i / 2][group][i % 2][j], filter[i], pixels);
            }
        }
    }
}

/* From a lane's first. */
DEVICE constexpr int pixel_of(int index) { return index % 4 + index / 4 * 16; }

/* The block of the lane's pixel `index`, of eight. */
DEVICE u32 finish_block(const group_sums &sums, int index, const channel_terms (&terms)[4], u32 residual,
                        const cvk_finish &call) {
    i32 values[4];
#pragma unroll
    for (int k = 0; k < 4; k++)
        values[k] =
            (i32)finish(sums[k / 2][index % 4][k % 2 * 2 + index / 4], terms[k], (result)(residual >> 8 * k), call);
    return push_bytes(result{}, values[0], values[1], push_bytes(result{}, values[2], values[3], 0));
}

DEVICE void store_group(const arguments &args, const tile &work, const group_sums &sums,
                        const channel_terms (&terms)[4], u32 *block, int row) {
    u32 *to[8 / STORE_RUN];
    vector<u32, STORE_RUN> words[8 / STORE_RUN];
#pragma unroll
    for (int i = 0; i < 8; i += STORE_RUN) {
        to[i / STORE_RUN] = block + pixel_entry(args, work, row + pixel_of(i)).other;
        words[i / STORE_RUN] =
            load_if<STORE_RUN>(HAS_RESIDUAL && row + pixel_of(i) < args.rows, residual_for(to[i / STORE_RUN], args.at));
    }
#pragma unroll
    for (int i = 0; i < 8; i += STORE_RUN) {
        vector<u32, STORE_RUN> &run = words[i / STORE_RUN];
#pragma unroll
        for (int j = 0; j < STORE_RUN; j++) run.at[j] = finish_block(sums, i + j, terms, run.at[j], args.at.finish);
        if (row + pixel_of(i) < args.rows) *(vector<u32, STORE_RUN> *)to[i / STORE_RUN] = run;
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_blocks(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int lane = thread_index() % 32, warp = thread_index() / 32;
    const int first_k = warp / WARPS_ACROSS * WARP_K, first_pixel = warp % WARPS_ACROSS * WARP_PIXELS;
    const tile work = locate_tile(args, given.residues, block_x(), 0);
    const image_loader image(args, work);
    const bool has_work = work.row + first_pixel < args.rows && work.column + first_k < args.columns;

    group_sums sums[K_GROUPS][PIXEL_GROUPS] = {};
    channel_terms terms[K_GROUPS][4];
    const int own_k = work.column + first_k + lane / 4 * 4;
#pragma unroll 1
    for (int step = 1 - STAGES; step < args.steps; step++) {
        if (step >= 0) {
            wait_for_copies<STAGES - 2>();
            sync_block(); /* this step has landed, and every warp has left the stage that is refilled next */
        }
        const int ahead = step + STAGES - 1;
        const u32 refilled = shared_base() + ahead % STAGES * STAGE_BYTES;
        if (ahead < args.steps) {
            load_filter(args, work, ahead, refilled);
            image.load(args, work, ahead, refilled + b_tile::BYTES);
        }
        commit_copies();
        if (step == -1) {
            const channel_index first((i64)work.group * args.columns + own_k, args.at.finish);
#pragma unroll
            for (int i = 0; i < 4 * K_GROUPS; i++)
                terms[i / 4][i % 4] =
                    terms_of(args.at.finish, first, i / 4 * 32 + i % 4, own_k + i / 4 * 32 < args.columns);
        }
        if (step >= 0 && has_work)
            multiply(sums, shared_base() + step % STAGES * STAGE_BYTES, first_k, first_pixel,
                     work.reduction - step * TILE_K);
    }

    u32 *block = (u32 *)args.at.result + work.group * args.out_strides.group + own_k / 4 * args.out_strides.channel;
#pragma unroll
    for (int i = 0; i < K_GROUPS && own_k + 32 * i < args.columns; i++, block += 8 * args.out_strides.channel)
#pragma unroll
        for (int group = 0; group < PIXEL_GROUPS; group++)
            store_group(args, work, sums[i][group], terms[i], block,
                        work.row + first_pixel + 32 * group + lane % 4 * 4);
}
