/* `contract` for at most 8 output channels, as in a stem's backward-data pass or an RGB head. There the matrix
 * pipelines would load every pixel once for each tap and hardly use it. Here a block loads a patch once, keeps the
 * whole filter beside it, and computes all phases from it with mma.sync.
 *
 * A tile is WARPS * ROWS x 16 positions, each with UP_H x UP_W outputs. The output at residue a takes the input
 * `delta` positions on with tap delta * UP + PAD - a, where PAD is the padding modulo UP. */
#include "common.cuh"

typedef IN_TYPE operand;
typedef cvk_narrow_arguments arguments;

constexpr int THREADS = 32 * WARPS, CHUNK = 64, PIXEL_BYTES = CHUNK * sizeof(operand);
constexpr int REACH_H = (TAPS_H + UP_H - 2 - PAD_H) / UP_H + 1, REACH_W = (TAPS_W + UP_W - 2 - PAD_W) / UP_W + 1;
constexpr int PATCH_H = WARPS * ROWS + REACH_H - 1, PATCH_W = 16 + REACH_W - 1;
constexpr int PATCH_BYTES = PATCH_H * PATCH_W * PIXEL_BYTES, TAP_BYTES = CHANNELS_OUT * PIXEL_BYTES;

/* Up to 4 channels leave room in mma.sync's 8 columns for both residues of W. */
constexpr bool PAIRED = UP_W == 2 && CHANNELS_OUT <= 4;
constexpr int PRODUCTS_W = PAIRED ? 1 : UP_W;

struct warp_sums {
    float at[ROWS][UP_H][PRODUCTS_W][4];
};

DEVICE bool is_tap_w(int s) { return s >= 0 && s < TAPS_W; }

/* A line is CHUNK channels. Lines that one ldmatrix reads together have their pieces in different banks. */
DEVICE u32 piece_of_line(int line, int piece) { return line * PIXEL_BYTES + (piece ^ line % 8) * 16; }

/* As [chunk][tap][output channel] lines, with zeros past the last channel. */
DEVICE void load_filter(const arguments &args, u32 filter) {
    constexpr int LINES = TAPS_H * TAPS_W * CHANNELS_OUT;
    const cvk_strides &strides = args.filter_strides;
#pragma unroll 8
    for (int index = thread_index(); index < args.chunks * LINES * CHUNK; index += THREADS) {
        const int within = index % CHUNK, line = index / CHUNK, k = line % CHANNELS_OUT,
                  tap = line % LINES / CHANNELS_OUT;
        const int channel = line / LINES * CHUNK + within;
        const operand *from = (const operand *)args.at.b + k * strides.outer + channel * strides.channel +
                              tap / TAPS_W * strides.axis[1] + tap % TAPS_W * strides.axis[2];
        store_shared(filter + line / CHANNELS_OUT * TAP_BYTES + piece_of_line(k, within / 8) +
                         within % 8 * sizeof(operand),
                     channel < args.c ? load_global(from) : operand{});
    }
}

struct corner {
    int image, h, w;
};

DEVICE void load_patch(const arguments &args, u32 patch, const corner &at, int chunk) {
    const int piece = thread_index() % 8, channel = chunk * CHUNK + piece * 8;
    const operand *image = (const operand *)args.at.a + at.image * args.in_strides.outer + channel;
#pragma unroll 4
    for (int pixel = thread_index() / 8; pixel < PATCH_H * PATCH_W; pixel += THREADS / 8) {
        const int y = pixel / PATCH_W, x = pixel % PATCH_W, h = at.h + y - args.pad[0], w = at.w + x - args.pad[1];
        copy_async<16>(patch + y * PATCH_W * PIXEL_BYTES + piece_of_line(x, piece),
                       image + h * args.in_strides.axis[1] + w * args.in_strides.axis[2],
                       channel < args.c && (u32)h < (u32)args.input[0] && (u32)w < (u32)args.input[1]);
    }
    commit_copies();
}

