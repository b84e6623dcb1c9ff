/* `contract` for thin groups, channels last. A block makes one walk for one chunk of channels. Input rows pass through
 * a ring, and results leave through shared memory a step later, so that both move in whole lines. */
#include "groups_product.cuh"
#include "groups_walk.cuh"

constexpr int STAGE_BYTES = STRIDE_H * in_row::BYTES, RESULT_BYTES = UP_H * out_row::BYTES;

struct block_work {
    const arguments &args;
    int chunk;
    walk path;
    warp_place warp;
};

DEVICE void multiply_row(open_rows (&sums)[TILES], const warp_filter &filter, const warp_place &warp, u32 row,
                         int row_of_step) {
    const auto line = [&](int tile, int column, int octet) {
        return row + 16 * tile * in_row::PITCH +
               in_row::place(16 * TILES * warp.column_warp + warp.lane % 16, column, warp.in_octet + octet);
    };
#pragma unroll
    for (int tile = 0; tile < TILES; tile++)
#pragma unroll
        for (int column = 0; column < REACH_W; column++) {
            if (!reads_column(column)) continue;
            pixel_tile pixels;
#pragma unroll
            for (int in = 0; in + 1 < IN_OCTETS; in += 2)
                load_matrices((u32(&)[4])pixels.words[2 * in], line(tile, column, in + warp.lane / 16));
            if (IN_OCTETS % 2) load_two_matrices(pixels.words + 2 * IN_OCTETS - 2, line(tile, column, IN_OCTETS - 1));
            multiply(sums[tile], filter, pixels, row_of_step, column);
        }
}

DEVICE void stage(const block_work &work, position_sums sums, const lane_terms &terms, u32 results) {
    const warp_place &warp = work.warp;
#pragma unroll
    for (int i = 0; i < 2 * SHARE * UP_H * UP_W; i++) {
        const int half = i % 2, octet = i / 2 % SHARE, phase = i / 2 / SHARE;
        const u32 place = out_row::place(16 * TILES * warp.column_warp + warp.lane / 4, 0, warp.out_octet + octet) +
                          warp.lane % 4 * 4;
        const int lines = phase % UP_W * out_row::PHASE_LINES + 8 * half;
        const float *pair = sums.of(phase, octet) + 2 * half;
        store_shared(results + place + phase / UP_W * out_row::BYTES + lines * out_row::PITCH,
                     narrow_pair<operand>(terms.finished(work.args, octet, 0, pair[0]),
                                          terms.finished(work.args, octet, 1, pair[1])));
    }
}

DEVICE void redo_walk(const block_work &work) {
    constexpr int PIXELS = 16 * TILES * UP_W;
    const arguments &args = work.args;
#pragma unroll 1
    for (int row = 0; row < work.path.rows * UP_H; row++)
#pragma unroll 1
        for (int i = work.warp.lane; i < PIXELS * 8 * SHARE; i += 32) {
            int image = work.path.column * UP_W + work.warp.column_warp * PIXELS + i % PIXELS;
            const int w = take_digit(image, args.out_period);
            redo_result(args, image, 8 * (work.chunk * CHUNK_OUT + work.warp.out_octet) + i / PIXELS,
                        work.path.row * UP_H + row * (int)args.row_step.value, w);
        }
}

DEVICE void store_step(const out_row &pieces, row_cursor &row, u32 results) {
#pragma unroll
    for (int phase = 0; phase < UP_H; phase++, row.advance())
        if (row.exists()) pieces.store(results + phase * out_row::BYTES, row);
}

/* The filter passes through the memory that the results use later. */
DEVICE u32 results_of(int step) { return shared_base() + STAGES * STAGE_BYTES + (step & 1) * RESULT_BYTES; }

DEVICE void move_rows(const arguments &args, int chunk, const walk &path) {
    const in_row inputs(source_of_input(args), path.column, chunk);
    row_cursor loading = input_rows(args, path);
    const auto load = [&](u32 stage) {
        load_step(inputs, loading, shared_base() + stage);
        commit_copies();
    };
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; step++) load(step * STAGE_BYTES);

    const out_row outputs(source_of_output(args), path.column, chunk);
    row_cursor storing = output_rows(args, path, args.at.result);
    ring_cursor<STAGE_BYTES> cursor;
#pragma unroll 1
    for (int step = 0; step <= path.rows + LAG; step++, cursor.advance()) {
        wait_for_copies<STAGES - 2>();
        sync_roles();
        load(cursor.fill);
        if (step > LAG) store_step(outputs, storing, results_of(step - 1));
    }
    if (HAS_ZERO_WEIGHTS) sync_roles();
}

DEVICE void multiply_rows(const block_work &work) {
    const arguments &args = work.args;
    copy_filter(args, work.chunk, results_of(0));
    const lane_terms terms(args, work.chunk, work.warp);
    const warp_filter filter(results_of(0), work.warp);

    open_rows sums[TILES] = {};
    nan_watch watch;
    const auto close_row = [&](int step) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const position_sums finished = sums[tile].close_oldest();
            watch.add(finished);
            stage(work, finished, terms, results_of(step) + 16 * tile * out_row::PITCH);
        }
    };
    const int steps = work.path.rows + LAG;
    int step = 0;
    ring_cursor<STAGE_BYTES> cursor;
    /* Steps below the image have a loop of their own: a branch around the products would copy every sum. */
#pragma unroll 1
    for (row_cursor row = input_rows(args, work.path); step < steps && !row.is_done(); step++, cursor.advance()) {
        sync_roles();
#pragma unroll
        for (int i = 0; i < STRIDE_H; i++, row.advance())
            multiply_row(sums, filter, work.warp, shared_base() + cursor.read + i * in_row::BYTES, i);
        close_row(step);
    }
#pragma unroll 1
    for (; step < steps; step++) {
        sync_roles();
        close_row(step);
    }
    sync_roles();
    if (HAS_ZERO_WEIGHTS) sync_roles(); /* the last stores come before their repair */
    if (watch.has_seen_one()) redo_walk(work);
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_groups(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    int index = block_x();
    const int chunk = take_digit(index, args.chunks);
    const walk path = walk_at(args, index);
    wait_for_last_launch();
    allow_next_launch();
    if (is_mover())
        move_rows(args, chunk, path);
    else
        multiply_rows({args, chunk, path, place_of_warp()});
}
