/* `correlate` for thin groups, channels last. A block makes walks for one chunk of channels, with the sums of all taps
 * in registers. An input row is loaded once, and meets the last few rows of the output's gradient. At the end the warps
 * add up through shared memory, and drop what lies between groups. */
#include "exact_correlate.cuh"
#include "groups_walk.cuh"

constexpr int GRADIENT_AT = STRIDE_H * in_row::BYTES, STAGE_BYTES = GRADIENT_AT + out_row::BYTES;

/* A slot is an input octet at one tap of a row. Two make the 16 rows of a product, and an odd one goes with itself. */
constexpr int MET_OCTETS = DIAGONAL ? 1 : IN_OCTETS, SLOTS = TAPS_W * MET_OCTETS, PAIRS = (SLOTS + 1) / 2;
constexpr int LOADS = DIAGONAL ? SHARE : 1; /* of each pair */

/* The sums of one output channel, and their pitch in shared memory, which spreads a warp's stores over the banks. */
constexpr int WINDOW = TAPS * GROUP_C, WINDOW_PITCH = (WINDOW + 3) / 8 * 8 + 4;
constexpr int SUMS_BYTES = 8 * CHUNK_OUT * WINDOW_PITCH * sizeof(float);

struct warp_sums {
    float at[TAPS_H][PAIRS][SHARE][4];
};

/* The output's gradient at 16 positions, in the rows that are still met, the newest first. */
struct gradient_rows {
    u32 words[LAG + 1][(SHARE + 1) / 2][4];

    DEVICE void push(u32 row, const warp_place &warp) {
#pragma unroll
        for (int age = LAG; age > 0; age--)
#pragma unroll
            for (int i = 0; i < 2 * SHARE; i++) words[age][i / 4][i % 4] = words[age - 1][i / 4][i % 4];
#pragma unroll
        for (int out = 0; out < SHARE; out += 2)
            load_transposed(words[0][out / 2],
                            row + out_row::place(16 * TILES * warp.column_warp + warp.lane % 16, 0,
                                                 warp.out_octet + out + (out + 1 < SHARE ? warp.lane / 16 : 0)));
    }
};

DEVICE void multiply_row(warp_sums &sums, const gradient_rows &gradient, u32 row, int row_of_step,
                         const warp_place &warp) {
    const int column = 16 * TILES * warp.column_warp + warp.lane / 16 * 8 + warp.lane % 8;
#pragma unroll
    for (int i = 0; i < PAIRS * LOADS; i++) {
        const int pair = i / LOADS;
        const u32 slot = smaller(2 * pair + warp.lane / 8 % 2, SLOTS - 1);
        u32 pixels[4];
        load_transposed(pixels, row + in_row::place(column, slot / MET_OCTETS * DILATION_W,
                                                    warp.in_octet + slot % MET_OCTETS + i % LOADS));
#pragma unroll
        for (int r = row_of_step; r < TAPS_H; r += STRIDE_H)
#pragma unroll
            for (int out = i % LOADS; out < SHARE; out += LOADS)
                mma_16x8(operand{}, operand{}, sums.at[r][pair][out], pixels,
                         gradient.words[r / STRIDE_H][out / 2] + out % 2 * 2);
    }
}

DEVICE void multiply_step(warp_sums &sums, gradient_rows (&gradients)[TILES], u32 stage, const warp_place &warp) {
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
        gradients[tile].push(stage + GRADIENT_AT + 16 * tile * out_row::PITCH, warp);
#pragma unroll
        for (int i = 0; i < STRIDE_H; i++)
            multiply_row(sums, gradients[tile], stage + i * in_row::BYTES + 16 * tile * in_row::PITCH, i, warp);
    }
}

