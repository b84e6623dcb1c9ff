/* Gathers for `contract`. A thread keeps its pixels for the whole tile, and finds a new window point each step. */
#pragma once

static_assert(A_COPY == B_COPY, "one window point serves both operands");

template <int THREADS> class gather_loader {
    static constexpr int ROWS_AT_ONCE = THREADS / 8, PASS_BYTES = ROWS_AT_ONCE * ROW_BYTES;
    static constexpr int IMAGE_PASSES = TILE_M / ROWS_AT_ONCE,
                         FILTER_PASSES = (TILE_N + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;

    const arguments &args;
    const tile &work;
    int first_row, lane, rows_left;
    const operand *windows[IMAGE_PASSES], *filter;
    entry origins[IMAGE_PASSES];

  public:
    DEVICE gather_loader(const arguments &args, const tile &work, int thread)
        : args(args), work(work), first_row(first_row_of_thread(thread)), lane(thread % 8) {
        filter = (const operand *)args.at.b + work.filter_offset + work.group * args.filter_group;
        rows_left = args.rows - work.row - first_row;
#pragma unroll
        for (int pass = 0; pass < IMAGE_PASSES; pass++) {
            origins[pass] = pixel_entry(args, work, work.row + first_row + pass * ROWS_AT_ONCE);
            windows[pass] = (const operand *)args.at.a + work.group * args.in_strides.group + origins[pass].image;
        }
    }

    DEVICE void load(int step, u32 a, u32 b, bool with_b) const {
#pragma unroll 2
        for (int part = 0; part < 16 / A_COPY; part++) {
            const int depth = (part * 8 + lane) * (A_COPY / (int)sizeof(operand)), index = step * TILE_K + depth;
            const bool in_reduction = index < work.reduction;
            const entry point = reduction_entry(args, work, index);
            const u32 slot = a_tile::at(first_row, depth);

            const int in_offset = (int)point.image;
#pragma unroll
            for (int pass = 0; pass < IMAGE_PASSES; pass++)
                copy<A_COPY>(a + slot + pass * PASS_BYTES, windows[pass] + in_offset,
                             in_reduction & (pass * ROWS_AT_ONCE < rows_left) & is_inside(args, origins[pass], point));

            if (!with_b) continue;
            const operand *weights = filter + (int)point.other;
#pragma unroll
            for (int pass = 0; pass < FILTER_PASSES; pass++) {
                const int row = first_row + pass * ROWS_AT_ONCE, column = work.column + row;
                if (TILE_N % ROWS_AT_ONCE && row >= TILE_N) continue;
                copy<B_COPY>(b + slot + pass * PASS_BYTES, weights + (i64)column * args.filter_outer,
                             in_reduction & (column < args.columns));
            }
        }
    }
};
