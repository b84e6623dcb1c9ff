/* Fused Winograd F(2x2, 3x3). A block takes TILES tiles and BLOCK output channels. In each step its threads transform
 * the input patches of DEPTH channels into shared memory, beside the transformed filter, and each half of a warp
 * multiplies one of the 16 points. The grid's y is the split of the channels. Lanes run along the channels of the input
 * if LOADS_CHANNELS, and of the output if STORES_CHANNELS; otherwise along the tiles. */
#include "fragments.cuh"

typedef cvk_winograd_arguments arguments;
typedef sum_of<IN_TYPE> real;

constexpr int THREADS = 256, POINTS = 16, TILES = 32, DEPTH = 32 / sizeof(real), LANES = 4;
constexpr int PITCH = (TILES + FRAGMENT<real>)*sizeof(real), FILTER_PITCH = BLOCK * sizeof(real);
constexpr int IMAGE_BYTES = POINTS * DEPTH * PITCH, STAGE_BYTES = IMAGE_BYTES + POINTS * DEPTH * FILTER_PITCH;

struct block {
    int first_tile, first_k, group;
};

/* Of a tile's first output. */
struct corner {
    int image, h, w;
};

DEVICE corner locate_corner(const arguments &args, int tile) {
    const int w = take_digit(tile, args.tiles_across), h = take_digit(tile, args.tiles_down);
    return {tile, 2 * h, 2 * w};
}

DEVICE void transform_input(real &a, real &b, real &c, real &d) {
    const real first = a - c, second = b + c, third = c - b, fourth = b - d;
    a = first, b = second, c = third, d = fourth;
}

/* One thread's 4 x 4 inputs, in one channel after another. */
class patch {
    const IN_TYPE *origin;
    int tile, depth;
    u32 inside = 0; /* a bit for each */
    IN_TYPE values[4][4];

  public:
    DEVICE patch(const arguments &args, const block &own)
        : tile(LOADS_CHANNELS ? thread_index() / DEPTH : thread_index() % TILES),
          depth(LOADS_CHANNELS ? thread_index() % DEPTH : thread_index() / TILES) {
        const cvk_strides &in = args.in_strides;
        const corner at = locate_corner(args, own.first_tile + tile);
        const int top = at.h - args.pad[0], left = at.w - args.pad[1];
        origin = (const IN_TYPE *)args.at.a + own.group * in.group + at.image * in.outer + top * in.axis[1] +
                 left * in.axis[2];
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            inside |= (is_inside(top + i / 4, args.input[0]) && is_inside(left + i % 4, args.input[1])) << i;
        if (own.first_tile + tile >= args.tiles || thread_index() >= TILES * DEPTH) inside = 0;
    }

    DEVICE void load(const arguments &args, int step) {
        const int c = step * DEPTH + depth;
        const u32 wanted = c < args.c ? inside : 0;
        const IN_TYPE *row = origin + c * args.in_strides.channel;
#pragma unroll
        for (int r = 0; r < 4; r++, row += args.in_strides.axis[1])
#pragma unroll
            for (int s = 0; s < 4; s++)
                values[r][s] = wanted >> (4 * r + s) & 1 ? load_fresh(row + s * args.in_strides.axis[2]) : IN_TYPE{};
    }

    DEVICE void store_points(u32 stage) const {
        if (TILES * DEPTH < THREADS && thread_index() >= TILES * DEPTH) return;
        real p[4][4];
#pragma unroll
        for (int i = 0; i < POINTS; i++) p[i / 4][i % 4] = widen(values[i / 4][i % 4]);
#pragma unroll
        for (int i = 0; i < 4; i++) transform_input(p[0][i], p[1][i], p[2][i], p[3][i]);
#pragma unroll
        for (int i = 0; i < 4; i++) transform_input(p[i][0], p[i][1], p[i][2], p[i][3]);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            store_shared(stage + (i * DEPTH + depth) * PITCH + tile * sizeof(real), p[i / 4][i % 4]);
    }
};

/* A point's part of a step is contiguous, in the packed filter as in shared memory. */
DEVICE void load_filter(const arguments &args, const real *filter, int step, u32 to) {
    constexpr int PIECES = DEPTH * FILTER_PITCH / 16;
    const int element = thread_index() % PIECES * FRAGMENT<real>;
    const bool exists = step * DEPTH + element / BLOCK < args.c;
    filter += (i64)step * DEPTH * BLOCK + element + thread_index() / PIECES * args.filter_strides.axis[2];
#pragma unroll
    for (int point = 0; point < POINTS; point += THREADS / PIECES)
        copy_async<16>(to + (point * PIECES + thread_index()) * 16, filter + point * args.filter_strides.axis[2],
                       exists);
}