DEVICE void load_walk(const arguments &args, const walk &path) {
    const in_row inputs(source_of_input(args), path.column, block_x());
    const out_row outputs(source_of_output(args), path.column, block_x());
    row_cursor input = input_rows(args, path), gradient = output_rows(args, path, args.at.b);
    const int steps = path.rows + LAG;
    ring_cursor<STAGE_BYTES> cursor;
#pragma unroll 1
    for (int step = 0; step < steps + STAGES - 1; step++, cursor.advance()) {
        if (step >= STAGES - 1) {
            wait_for_copies<STAGES - 2>();
            sync_roles();
        }
        if (step < steps && !input.is_done()) {
            load_step(inputs, input, shared_base() + cursor.read);
            outputs.load(shared_base() + cursor.read + GRADIENT_AT, gradient);
            gradient.advance();
        }
        commit_copies();
    }
    sync_roles();
}

DEVICE void add_walk(warp_sums &sums, const arguments &args, const walk &path, const warp_place &warp) {
    row_cursor input = input_rows(args, path);
    gradient_rows gradients[TILES] = {};
    ring_cursor<STAGE_BYTES> cursor;
#pragma unroll 1
    for (int step = 0; step < path.rows + LAG; step++, cursor.advance()) {
        sync_roles();
        if (!input.is_done()) multiply_step(sums, gradients, shared_base() + cursor.read, warp);
#pragma unroll
        for (int i = 0; i < STRIDE_H; i++) input.advance();
    }
    sync_roles();
}

/* As [column warp][output channel][tap][channel of the group]. */
DEVICE void share_sums(const warp_sums &sums, const warp_place &warp) {
    const u32 own = shared_base() + warp.column_warp * SUMS_BYTES;
#pragma unroll
    for (int i = 0; i < 2 * SHARE; i++)
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++) {
            const int out = i / 2, in = DIAGONAL ? out : slot % MET_OCTETS;
            const u32 k = 8 * (warp.out_octet + out) + warp.lane % 4 * 2 + i % 2;
            const u32 c = 8 * (warp.in_octet + in) + warp.lane / 4 - k / GROUP_K * GROUP_C;
            if (HAS_ZERO_WEIGHTS && c >= GROUP_C) continue;
#pragma unroll
            for (int r = 0; r < TAPS_H; r++)
                store_shared(own + (k * WINDOW_PITCH + (r * TAPS_W + slot / MET_OCTETS) * GROUP_C + c) * 4,
                             sums.at[r][slot / 2][out][slot % 2 * 2 + i % 2]);
        }
}

/* Sums leave in runs, which count through the chunk's part of the result. */
constexpr int RUN = WINDOW % 4 ? 1 : 4, RUNS = 8 * CHUNK_OUT * WINDOW / RUN;
typedef vector<float, RUN> sum_run;

template <int TERMS> DEVICE sum_run add_runs(u32 first, int pitch) {
    sum_run total = load_shared<sum_run>(first);
#pragma unroll
    for (int term = 1; term < TERMS; term++) {
        const sum_run part = load_shared<sum_run>(first + term * pitch);
#pragma unroll
        for (int i = 0; i < RUN; i++) total.at[i] += part.at[i];
    }
    return total;
}

DEVICE sum_run block_total(u32 run) {
    return add_runs<COLUMN_WARPS>(shared_base() + (RUN * run + RUN * run / WINDOW * (WINDOW_PITCH - WINDOW)) * 4,
                                  SUMS_BYTES);
}

/* Of a run's first sum, in the whole result. */
DEVICE i64 index_of(u32 run) { return ((i64)block_x() * RUNS + run) * RUN; }

DEVICE bool exists(const arguments &args, u32 run) { return index_of(run) < (i64)args.groups * GROUP_K * WINDOW; }

DEVICE OUT_TYPE *place_of(const arguments &args, u32 run) {
    return (OUT_TYPE *)args.at.result + block_y() / CLUSTER * args.partial_stride + index_of(run);
}

/* Returns whether it may hold a NaN. */
DEVICE bool store_run(const arguments &args, u32 run, const sum_run &total) {
    if (!exists(args, run)) return false;
    vector<OUT_TYPE, RUN> rounded;
#pragma unroll
    for (int i = 0; i < RUN; i++) rounded.at[i] = narrow<OUT_TYPE>(total.at[i]);
    *(vector<OUT_TYPE, RUN> *)place_of(args, run) = rounded;
    return may_hold_nan(total.at);
}

