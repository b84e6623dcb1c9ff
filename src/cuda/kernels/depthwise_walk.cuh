/* Walks down whole strips. The rows of all bundles, end to end, are shared evenly among the teams, which the grid's y
 * counts. Warps never wait for each other: each copies what its lanes will read into a ring of its own, STAGES - 1
 * steps ahead and CHUNK bytes at a time. */
#pragma once

#include "depthwise_strips.cuh"

constexpr int PIXEL_BYTES = 32 * sizeof(packed), CHUNKS = PIXEL_BYTES / CHUNK, PIXELS_AT_ONCE = 32 / CHUNKS;

template <int PIXELS> constexpr int PASSES = (PIXELS + PIXELS_AT_ONCE - 1) / PIXELS_AT_ONCE;

constexpr int PASS_BYTES = 32 * CHUNK, LINE_BYTES = PASSES<SPAN> * PASS_BYTES, GRADIENTS_AT = LINES * LINE_BYTES;
constexpr int STAGE_BYTES = GRADIENTS_AT + (CORRELATES ? PASSES<COLUMNS> * PASS_BYTES : 0);

DEVICE int lane_index() { return (u32)thread_index() % 32; }
DEVICE int warp_index() { return (u32)thread_index() / 32; }
DEVICE int clamped(int value, int least, int most) { return value < least ? least : smaller(value, most); }

/* In copying, a lane takes one chunk of every PIXELS_AT_ONCE-th pixel. */
DEVICE int copied_chunk() { return (u32)thread_index() % CHUNKS; }
DEVICE int first_copied_pixel() { return (u32)thread_index() % 32 / CHUNKS; }

/* The rows that a team takes of one bundle, and the steps that bring them input. */
struct segment {
    int bundle, first, end, first_step, end_step, rows_left;

    DEVICE explicit segment(const arguments &args) {
        bundle = block_y() * args.rows_per_team;
        rows_left = smaller(args.rows_per_team, args.rows - bundle);
        first = take_digit(bundle, args.height);
        measure(args);
    }

    DEVICE bool exists() const { return rows_left > 0; }

    DEVICE strip_place strip(const arguments &args, const seat &own) const {
        return {args, own.strip < args.bundle_strips ? bundle * args.bundle_strips + own.strip : args.strips};
    }

    /* A bit for each lag whose row is one of these: in the first step, and in a later one from the step before. */
    DEVICE u32 first_lags() const {
        return ((2U << (first_step - first)) - 1) & ~0U << (first_step < end ? 0 : first_step - end + 1);
    }
    DEVICE u32 next_lags(u32 lags, int step) const { return 2 * lags + (step < end); }

    DEVICE void advance(const arguments &args) {
        rows_left -= end - first;
        bundle++;
        first = 0;
        measure(args);
    }

  private:
    DEVICE void measure(const arguments &args) {
        end = smaller<int>(args.height.value, first + rows_left);
        first_step = CORRELATES ? first : clamped(args.first_step, first, first + LAGS - 1);
        end_step = clamped(args.end_step, first_step + 1, end + LAGS - 1);
    }
};

/* A lane's share in copying lines of PIXELS pixels. */
template <int PIXELS> struct line_copier {
    u32 inside; /* a bit for each pass */

    DEVICE void aim(int column, int spacing, int width) {
        inside = 0;
#pragma unroll
        for (int pass = 0; pass < PASSES<PIXELS>; pass++)
            if (is_under(column + pass * PIXELS_AT_ONCE * spacing, width) &&
                ((pass + 1) * PIXELS_AT_ONCE <= PIXELS || first_copied_pixel() < PIXELS % PIXELS_AT_ONCE))
                inside |= 1U << pass;
    }

    DEVICE void copy(u32 to, const char *from, int pixel_stride, bool exists) const {
        const u32 valid = exists ? inside : 0;
#pragma unroll
        for (int pass = 0; pass < PASSES<PIXELS>; pass++)
            copy_async<CHUNK>(to + pass * PASS_BYTES, from + (i64)pixel_stride * (pass * PIXELS_AT_ONCE),
                              valid >> pass & 1);
    }
};

