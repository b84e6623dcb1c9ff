/* Gathers for fma.cu. Shared memory holds a spot for each row and column of the tile and for the coming depths, so that
 * a copy only adds two spots up and checks the result. A_RUN and B_RUN say how an operand's lanes run: 0 along the
 * depth, and otherwise across the tile, that many elements each. */
#pragma once

#include "entries.cuh"
#include "fragments.cuh"

/* Coordinates go innermost first. */
struct alignas(16) spot {
    i64 bytes;
    int at[PADDED_AXES == 3 ? 3 : 2];
};

/* No sum of this and a coordinate, or of two of these, lies in an axis. */
constexpr int NOWHERE = -(3 << 29);

/* What does not exist is not read, and still gets an aligned address. */
template <class T> DEVICE spot plain_spot(i64 base, i64 offset, bool exists) {
    return {(i64)(base + (exists ? offset : 0) * sizeof(T)), {exists ? 0 : NOWHERE}};
}

DEVICE spot image_spot(i64 base, const entry &place, bool exists) {
    spot made = plain_spot<sum>(base, place.image, exists);
#pragma unroll
    for (int i = 0; i < PADDED_AXES; i++) made.at[i] = exists ? place.at[2 - i] : NOWHERE;
    return made;
}

/* Depths get their spots a batch at a time, in two alternating halves. */
constexpr int BATCH = 4 * TILE_K;
constexpr int IMAGE_EXTENT = CORRELATE ? TILE_N : TILE_M, OTHER_EXTENT = CORRELATE ? TILE_M : TILE_N;
constexpr int IMAGE_SPOTS = 0, OTHER_SPOTS = IMAGE_EXTENT, IMAGE_DEPTHS = TILE_M + TILE_N,
              OTHER_DEPTHS = IMAGE_DEPTHS + 2 * BATCH;
constexpr int SPOT_BYTES = (OTHER_DEPTHS + 2 * BATCH) * sizeof(spot);

DEVICE u32 spot_at(int index) { return shared_base() + index * sizeof(spot); }

/* Read field by field, a spot would take several instructions. */
DEVICE spot load_spot(int index) {
    const auto words = load_shared<vector<u32, 4>>(spot_at(index));
    spot found = {(i64)((u64)words.at[1] << 32 | words.at[0]), {(int)words.at[2], (int)words.at[3]}};
    if (PADDED_AXES == 3) found.at[PADDED_AXES == 3 ? 2 : 0] = load_shared<int>(spot_at(index) + sizeof words);
    return found;
}

/* The tile's first row or column on each side, and how many exist from there. */
struct sides {
    int image_first, image_left, other_first, other_left;
};

DEVICE sides sides_of(const arguments &args, const tile &work) {
    const int rows_left = args.rows - work.row, columns_left = args.columns - work.column;
    return CORRELATE ? sides{work.column, columns_left, work.row, rows_left}
                     : sides{work.row, rows_left, work.column, columns_left};
}

DEVICE entry image_side_entry(const arguments &args, const tile &work, int index) {
    return CORRELATE ? point_entry(args, work, index) : pixel_entry(args, work, index);
}

DEVICE void find_operands(const arguments &args, const tile &work) {
    const sides side = sides_of(args, work);
    const sum *image = (const sum *)args.at.a + work.group * args.in_strides.group;
    const sum *other = (const sum *)args.at.b + work.group * (CORRELATE ? args.out_strides.group : args.filter_group) +
                       work.filter_offset;
    const i64 pitch = CORRELATE ? args.out_strides.channel : args.filter_outer;
    for (int i = thread_index(); i < IMAGE_EXTENT; i += THREADS)
        store_shared(spot_at(IMAGE_SPOTS + i),
                     image_spot((i64)image, image_side_entry(args, work, side.image_first + i), i < side.image_left));
    for (int i = thread_index(); i < OTHER_EXTENT; i += THREADS)
        store_shared(spot_at(OTHER_SPOTS + i),
                     plain_spot<sum>((i64)other, (side.other_first + i) * pitch, i < side.other_left));
}

/* `batch` counts from the tile's first step. */
DEVICE void find_depths(const arguments &args, const tile &work, int batch) {
    const int index = work.first_step * TILE_K + batch * BATCH + thread_index(),
              slot = batch % 2 * BATCH + thread_index();
    if (thread_index() >= BATCH || index >= work.end_step * TILE_K) return;
    const entry place = reduction_entry(args, work, index);
    store_shared(spot_at(IMAGE_DEPTHS + slot), image_spot(0, place, index < work.reduction));
    store_shared(spot_at(OTHER_DEPTHS + slot), plain_spot<sum>(0, place.other, index < work.reduction));
}

