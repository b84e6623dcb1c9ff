/* The matrix primitives for f32, f64 and i32, by multiply-adds, in any layout. A thread holds SUMS_M x SUMS_N sums, and
 * a warp's lanes stand 4 x 8. All threads gather STAGES - 1 steps ahead. The grid's y is the phase, or else the split.
 *
 * The sums leave through shared memory, so that lanes run along the result's rows if STORES_ALONG_M and otherwise along
 * its columns, STORE_RUN elements each. */
#include "finish.cuh"
#include "tile.cuh"

constexpr int LANES_M = 4, LANES_N = 8, WARPS_N = TILE_N / (LANES_N * SUMS_N);
constexpr int THREADS = TILE_M * TILE_N / (SUMS_M * SUMS_N);

#include "fma_loader.cuh"

constexpr int STAGE_BYTES = a_rows::BYTES + b_rows::BYTES;

typedef thread_sums<sum, SUMS_M, SUMS_N, STORES_ALONG_M> own_sums;

/* Gives the rows and columns their spots, as offsets into the result. */
DEVICE void find_result(const arguments &args, const tile &work) {
    const sides side = sides_of(args, work);
    const i64 first = block_y() * args.partial_stride + work.out_offset +
                      work.group * (CORRELATE ? args.filter_group : args.out_strides.group);
    const i64 pitch = CORRELATE ? args.filter_outer : args.out_strides.channel;
    for (int i = thread_index(); i < IMAGE_EXTENT; i += THREADS) {
        bool exists = i < side.image_left;
#pragma unroll
        for (int axis = 0; axis < 3 && PHASED; axis++)
            exists &= locate_pixel(args, work.row + i).at[axis] < work.outputs[axis];
        store_shared(spot_at(IMAGE_SPOTS + i),
                     plain_spot<result>(0, first + image_side_entry(args, work, side.image_first + i).other, exists));
    }
    for (int i = thread_index(); i < OTHER_EXTENT; i += THREADS)
        store_shared(spot_at(OTHER_SPOTS + i),
                     plain_spot<result>(0, (side.other_first + i) * pitch, i < side.other_left));
}

constexpr int INNER = STORES_ALONG_M ? TILE_M : TILE_N, OUTER = STORES_ALONG_M ? TILE_N : TILE_M;
constexpr int STAGED_PITCH = (INNER + FRAGMENT<sum>)*sizeof(sum);

DEVICE void stage_sums(const own_sums &sums, u32 staging, int row, int column) {
#pragma unroll
    for (int m = 0; m < SUMS_M; m += STORES_ALONG_M ? FRAGMENT<sum> : 1)
#pragma unroll
        for (int n = 0; n < SUMS_N; n += STORES_ALONG_M ? 1 : FRAGMENT<sum>) {
            const int i = row + place_of_value<LANES_M, sum>(m), j = column + place_of_value<LANES_N, sum>(n);
            sums.store_fragment(
                staging + (STORES_ALONG_M ? j : i) * STAGED_PITCH + (STORES_ALONG_M ? i : j) * sizeof(sum), m, n);
        }
}

typedef vector<result, STORE_RUN> results;

template <class T> DEVICE void store_run(T *to, const vector<T, STORE_RUN> &values) {
    if constexpr (ATOMIC && sizeof(T) == sizeof(sum) && !IS_WHOLE<sum_of<T>>)
        add_atomically(to, values.at[0]);
    else
        *(vector<T, STORE_RUN> *)to = values;
}

/* The run at place i of staged line j. */
DEVICE results finish_run(const arguments &args, const channel_index &first, u32 staging, int i, int j,
                          results values) {
    const auto sums = load_shared<vector<sum, STORE_RUN>>(staging + j * STAGED_PITCH +
                                                          (STORE_RUN > 1 ? i : swapped(i)) * sizeof(sum));
#pragma unroll
    for (int e = 0; e < STORE_RUN; e++)
        values.at[e] =
            result_of(sums.at[swapped(e) % STORE_RUN], terms_of(args.at.finish, first, STORES_ALONG_M ? j : i + e),
                      values.at[e], args.at.finish);
    return values;
}

