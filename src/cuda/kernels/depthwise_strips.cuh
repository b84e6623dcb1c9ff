/* How the depthwise kernels divide a channels-last image among their threads.
 *
 * A thread owns VECTOR neighbouring channels and goes down a strip that is COLUMNS wide. Each step takes in STRIDE_H
 * lines of the input, SPAN pixels long, from TAPS_D planes, and they count towards the last LAGS rows. With upsampling
 * a row stands for UP_H lines of the output and a column for UP_W pixels. Dilation interleaves strips that are each
 * undilated. Strips are cut into tiles of TILE_ROWS rows, unless that is 0.
 *
 * A team has a lane for each vector of each strip in a bundle, so any number of channels fills the warps. */
#pragma once

#include "common.cuh"
#include "depthwise_arguments.h"

typedef cvk_depthwise_arguments arguments;
typedef vector<IN_TYPE, VECTOR> packed;
typedef vector<u32, sizeof(packed) / sizeof(u32)> words; /* the same bytes, which then move without being taken apart */

enum { D, H, W };

constexpr int TAPS = TAPS_D * TAPS_H * TAPS_W, LINES = TAPS_D * STRIDE_H;

DEVICE bool is_under(int coordinate, int extent) { return (u32)coordinate < (u32)extent; }
DEVICE int dilation(const arguments &args, int axis) { return DILATED ? args.dilation[axis].value : 1; }

/* A lane's place in its team. */
struct seat {
    int channel, strip;

    DEVICE seat(const arguments &args, int lane) : strip(lane) { channel = VECTOR * take_digit(strip, args.vectors); }
};

/* Where a strip starts. */
struct strip_place {
    bool exists;
    int image, in[3], out[3];

    DEVICE strip_place(const arguments &args, int index) : exists(index < args.strips), image(index) {
        const int residue = DILATED ? take_digit(image, args.dilation[W]) : 0;
        const int column = take_digit(image, args.across) * COLUMNS * dilation(args, W);
        const int line = DILATED ? take_digit(image, args.dilation[H]) : 0;
        const int row = TILE_ROWS ? take_digit(image, args.height) * TILE_ROWS * dilation(args, H) : 0;
        out[D] = IS_3D ? take_digit(image, args.depth) : 0;
        out[H] = line + row * UP_H;
        out[W] = residue + column * UP_W;
        in[D] = out[D] * args.depth_stride - args.pad[D];
        in[H] = line + row * STRIDE_H - args.pad[H];
        in[W] = residue + column * STRIDE_W - args.pad[W];
    }

    /* The plane that a tap reads, or -1. */
    DEVICE int plane(const arguments &args, int tap) const {
        if (!IS_3D) return 0;
        int found = in[D] + tap * (int)args.dilation[D].value;
        return found >= 0 && !take_digit(found, args.depth_upsample) && found < args.input[D] ? found : -1;
    }
};

DEVICE i64 offset_of(const cvk_depthwise_strides &strides, int image, int plane, int line, int column) {
    return image * strides.image + (i64)plane * strides.axis[D] + (i64)line * strides.axis[H] +
           (i64)column * strides.axis[W];
}

DEVICE int tap_offset(const arguments &args, int tap) {
    return tap / (TAPS_H * TAPS_W) * args.filter_tap[D] + tap / TAPS_W % TAPS_H * args.filter_tap[H] +
           tap % TAPS_W * args.filter_tap[W];
}

template <class T> constexpr bool IS_BF16 = false;
template <> constexpr bool IS_BF16<bf16> = true;

/* The compiler would repeat the shift that widens a bf16 wherever the value is used, but leaves a permutation alone. */
DEVICE void unpack(float (&values)[VECTOR], const words &loaded) {
#pragma unroll
    for (int i = 0; i < VECTOR; i++)
        if (IS_BF16<IN_TYPE>)
            values[i] = bits_as<float>(pick_bytes(loaded.at[i / 2], 0, i % 2 ? 0x3244 : 0x1044));
        else
            values[i] = widen(bits_as<packed>(loaded).at[i]);
}

/* By plane, then line. */
struct step_input {
    float at[LINES][SPAN][VECTOR];
};
