/* Gathers for `correlate`. A thread keeps its channels and taps for the whole tile, and finds new pixels each step. */
#pragma once

template <int THREADS> class gather_loader {
    static constexpr int ROWS_AT_ONCE = THREADS / 8, PASSES = TILE_K / ROWS_AT_ONCE, PASS_BYTES = ROWS_AT_ONCE * 128;

    const arguments &args;
    const tile &work;
    int first_row, lane;

  public:
    DEVICE gather_loader(const arguments &args, const tile &work, int thread)
        : args(args), work(work), first_row(first_row_of_thread(thread)), lane(thread % 8) {}

    DEVICE void load(int step, u32 a, u32 b, bool) const {
        const int first_pixel = step * TILE_K + first_row, pixels_left = args.reduction - first_pixel;
        const operand *gradients[PASSES], *windows[PASSES];
        entry origins[PASSES];
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            origins[pass] = reduction_entry(args, work, first_pixel + pass * ROWS_AT_ONCE);
            gradients[pass] = (const operand *)args.at.b + work.group * args.out_strides.group + origins[pass].other;
            windows[pass] = (const operand *)args.at.a + work.group * args.in_strides.group + origins[pass].image;
        }

        constexpr int A_RUN = A_COPY / sizeof(operand), B_RUN = B_COPY / sizeof(operand);
#pragma unroll 2
        for (int part = 0; part < TILE_M / (8 * A_RUN); part++) {
            const int index = (part * 8 + lane) * A_RUN, k = work.row + index;
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++)
                copy<A_COPY>(a + a_tile::at(index, first_row) + pass * PASS_BYTES,
                             gradients[pass] + k * args.out_strides.channel,
                             (k < args.rows) & (pass * ROWS_AT_ONCE < pixels_left));
        }
#pragma unroll 2
        for (int part = 0; part < b_tile::BOXES * B_BOX / (8 * B_RUN); part++) {
            const int index = (part * 8 + lane) * B_RUN, column = work.column + index;
            const entry point = point_entry(args, work, column);
            const int offset = (int)point.image;
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++)
                copy<B_COPY>(b + b_tile::at(index, first_row) + pass * PASS_BYTES, windows[pass] + offset,
                             (column < args.columns) & (pass * ROWS_AT_ONCE < pixels_left) &
                                 is_inside(args, origins[pass], point));
        }
    }
};