/* The sums leave in slices of this many channels, as [point][channel][tile]. */
constexpr int SLICE = LANES * FRAGMENT<real>;

DEVICE void store_outputs(const arguments &args, const block &own, int first_k, int index) {
    const int tile = STORES_CHANNELS ? index / SLICE : index % TILES,
              k = STORES_CHANNELS ? index % SLICE : index / TILES;
    if (own.first_tile + tile >= args.tiles || first_k + k >= args.k) return;
    real rows[2][4];
#pragma unroll
    for (int s = 0; s < 4; s++) {
        real p[4];
#pragma unroll
        for (int r = 0; r < 4; r++)
            p[r] = load_shared<real>(shared_base() + ((4 * r + s) * SLICE + k) * PITCH + swapped(tile) * sizeof(real));
        rows[0][s] = p[0] + p[1] + p[2];
        rows[1][s] = p[1] - p[2] - p[3];
    }
    const cvk_strides &out = args.out_strides;
    const corner at = locate_corner(args, own.first_tile + tile);
    OUT_TYPE *to = (OUT_TYPE *)args.at.result + block_y() * args.partial_stride + own.group * out.group +
                   at.image * out.outer + (first_k + k) * out.channel + at.h * out.axis[1] + at.w * out.axis[2];
#pragma unroll
    for (int r = 0; r < 2 && at.h + r < args.output[0]; r++, to += out.axis[1]) {
        to[0] = narrow<OUT_TYPE>(rows[r][0] + rows[r][1] + rows[r][2]);
        if (at.w + 1 < args.output[1]) to[out.axis[2]] = narrow<OUT_TYPE>(rows[r][1] - rows[r][2] - rows[r][3]);
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_winograd(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    int index = block_x();
    const int column = take_digit(index, args.column_blocks), group = take_digit(index, args.groups);
    const block own = {index * TILES, column * BLOCK, group};
    const real *filter =
        (const real *)args.at.b + group * args.filter_strides.group + column * args.filter_strides.outer;
    const int first_step = block_y() * args.steps_per_split,
              steps = smaller(args.steps_per_split, args.steps - first_step);

    /* Neighbours in each pair of lanes then read the same fragment, which shared memory serves at once. */
    const int thread = thread_index(), point = thread / 16;
    const int row = (thread % 2 + thread / 4 % 2 * 2) * FRAGMENT<real>;
    const int first_column = (thread / 2 % 2 + thread / 8 % 2 * 2) * FRAGMENT<real>;
    patch inputs(args, own);
    thread_sums<real, TILES / LANES, BLOCK / LANES, true> sums = {};
    wait_for_last_launch();
#pragma unroll 1
    for (int step = -1; step < steps; step++) {
        const u32 stage = shared_base() + (step & 1) * STAGE_BYTES, next = shared_base() + (~step & 1) * STAGE_BYTES;
        if (step + 1 < steps) {
            inputs.load(args, first_step + step + 1);
            load_filter(args, filter, first_step + step + 1, next + IMAGE_BYTES);
        }
        commit_copies();
        if (step >= 0) {
            const u32 a = stage + point * DEPTH * PITCH + row * sizeof(real);
            const u32 b = stage + IMAGE_BYTES + point * DEPTH * FILTER_PITCH + first_column * sizeof(real);
#pragma unroll
            for (int depth = 0; depth < DEPTH; depth++)
                sums.add_products<LANES, LANES>(a + depth * PITCH, b + depth * FILTER_PITCH);
        }
        if (step + 1 < steps) inputs.store_points(next);
        wait_for_copies<0>();
        sync_block();
    }

    allow_next_launch();
#pragma unroll
    for (int slice = 0; slice < BLOCK / SLICE; slice++) {
#pragma unroll
        for (int n = 0; n < FRAGMENT<real>; n++)
#pragma unroll
            for (int m = 0; m < TILES / LANES; m += FRAGMENT<real>)
                sums.store_fragment(shared_base() + (point * SLICE + first_column + n) * PITCH +
                                        (row + place_of_value<LANES, real>(m)) * sizeof(real),
                                    m, slice * FRAGMENT<real> + n);
        sync_block();
#pragma unroll 1
        for (int i = thread; i < SLICE * TILES; i += THREADS) store_outputs(args, own, own.first_k + slice * SLICE, i);
        sync_block();
    }
}
