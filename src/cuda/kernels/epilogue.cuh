/* Stores sums from registers, in any type and layout.
 *
 * Every multiply leaves them in patches of 16 x 16, eight to a lane: for row = lane / 4 and column = lane % 4 * 2,
 * pairs at (row, column), (row + 8, column), (row, column + 8) and (row + 8, column + 8). With VECTOR_STORES the
 * columns are adjacent, and also aligned to 16 bytes as 16-bit values or else to a pair. ATOMIC adds floats one by
 * one. */
#pragma once

#include "tile.cuh"

/* Among four neighbouring lanes, turns lane i's word j into lane j's word i. */
DEVICE vector<u32, 4> transpose_in_quad(const u32 (&words)[4], int lane) {
    const bool odd = lane & 1, upper = lane & 2;
    const u32 first = shuffle_xor(odd ? words[0] : words[1], 1), second = shuffle_xor(odd ? words[2] : words[3], 1);
    const u32 low[2] = {odd ? first : words[0], odd ? words[1] : first};
    const u32 high[2] = {odd ? second : words[2], odd ? words[3] : second};
    const u32 got[2] = {shuffle_xor(upper ? low[0] : high[0], 2), shuffle_xor(upper ? low[1] : high[1], 2)};
    return {{upper ? got[0] : low[0], upper ? got[1] : low[1], upper ? high[0] : got[0], upper ? high[1] : got[1]}};
}

/* Two sums as two 16-bit results in a word. */
template <class T> DEVICE u32 result_word(const sum *pair, const cvk_addresses &call) {
    return narrow_pair<T>(finish<T>(pair[0], call), finish<T>(pair[1], call));
}

template <class T> DEVICE vector<T, 2> result_pair(const sum *pair, const cvk_addresses &call) {
    if constexpr (sizeof(T) == 2) {
        const u32 word = result_word<T>(pair, call);
        return {{{(unsigned short)word}, {(unsigned short)(word >> 16)}}};
    } else {
        return {{result_of<T>(pair[0], call), result_of<T>(pair[1], call)}};
    }
}

template <class T> DEVICE void result_words(u32 (&words)[4], const sum *patch, const cvk_addresses &call) {
#pragma unroll
    for (int i = 0; i < 4; i++) words[i] = result_word<T>(patch + 2 * i, call);
}

/* A warp's view of 16 rows of a tile. Each lane points at its own first column, so that patches lie at constant
 * offsets and take no registers for their addresses. */
template <class T> class output_rows {
    /* After a transpose a lane holds 16 bytes of one row, so that two lanes fill a 32-byte sector. */
    static constexpr bool TRANSPOSES = VECTOR_STORES && sizeof(T) == 2;

    const cvk_addresses &call;
    int lane, columns_left;
    i64 pitch;
    T *rows[2];
    bool valid[2];

  public:
    DEVICE output_rows(const arguments &args, const tile &work, int first_row, int partial)
        : call(args.at), lane(thread_index() % 32) {
        const int column = work.column + (TRANSPOSES ? (lane & 2) * 4 : lane % 4 * 2);
        columns_left = args.columns - column;
        pitch = ADJACENT_COLUMNS ? 1 : CORRELATE ? args.filter_window.channel : args.out_strides.channel;
#pragma unroll
        for (int half = 0; half < (TRANSPOSES ? 1 : 2); half++) {
            const int row = work.row + first_row + lane / 4 + 8 * (TRANSPOSES ? lane & 1 : half);
            valid[half] = row < args.rows;
            rows[half] = (T *)args.at.result + partial * args.partial_stride + column * pitch;
            if constexpr (CORRELATE) {
                rows[half] += work.group * args.filter_group + (i64)row * args.filter_outer;
            } else {
                const pixel place = locate_pixel(args, row);
                rows[half] += work.out_offset + offset_of(place, work.group, args.out_strides);
#pragma unroll
                for (int axis = 0; axis < 3 && PHASED; axis++) valid[half] &= place.at[axis] < work.outputs[axis];
            }
        }
    }

    /* `column` counts from the tile's first. */
    DEVICE void store_patch(int column, const sum *sums) const {
        if constexpr (TRANSPOSES) {
            u32 words[4];
            result_words<T>(words, sums, call);
            const vector<u32, 4> eight = transpose_in_quad(words, lane);
            if (valid[0] && column < columns_left) *(vector<u32, 4> *)(rows[0] + column) = eight;
        } else {
#pragma unroll
            for (int i = 0; i < 4; i++) store_pair(i % 2, column + i / 2 * 8, result_pair<T>(sums + 2 * i, call));
        }
    }

  private:
    DEVICE void store_pair(int half, int column, const vector<T, 2> &pair) const {
        T *to = rows[half] + column * pitch;
        if constexpr (VECTOR_STORES) {
            if (valid[half] && column < columns_left) *(vector<T, 2> *)to = pair;
        } else {
#pragma unroll
            for (int i = 0; i < 2; i++, to += pitch) {
                if (!valid[half] || column + i >= columns_left) continue;
                if constexpr (ATOMIC && sizeof(T) == sizeof(float) && !IS_WHOLE<sum_of<T>>)
                    add_atomically(to, pair.at[i]);
                else
                    *to = pair.at[i];
            }
        }
    }
};