/* Over the walks of the whole cluster, column by column. */
DEVICE float exact_total(const arguments &args, u32 own_index) {
    const int k = block_x() * 8 * CHUNK_OUT + own_index / WINDOW, tap = own_index % WINDOW / GROUP_C;
    exact_weight<> weight(args.at.a, args.at.b, args.conv,
                          {k / GROUP_K, k % GROUP_K, (int)(own_index % GROUP_C), {0, tap / TAPS_W, tap % TAPS_W}});
#pragma unroll 1
    for (int first = block_y() / CLUSTER * CLUSTER; first < args.walks; first += grid_y())
#pragma unroll 1
        for (int i = 0; i < smaller(CLUSTER, args.walks - first) * COLUMNS && !weight.is_settled(); i++) {
            const walk path = walk_at(args, first + i / COLUMNS);
            int image = path.column + i % COLUMNS;
            const int column = take_digit(image, args.out_period);
            if (image < args.images)
                weight.add({image, 0, {path.row, path.rows, (int)args.row_step.value}, {column, 1}});
        }
    return weight.sum;
}

/* Stores the runs from `first` on, whose sums `total_of` counts from there. */
template <class TOTAL> DEVICE void store_runs(const arguments &args, u32 first, u32 count, const TOTAL &total_of) {
    bool has_nan = false;
#pragma unroll(CLUSTER > 1 ? 1 : 4)
    for (u32 run = thread_index(); run < count; run += THREADS) has_nan |= store_run(args, first + run, total_of(run));
#pragma unroll 1
    for (u32 run = first + thread_index(); has_nan && run < first + count && exists(args, run); run += THREADS)
#pragma unroll 1
        for (int i = 0; i < RUN; i++) {
            OUT_TYPE *stored = place_of(args, run) + i;
            if (is_nan(widen(load_fresh(stored)))) *stored = narrow<OUT_TYPE>(exact_total(args, RUN * run + i));
        }
}

#if CLUSTER > 1

/* Each block of a cluster owns some runs. Its inbox holds a barrier, then those runs from every block in turn. */
constexpr int OWNED = (RUNS + CLUSTER - 1) / CLUSTER;

DEVICE int owned_runs() { return smaller(OWNED, RUNS - smaller(RUNS, block_y() % CLUSTER * OWNED)); }

DEVICE void open_inbox() {
    if (thread_index()) return;
    barrier_init(shared_base() + INBOX_AT, 1);
    barrier_arrive_expecting(shared_base() + INBOX_AT, owned_runs() * CLUSTER * sizeof(sum_run));
    publish_barriers();
}

DEVICE void store_sums(const arguments &args) {
    const u32 arrived = shared_base() + INBOX_AT, inbox = arrived + 16, rank = block_y() % CLUSTER;
    sync_cluster();
#pragma unroll 4
    for (u32 run = thread_index(); run < RUNS; run += THREADS)
        send_to_block(run / OWNED, inbox + (rank * OWNED + run % OWNED) * sizeof(sum_run), arrived,
                      block_total(run).at);
    barrier_wait(arrived, 0);
    store_runs(args, rank * OWNED, owned_runs(),
               [=](u32 run) { return add_runs<CLUSTER>(inbox + run * sizeof(sum_run), OWNED * sizeof(sum_run)); });
}

#else

DEVICE void open_inbox() {}

DEVICE void store_sums(const arguments &args) {
    store_runs(args, 0, RUNS, [](u32 run) { return block_total(run); });
}

#endif

KERNEL(THREADS, BLOCKS_PER_SM) cvk_groups_correlate(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    open_inbox();
    wait_for_last_launch();
    allow_next_launch();
    if (is_mover()) {
#pragma unroll 1
        for (int index = block_y(); index < args.walks; index += grid_y()) load_walk(args, walk_at(args, index));
    } else {
        const warp_place warp = place_of_warp();
        warp_sums sums = {};
#pragma unroll 1
        for (int index = block_y(); index < args.walks; index += grid_y())
            add_walk(sums, args, walk_at(args, index), warp);
        share_sums(sums, place_of_warp()); /* anew, so that it holds no registers through the walks */
    }
    sync_block();
    store_sums(args);
}