/* 32 channels, from `first_piece` on. A column of the patch is loaded once for all the taps that meet it. */
DEVICE void multiply(warp_sums &sums, u32 rows, u32 filter, int first_piece, int lane) {
    const int named_residue = PAIRED ? lane % 8 / 4 : 0,
              named_channel = smaller(lane % (PAIRED ? 4 : 8), CHANNELS_OUT - 1);
    const u32 weights = filter + piece_of_line(named_channel, first_piece + lane / 8);
#pragma unroll
    for (int dw = 0; dw < REACH_W; dw++) {
        u32 a[ROWS + REACH_H - 1][2][4];
#pragma unroll
        for (int y = 0; y < ROWS + REACH_H - 1; y++)
#pragma unroll
            for (int half = 0; half < 2; half++)
                load_matrices(a[y][half], rows + y * PATCH_W * PIXEL_BYTES +
                                              piece_of_line(dw + lane % 16, first_piece + 2 * half + lane / 16));
        const warp_sums before = sums;
#pragma unroll
        for (int product = 0; product < PRODUCTS_W * UP_H; product++)
#pragma unroll
            for (int dh = 0; dh < REACH_H; dh++) {
                const int ah = product / PRODUCTS_W, aw = product % PRODUCTS_W;
                const int r = dh * UP_H + PAD_H - ah, s = dw * UP_W + PAD_W - aw - named_residue;
                if (r < 0 || r >= TAPS_H || (!PAIRED && !is_tap_w(s))) continue;
                u32 b[4];
                load_matrices(b, weights + (r * TAPS_W + (is_tap_w(s) ? s : 0)) * TAP_BYTES);
#pragma unroll
                for (int i = 0; i < 2 * ROWS; i++)
                    mma_16x8(operand{}, operand{}, sums.at[i % ROWS][ah][aw], a[i % ROWS + dh][i / ROWS],
                             b + i / ROWS * 2);
            }
        /* At the filter's edge one of a pair has no tap. Zero weights would let a NaN through, so its lanes undo. */
        const int s = dw * UP_W + PAD_W;
        if (PAIRED && !(is_tap_w(s) && is_tap_w(s - 1)) && !is_tap_w(s - lane % 4 / 2)) sums = before;
    }
}

DEVICE void store(const arguments &args, const warp_sums &sums, const corner &at, int warp, int lane) {
    const cvk_strides &strides = args.out_strides;
    const int top = (at.h + warp * ROWS) * UP_H, k = lane % (PAIRED ? 2 : 4) * 2;
    const int left = (at.w + lane / 4) * UP_W + (PAIRED ? lane % 4 / 2 : 0);
    OUT_TYPE *row = (OUT_TYPE *)args.at.result + at.image * strides.outer + k * strides.channel +
                    top * strides.axis[1] + left * strides.axis[2];
#pragma unroll
    for (int y = 0; y < ROWS * UP_H; y++, row += strides.axis[1])
#pragma unroll
        for (int i = 0; i < 4 * PRODUCTS_W; i++) {
            const int aw = i / 4, x = i / 2 % 2 * 8 * UP_W + aw;
            if (k + i % 2 < CHANNELS_OUT && top + y < args.output[0] && left + x < args.output[1])
                row[x * strides.axis[2] + i % 2 * strides.channel] =
                    narrow<OUT_TYPE>(sums.at[y / UP_H][y % UP_H][aw][i % 4]);
        }
}

KERNEL(THREADS, 3) cvk_narrow(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int lane = thread_index() % 32, warp = thread_index() / 32;
    const u32 patch = shared_base(), filter = patch + PATCH_BYTES;
    load_filter(args, filter);

    /* Blocks that share an SM hide each other's loads, so there is one patch and no ring. */
    for (int index = block_x(); index < args.tiles; index += grid_x()) {
        int image = index;
        const int w = 16 * take_digit(image, args.tiles_across), h = WARPS * ROWS * take_digit(image, args.tiles_down);
        const corner at = {image, h, w};
        warp_sums sums = {};
        for (int chunk = 0; chunk < args.chunks; chunk++) {
            sync_block();
            load_patch(args, patch, at, chunk);
            wait_for_copies<0>();
            sync_block();
#pragma unroll 1
            for (int piece = 0; piece < 8 && chunk * CHUNK + piece * 8 < args.c; piece += 4)
                multiply(sums, patch + warp * ROWS * PATCH_W * PIXEL_BYTES,
                         filter + chunk * TAPS_H * TAPS_W * TAP_BYTES, piece, lane);
        }
        store(args, sums, at, warp, lane);
    }
}
