/* The sums of a strip's rows, forward and in backward-data. PAD_H and PAD_W are what the upsampling leaves of the
 * padding, and a FLIPPED filter has its last tap first in memory. Only along a RAGGED_ axis can a row pass the output's
 * end. */
#pragma once

#include "depthwise_strips.cuh"
#include "finish.cuh"

constexpr int OUTPUTS = COLUMNS * UP_W;

struct row_sums {
    float at[UP_H][OUTPUTS][VECTOR];
};

struct weights {
    float at[TAPS][VECTOR];

    /* From a thread's channels one after another, each with its taps as they lie in memory. */
    template <class LOAD> DEVICE explicit weights(const LOAD &load_piece) {
#pragma unroll
        for (int piece = 0; piece < TAPS; piece++) {
            float values[VECTOR];
            unpack(values, load_piece(piece));
#pragma unroll
            for (int i = 0; i < VECTOR; i++) {
                const int index = piece * VECTOR + i;
                at[FLIPPED ? TAPS - 1 - index % TAPS : index % TAPS][index / TAPS] = values[i];
            }
        }
    }
};

/* One step's products. An FMA runs at full rate only if it shares an operand with the one before it, so their order
 * matters. All indices are constants once the loops are unrolled. */
struct step_products {
    const step_input &input;
    const weights &filter;

    /* What one channel of one input gives to one column of the row that began `lag` steps ago. */
    DEVICE void add(row_sums &sums, int lag, int line, int pixel, int output, int i) const {
        const int tap_w = pixel * UP_W + PAD_W - output * STRIDE_W;
#pragma unroll
        for (int phase = 0; phase < UP_H; phase++) {
            const int tap_h = (lag * STRIDE_H + line % STRIDE_H) * UP_H + PAD_H - phase;
            if (!is_under(tap_h, TAPS_H) || !is_under(tap_w, TAPS_W)) continue;
            float &sum = sums.at[phase][output][i];
            sum = multiply_add(input.at[line][pixel][i],
                               filter.at[(line / STRIDE_H * TAPS_H + tap_h) * TAPS_W + tap_w][i], sum);
        }
    }

    /* To one row, weight by weight, for the filter's columns from FIRST to END. */
    template <int FIRST = 0, int END = TAPS_W> DEVICE row_sums added_to(row_sums sums, int lag) const {
#pragma unroll
        for (int line = 0; line < LINES; line++)
#pragma unroll
            for (int weight = FIRST * VECTOR; weight < END * VECTOR; weight++)
#pragma unroll
                for (int output = 0; output < OUTPUTS; output++) {
                    const int upsampled = output * STRIDE_W + weight / VECTOR - PAD_W;
                    if (upsampled % UP_W == 0) add(sums, lag, line, upsampled / UP_W, output, weight % VECTOR);
                }
        return sums;
    }

    /* To the rows of all lags, input by input. */
    DEVICE void add_to_all(row_sums *sums) const {
#pragma unroll
        for (int line = 0; line < LINES; line++)
#pragma unroll
            for (int value = 0; value < SPAN * VECTOR; value++)
#pragma unroll
                for (int output = OUTPUTS - 1; output >= 0; output--)
#pragma unroll
                    for (int lag = LAGS - 1; lag >= 0; lag--)
                        add(sums[lag], lag, line, value / VECTOR, output, value % VECTOR);
    }
};

template <class T> DEVICE auto narrowed(const vector<float, VECTOR> &values) {
    if constexpr (sizeof(T) == 2) {
        vector<u32, VECTOR / 2> pairs;
#pragma unroll
        for (int i = 0; i < VECTOR; i += 2) pairs.at[i / 2] = narrow_pair<T>(values.at[i], values.at[i + 1]);
        return pairs;
    } else {
        return values;
    }
}

/* Stores a strip's rows, one after another. */
class row_writer {
    const arguments &args;
    const int channel;
    channel_terms terms[VECTOR];
    char *to;
    int line, columns_left;

    DEVICE void store_pixel(OUT_TYPE *place, const float (&sums)[VECTOR], const vector<OUT_TYPE, VECTOR> &old,
                            bool exists) const {
        vector<float, VECTOR> values;
#pragma unroll
        for (int i = 0; i < VECTOR; i++) values.at[i] = finish(sums[i], terms[i], old.at[i], args.at.finish);
        auto words = narrowed<OUT_TYPE>(values);
        if (exists) *(decltype(words) *)place = words;
    }

    DEVICE void store_line(const float (&sums)[OUTPUTS][VECTOR]) const {
        const int spacing = dilation(args, W), left = !RAGGED_H || line < args.output[H] ? columns_left : 0;
        const auto place = [&](int output) { return (OUT_TYPE *)(to + (i64)(spacing * args.out.axis[W]) * output); };
        const auto exists = [&](int output) { return (RAGGED_W ? output * spacing : 0) < left; };
        vector<OUT_TYPE, VECTOR> old[OUTPUTS];
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            old[i] = load_if<VECTOR>(HAS_RESIDUAL && exists(i), residual_for(place(i), args.at));
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) store_pixel(place(i), sums[i], old[i], exists(i));
    }

  public:
    DEVICE row_writer(const arguments &args, int channel) : args(args), channel(channel) {
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            terms[i] = terms_of(args.at.finish, channel_index(channel + i, args.at.finish));
    }

    DEVICE void aim(const strip_place &strip, int row) {
        line = strip.out[H] + row * UP_H * dilation(args, H);
        columns_left = strip.exists ? args.output[W] - strip.out[W] : 0;
        to = (char *)((OUT_TYPE *)args.at.result + channel) +
             offset_of(args.out, strip.image, strip.out[D], line, strip.out[W]);
    }

    DEVICE void store(const row_sums &sums) {
#pragma unroll
        for (int phase = 0; phase < UP_H; phase++) {
            store_line(sums.at[phase]);
            line += dilation(args, H);
            to += args.out.axis[H] * dilation(args, H);
        }
    }
};