/* A warp's ring. A stage holds a step's lines of input, and then in backward-filter its row of gradients. */
class ring {
    const arguments &args;
    const seat served;
    const u32 base;
    segment ahead;
    int step, line, gradient_line, filled = 0;
    const char *input[TAPS_D], *gradients;
    bool plane_exists[TAPS_D];
    line_copier<SPAN> input_copier;
    line_copier<COLUMNS> gradient_copier;

    DEVICE void aim() {
        const strip_place strip = ahead.strip(args, served);
        const int skipped = first_copied_pixel() * dilation(args, W), channel = served.channel * sizeof(IN_TYPE);
        step = ahead.first_step;
        line = strip.in[H] + step * STRIDE_H * dilation(args, H);
        input_copier.aim(strip.in[W] + skipped, dilation(args, W), strip.exists ? args.input[W] : 0);
#pragma unroll
        for (int tap = 0; tap < TAPS_D; tap++) {
            const int plane = strip.plane(args, tap);
            plane_exists[tap] = plane >= 0;
            input[tap] =
                (const char *)args.at.a + channel + offset_of(args.in, strip.image, plane, line, strip.in[W] + skipped);
        }
        if (!CORRELATES) return;
        gradient_line = strip.out[H] + step * dilation(args, H);
        gradient_copier.aim(strip.out[W] + skipped, dilation(args, W), strip.exists ? args.output[W] : 0);
        gradients = (const char *)args.at.b + channel +
                    offset_of(args.out, strip.image, strip.out[D], gradient_line, strip.out[W] + skipped);
    }

    DEVICE void copy_step(u32 to) {
#pragma unroll
        for (int i = 0; i < STRIDE_H; i++, line += dilation(args, H))
#pragma unroll
            for (int tap = 0; tap < TAPS_D; tap++) {
                input_copier.copy(to + (tap * STRIDE_H + i) * LINE_BYTES, input[tap],
                                  args.in.axis[W] * dilation(args, W),
                                  plane_exists[tap] && is_under(line, args.input[H]) &&
                                      (i + (LAGS - 1) * STRIDE_H < TAPS_H || UP_H > 1 || step < ahead.end + LAGS - 2));
                input[tap] += args.in.axis[H] * dilation(args, H);
            }
        if (!CORRELATES) return;
        gradient_copier.copy(to + GRADIENTS_AT, gradients, args.out.axis[W] * dilation(args, W),
                             step < ahead.end && (!DILATED || gradient_line < args.output[H]));
        gradients += args.out.axis[H] * dilation(args, H);
        gradient_line += dilation(args, H);
    }

    static DEVICE int after(int stage) { return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES; }

  public:
    /* `served` is the seat of the first lane that reads the chunks which this one copies. */
    DEVICE ring(const arguments &args, const seat &served, u32 base)
        : args(args), served(served), base(base), ahead(args) {
        aim();
#pragma unroll 1
        for (int stage = 1; stage < STAGES; stage++) refill();
    }

    /* Starts the copies of one more step, over the step before the one that `wait` gave. */
    DEVICE void refill() {
        if (ahead.exists()) {
            copy_step(base + filled + lane_index() * CHUNK);
            if (++step == ahead.end_step) {
                ahead.advance(args);
                if (ahead.exists()) aim();
            }
        }
        commit_copies();
        filled = after(filled);
    }

    /* Where this lane's part of the next step starts. */
    DEVICE u32 wait() const {
        wait_for_copies<STAGES - 2>();
        sync_warp();
        return base + after(filled) + lane_index() * sizeof(packed);
    }
};

template <int PIXELS> DEVICE void read_line(float (&values)[PIXELS][VECTOR], u32 from) {
#pragma unroll
    for (int pixel = 0; pixel < PIXELS; pixel++) unpack(values[pixel], load_shared<words>(from + pixel * PIXEL_BYTES));
}

DEVICE step_input read_step(u32 stage) {
    step_input input;
#pragma unroll
    for (int line = 0; line < LINES; line++) read_line(input.at[line], stage + line * LINE_BYTES);
    return input;
}
