/* Walking down channels-last images, a row at a time.
 *
 * The images lie side by side, with as few columns of padding between them as the windows need, so that narrow ones
 * fill the matrix units too. A walk goes down a band of rows of one strip of that wide image. With dilation it takes
 * every `row_step`-th row. */
#pragma once

#include "groups_shape.cuh"

constexpr int COLUMNS = 16 * TILES * COLUMN_WARPS;

struct walk {
    int column;    /* the strip's first */
    int row, rows; /* of positions: the first, and how many */
};

DEVICE walk walk_at(const arguments &args, int index) {
    const int strip = take_digit(index, args.strips), residue = take_digit(index, args.row_step);
    const int first = index * args.band_rows;
    return {strip * COLUMNS, first * (int)args.row_step.value + residue, smaller(args.band_rows, args.rows - first)};
}

/* Goes through a walk's rows of one tensor. */
struct row_cursor {
    char *address;
    i64 pitch;
    int h, step, end;

    DEVICE row_cursor(const void *tensor, i64 stride, int first, int row_step, int count, int height)
        : address((char *)tensor + first * stride * (i64)sizeof(operand)),
          pitch(row_step * stride * (i64)sizeof(operand)), h(first), step(row_step), end(first + count * row_step) {
        end = end < 0 ? 0 : smaller(end, height);
    }

    DEVICE bool is_done() const { return h >= end; }
    DEVICE bool exists() const { return (u32)h < (u32)end; }
    DEVICE void advance() { address += pitch, h += step; }
};

DEVICE row_cursor input_rows(const arguments &args, const walk &path) {
    return {args.at.a,
            args.conv.in_strides.axis[1],
            path.row * STRIDE_H - args.pad[0],
            (int)args.row_step.value,
            (path.rows - 1) * STRIDE_H + REACH_H,
            args.conv.input[1]};
}

DEVICE row_cursor output_rows(const arguments &args, const walk &path, const void *tensor) {
    return {tensor,           args.conv.out_strides.axis[1],
            path.row * UP_H,  (int)args.row_step.value,
            path.rows * UP_H, args.conv.output[1]};
}

/* Where a row of the wide image lies in a tensor. */
struct row_source {
    const cvk_strides &strides;
    const cvk_divisor &period;
    int images, width, pad, octets;
};

/* A strip's part of a row in shared memory. Each pixel is a line of OCTETS pieces of 16 bytes, and pixels of one phase
 * are neighbours. Pieces trade places so that eight lines of a matrix lie in different banks. An odd pitch would do
 * that too, but cp.async fetches a sector twice if its halves do not land in one. */
template <int PIXELS, int PHASES, int OCTETS> struct strip_row {
    static constexpr int PITCH = 16 * OCTETS, PHASE_LINES = (PIXELS + PHASES - 1) / PHASES;
    static constexpr int BYTES = (PHASES * PHASE_LINES * PITCH + 127) / 128 * 128,
                         COUNT = (PIXELS * OCTETS + MOVING - 1) / MOVING;
    static constexpr u32 TRADED = smaller(OCTETS & -OCTETS, 8);
    static constexpr u32 ABSENT = ~0U;

    /* Of this thread's pieces: in bytes within the row, and in pieces within the tensor. */
    u32 near[COUNT], far[COUNT];

    /* Of the pixel `offset` past a column's first. Eight columns on, it lies 8 PITCH further. */
    static DEVICE u32 place(u32 column, u32 offset, u32 piece) {
        const u32 line = offset % PHASES * PHASE_LINES + offset / PHASES + column;
        return line * PITCH + 16 * (piece ^ line % 8 / (8 / TRADED));
    }

    static DEVICE bool has_piece(int i) {
        return (i + 1) * MOVING <= PIXELS * OCTETS || i * MOVING + thread_index() < PIXELS * OCTETS;
    }

    DEVICE strip_row(const row_source &source, int column, int chunk) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const u32 index = i * MOVING + thread_index(), pixel = index / OCTETS, piece = index % OCTETS;
            int image = column * PHASES + pixel;
            const int w = take_digit(image, source.period) - source.pad, octet = chunk * OCTETS + piece;
            const bool exists = image < source.images && (u32)w < (u32)source.width && octet < source.octets;
            near[i] =
                i && MOVING % (8 * OCTETS * PHASES) == 0 ? near[0] + 16 * i * MOVING / PHASES : place(0, pixel, piece);
            far[i] = exists ? image * (u32)(source.strides.outer >> 3) + w * (u32)(source.strides.axis[2] >> 3) + octet
                            : ABSENT;
        }
    }

    DEVICE void load(u32 to, const row_cursor &row) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (has_piece(i))
                copy_async<16>(to + near[i], row.address + 16 * (u64)far[i], row.exists() && far[i] != ABSENT);
    }

    DEVICE void store(u32 from, const row_cursor &row) const {
        vector<u32, 4> pieces[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) pieces[i] = load_shared<vector<u32, 4>>(from + (has_piece(i) ? near[i] : 0));
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (has_piece(i) && far[i] != ABSENT) ((vector<u32, 4> *)row.address)[far[i]] = pieces[i];
    }
};

typedef strip_row<(COLUMNS - 1) * STRIDE_W + REACH_W, STRIDE_W, CHUNK_IN> in_row;
typedef strip_row<COLUMNS * UP_W, UP_W, CHUNK_OUT> out_row;

DEVICE row_source source_of_input(const arguments &args) {
    return {args.conv.in_strides, args.in_period, args.images,
            args.conv.input[2],   args.pad[1],    args.groups * GROUP_C / 8};
}

DEVICE row_source source_of_output(const arguments &args) {
    return {args.conv.out_strides, args.out_period, args.images, args.conv.output[2], 0, args.groups * GROUP_K / 8};
}

/* The padding above an image is zeros. Steps below it are neither loaded nor multiplied. */
DEVICE void load_step(const in_row &pieces, row_cursor &row, u32 to) {
    if (row.is_done()) return;
#pragma unroll
    for (int i = 0; i < STRIDE_H; i++, row.advance()) pieces.load(to + i * in_row::BYTES, row);
}