/* A load of the residual cannot move above a store, so those of several lines go first. */
DEVICE void store_staged(const arguments &args, const tile &work, u32 staging) {
    constexpr int LANES = smaller(INNER / STORE_RUN, THREADS), LINE_STEP = THREADS / LANES,
                  AT_ONCE = smaller(4, OUTER / LINE_STEP);
    constexpr bool IMAGE_IS_INNER = STORES_ALONG_M != CORRELATE;
    const channel_index first((i64)work.group * args.columns + work.column, args.at.finish);
#pragma unroll 1
    for (int i = thread_index() % LANES * STORE_RUN; i < INNER; i += LANES * STORE_RUN) {
        const spot inner = load_spot((IMAGE_IS_INNER ? IMAGE_SPOTS : OTHER_SPOTS) + i);
        if (inner.at[0]) continue;
#pragma unroll 1
        for (int line = thread_index() / LANES; line < OUTER; line += AT_ONCE * LINE_STEP) {
            result *to[AT_ONCE];
            bool exists[AT_ONCE];
            results values[AT_ONCE];
#pragma unroll
            for (int n = 0; n < AT_ONCE; n++) {
                const spot outer = load_spot((IMAGE_IS_INNER ? OTHER_SPOTS : IMAGE_SPOTS) + line + n * LINE_STEP);
                to[n] = (result *)((char *)args.at.result + inner.bytes + outer.bytes);
                exists[n] = !outer.at[0];
                values[n] = load_if<STORE_RUN>(HAS_RESIDUAL && exists[n], residual_for(to[n], args.at));
            }
#pragma unroll
            for (int n = 0; n < AT_ONCE; n++)
                if (exists[n] || !HAS_EPILOGUE)
                    values[n] = finish_run(args, first, staging, i, line + n * LINE_STEP, values[n]);
#pragma unroll
            for (int n = 0; n < AT_ONCE; n++)
                if (exists[n]) store_run(to[n], values[n]);
        }
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_fma(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    /* Neighbours in each pair of lanes then read the same fragment, which shared memory serves at once. */
    const int lane = thread_index() % 32, warp = thread_index() / 32;
    const int row = warp / WARPS_N * LANES_M * SUMS_M + (lane % 2 + lane / 16 * 2) * FRAGMENT<sum>;
    const int column = warp % WARPS_N * LANES_N * SUMS_N + lane / 2 % 8 * FRAGMENT<sum>;
    const tile work = locate_tile(args, given.residues, block_x(), block_y());
    const sides side = sides_of(args, work);
    const u32 ring = shared_base() + SPOT_BYTES;
    const int steps = work.end_step - work.first_step;
    find_operands(args, work);
    wait_for_last_launch();
    find_depths(args, work, 0);
    sync_block();

    own_sums sums = {};
#pragma unroll 1
    for (int step = 1 - STAGES; step < steps; step++) {
        if (step >= 0) {
            wait_for_copies<STAGES - 2>();
            sync_block(); /* this step has landed, and every warp has left the stage that is refilled next */
        }
        const u32 ahead = step + STAGES - 1, refilled = ring + ahead % STAGES * STAGE_BYTES;
        if ((int)ahead < steps) {
            a_rows::load(args, side, ahead, refilled);
            b_rows::load(args, side, ahead, refilled + a_rows::BYTES);
            if (ahead * TILE_K % BATCH == 0) find_depths(args, work, ahead * TILE_K / BATCH + 1);
        }
        commit_copies();
        if (step < 0) continue;
        const u32 a = ring + (u32)step % STAGES * STAGE_BYTES + row * sizeof(sum);
        const u32 b = ring + (u32)step % STAGES * STAGE_BYTES + a_rows::BYTES + column * sizeof(sum);
#pragma unroll
        for (int depth = 0; depth < TILE_K; depth++)
            sums.add_products<LANES_M, LANES_N>(a + depth * a_rows::PITCH, b + depth * b_rows::PITCH);
    }

    allow_next_launch();
    sync_block();
    stage_sums(sums, ring, row, column);
    find_result(args, work);
    sync_block();
    store_staged(args, work, ring);
}