/* One step of an operand: TILE_K rows of EXTENT, with a spare fragment that spreads a column over the banks. */
template <int EXTENT, int RUN, bool IS_IMAGE> struct operand_rows {
    static constexpr int PITCH = (EXTENT + FRAGMENT<sum>)*sizeof(sum), BYTES = TILE_K * PITCH;
    static constexpr int WIDTH = RUN ? RUN : 1;

    /* Along the depth, eight lanes share a row or column. */
    static constexpr int LANES_ACROSS = RUN ? smaller(EXTENT / WIDTH, THREADS) : smaller(EXTENT, THREADS / 8);
    static constexpr int LANES_DEEP = THREADS / LANES_ACROSS;

    static DEVICE bool exists(const arguments &args, const spot &across, const spot &deep) {
        if (!IS_IMAGE || !PADDED_AXES) return (across.at[0] | deep.at[0]) == 0;
        bool inside = true;
#pragma unroll
        for (int i = 0; i < PADDED_AXES; i++) inside &= (u32)across.at[i] + deep.at[i] < (u32)args.input[2 - i];
        return inside;
    }

    /* `left` counts the rows or columns that exist from this one on. */
    static DEVICE void start_copy(const arguments &args, u32 to, const spot &across, const spot &deep, int left) {
        const void *from = (const void *)(across.bytes + deep.bytes);
        if constexpr (RUN > 1)
            copy_start_async(to, from, exists(args, across, deep) ? smaller(RUN, left) * sizeof(sum) : 0);
        else
            copy_async<sizeof(sum)>(to, from, exists(args, across, deep));
    }

    static DEVICE void load(const arguments &args, const sides &side, u32 step, u32 to) {
        const u32 thread = thread_index();
        const int first_depth = RUN ? thread / LANES_ACROSS : thread % LANES_DEEP;
        const int first = WIDTH * (RUN ? thread % LANES_ACROSS : thread / LANES_DEEP);
        if (LANES_DEEP > TILE_K && first_depth >= TILE_K) return;
        const int depths = (IS_IMAGE ? IMAGE_DEPTHS : OTHER_DEPTHS) + step * TILE_K % (2 * BATCH) + first_depth;
        to += first_depth * PITCH + first * sizeof(sum);
        /* A read of shared memory cannot move above a copy into it, so the spots of several copies are read first. */
        constexpr int COLUMNS = EXTENT / (LANES_ACROSS * WIDTH), ROWS = (TILE_K + LANES_DEEP - 1) / LANES_DEEP;
        constexpr int COLUMNS_AT_ONCE = smaller(COLUMNS, 4), ROWS_AT_ONCE = smaller(ROWS, 4);
#pragma unroll
        for (int column = 0; column < COLUMNS; column += COLUMNS_AT_ONCE) {
            spot across[COLUMNS_AT_ONCE], deep[ROWS_AT_ONCE];
#pragma unroll
            for (int i = 0; i < COLUMNS_AT_ONCE; i++)
                across[i] =
                    load_spot((IS_IMAGE ? IMAGE_SPOTS : OTHER_SPOTS) + first + (column + i) * LANES_ACROSS * WIDTH);
#pragma unroll
            for (int row = 0; row < ROWS; row += ROWS_AT_ONCE) {
#pragma unroll
                for (int j = 0; j < ROWS_AT_ONCE; j++) deep[j] = load_spot(depths + (row + j) * LANES_DEEP);
#pragma unroll
                for (int copy = 0; copy < COLUMNS_AT_ONCE * ROWS_AT_ONCE; copy++) {
                    const int i = copy / ROWS_AT_ONCE, j = copy % ROWS_AT_ONCE,
                              skipped = (column + i) * LANES_ACROSS * WIDTH;
                    start_copy(args, to + (row + j) * LANES_DEEP * PITCH + skipped * sizeof(sum), across[i], deep[j],
                               (IS_IMAGE ? side.image_left : side.other_left) - first - skipped);
                }
            }
        }
    }
};

typedef operand_rows<TILE_M, A_RUN, !CORRELATE> a_rows;
typedef operand_rows<TILE_N, B_RUN, CORRELATE> b_rows;
