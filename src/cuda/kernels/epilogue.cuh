/* Stores sums from registers, in any type and layout.
 *
 * Every multiply leaves them in patches of 16 x 16, eight to a lane: for row = lane / 4 and column = lane % 4 * 2,
 * pairs at (row, column), (row + 8, column), (row, column + 8) and (row + 8, column + 8). With VECTOR_STORES the
 * columns are adjacent, and also aligned to 16 bytes as 16-bit values or else to a pair. ATOMIC adds floats one by
 * one. */
#pragma once

#include "finish.cuh"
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

/* A lane's part of a patch: first the residual, if there is one, and then the results. */
struct patch {
    vector<result, 2> pairs[4];

    DEVICE void set_words(const u32 *words) {
#pragma unroll
        for (int i = 0; i < 4; i++) pairs[i] = bits_as<vector<result, 2>>(vector<u32, 2>{{words[i]}});
    }

    DEVICE void get_words(u32 (&words)[4]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) words[i] = bits_as<u32>(pairs[i]);
    }
};

template <class T, class VALUE> DEVICE vector<T, 2> narrow_two(VALUE low, VALUE high) {
    if constexpr (sizeof(T) == 1)
        return bits_as<vector<T, 2>>(push_bytes(T{}, (i32)low, (i32)high, 0));
    else if constexpr (sizeof(T) == 2)
        return bits_as<vector<T, 2>>(narrow_pair<T>(low, high));
    else
        return {{(T)low, (T)high}};
}

/* The epilogue for a lane's columns of a tile. */
class patch_finisher {
    const cvk_finish &call;
    int columns_left;
    channel_index first;

  public:
    DEVICE patch_finisher(const arguments &args, const tile &work)
        : call(args.at.finish), columns_left(args.columns - work.column - thread_index() % 4 * 2),
          first((i64)work.group * args.columns + work.column + thread_index() % 4 * 2, call) {}

    /* `column` counts from the tile's first. */
    DEVICE void finish_patch(patch &values, int column, const sum *sums) const {
        constexpr int AT_ONCE = VECTOR_STORES && ALIGNED_VECTORS ? 2 : 1;
        channel_terms terms[4];
#pragma unroll
        for (int i = 0; i < 4; i += AT_ONCE) {
            const int skipped = column + i / 2 * 8 + i % 2;
            load_terms<AT_ONCE>(terms + i, call, first, skipped, skipped < columns_left);
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            values.pairs[i] =
                narrow_two<result>(finish(sums[2 * i], terms[i / 2 * 2], values.pairs[i].at[0], call),
                                   finish(sums[2 * i + 1], terms[i / 2 * 2 + 1], values.pairs[i].at[1], call));
    }
};

/* A tile that has moved back would read residuals that its neighbour may have overwritten, so it leaves those patches
 * or boxes alone. It moves by whole ones. */
DEVICE bool owns_rows(const tile &work, int first) { return !HAS_RESIDUAL || first >= work.shared_rows; }
DEVICE bool owns_columns(const tile &work, int first) { return !HAS_RESIDUAL || first >= work.shared_columns; }

/* A warp's view of 16 rows of a tile. Each lane points at its own first column, so that patches lie at constant
 * offsets and take no registers for their addresses. */
template <class T> class output_rows {
    /* After a transpose a lane holds 16 bytes of one row, so that two lanes fill a 32-byte sector. */
    static constexpr bool TRANSPOSES = VECTOR_STORES && sizeof(T) == 2;

    const cvk_addresses &at;
    const tile &work;
    const patch_finisher finisher;
    int lane, columns_left;
    i64 pitch;
    T *rows[2];
    bool valid[2];

  public:
    DEVICE output_rows(const arguments &args, const tile &work, int first_row, int partial)
        : at(args.at), work(work), finisher(args, work), lane(thread_index() % 32) {
        const int column = work.column + (TRANSPOSES ? (lane & 2) * 4 : lane % 4 * 2);
        columns_left = owns_rows(work, first_row) ? args.columns - column : 0;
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

    /* COUNT patches from `column` on, which counts from the tile's first, with sums that lie `step` apart. A load of
     * the residual cannot move above a store, so those of several patches go first. */
    template <int COUNT> DEVICE void store_patches(int column, const sum *sums, int step = 8) const {
        constexpr int AT_ONCE = !HAS_RESIDUAL ? 1 : TRANSPOSES ? 4 : VECTOR_STORES ? 2 : 1;
#pragma unroll
        for (int first = 0; first < COUNT; first += AT_ONCE) {
            patch values[AT_ONCE] = {};
#pragma unroll
            for (int i = first; i < smaller(first + AT_ONCE, COUNT) && HAS_RESIDUAL; i++)
                load_residual(values[i - first], column + 16 * i);
#pragma unroll
            for (int i = first; i < smaller(first + AT_ONCE, COUNT); i++)
                finish_and_store(values[i - first], column + 16 * i, sums + step * i);
        }
    }

  private:
    DEVICE bool exists(int half, int column) const {
        return valid[half] && column < columns_left && owns_columns(work, column);
    }

    /* With TRANSPOSES its words are not in their lanes yet. */
    DEVICE void load_residual(patch &values, int column) const {
        if constexpr (TRANSPOSES) {
            values.set_words(load_if<4>(exists(0, column), (const u32 *)residual_for(rows[0] + column, at)).at);
        } else {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int own = column + i / 2 * 8;
                const T *from = residual_for(rows[i % 2] + own * pitch, at);
                if (VECTOR_STORES) values.pairs[i] = load_if<2>(exists(i % 2, own), from);
#pragma unroll
                for (int j = 0; j < 2 && !VECTOR_STORES; j++)
                    values.pairs[i].at[j] = load_if<1>(exists(i % 2, own + j), from + j * pitch).at[0];
            }
        }
    }

    DEVICE void finish_and_store(patch &values, int column, const sum *sums) const {
        if constexpr (TRANSPOSES) {
            u32 words[4];
            values.get_words(words);
            if (HAS_RESIDUAL) values.set_words(transpose_in_quad(words, lane).at);
            finisher.finish_patch(values, column, sums);
            values.get_words(words);
            const vector<u32, 4> eight = transpose_in_quad(words, lane);
            if (exists(0, column)) *(vector<u32, 4> *)(rows[0] + column) = eight;
        } else {
            finisher.finish_patch(values, column, sums);
#pragma unroll
            for (int i = 0; i < 4; i++) store_pair(i % 2, column + i / 2 * 8, values.pairs[i]);
        }
    }

    DEVICE void store_pair(int half, int column, const vector<T, 2> &pair) const {
        T *to = rows[half] + column * pitch;
        if constexpr (VECTOR_STORES) {
            if (exists(half, column)) *(vector<T, 2> *)to = pair;
        } else {
#pragma unroll
            for (int i = 0; i < 2; i++, to += pitch) {
                if (!exists(half, column + i)) continue;
                if constexpr (ATOMIC && sizeof(T) == sizeof(float) && !IS_WHOLE<sum_of<T>>)
                    add_atomically(to, pair.at[i]);
                else
                    *to = pair.at[i];
            }
        }
    }
};
