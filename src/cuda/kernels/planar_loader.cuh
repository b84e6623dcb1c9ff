/* The loader for tensors whose pixels are adjacent, as in NCHW. Threads copy runs of A_COPY bytes, into rows of shared
 * memory that hold 64 pixels of one channel. A run lies within one row of the image, which has no taps along it. */
#pragma once

constexpr bool COPIES_ARE_ASYNC = true;
constexpr int RUN = A_COPY / sizeof(operand), RUNS_IN_A_ROW = 64 / RUN;

/* `from` is the thread's run in its first channel, and `left` counts the channels from there on. */
template <int THREADS, int CHANNELS>
DEVICE void copy_planes(u32 tile, int thread, const operand *from, i64 pitch, int left) {
    constexpr int AT_ONCE = THREADS / RUNS_IN_A_ROW;
#pragma unroll
    for (int first = 0; first < CHANNELS; first += AT_ONCE, from += AT_ONCE * pitch)
        copy_async<A_COPY>(tile + first / 8 * 1024 +
                               swizzled<128>(first % 8 + thread / RUNS_IN_A_ROW, thread % RUNS_IN_A_ROW * A_COPY),
                           from, first < left);
}

#if CORRELATE

/* Copies dy. The image comes through its map if it lies across, and else has one tap and is copied too. */
template <int THREADS> class planar_loader {
    const arguments &args;
    const tile &work;
    int thread;

  public:
    DEVICE planar_loader(const arguments &args, const tile &work, int thread)
        : args(args), work(work), thread(thread) {}

    DEVICE void load_by_map(int step, u32 b, bool, const tensor_maps &maps, u32 barrier) const {
        if (!b_tile::ACROSS) return;
        barrier_arrive_expecting(barrier, b_tile::BYTES);
        with_image_rank(args, [&](auto rank) {
            load_windows<rank.value>(b, &maps.a, barrier, args, work, locate_point(args, work, work.column), step);
        });
    }

    DEVICE void load(int step, u32 a, u32 b, bool) const {
        const int index = step * TILE_K + thread % RUNS_IN_A_ROW * RUN;
        const int row = work.row + thread / RUNS_IN_A_ROW, column = work.column + thread / RUNS_IN_A_ROW;
        const bool exists = index < args.reduction;
        const pixel place = locate_pixel(args, index);
        const cvk_strides &out = args.out_strides, &in = args.in_strides;
        copy_planes<THREADS, TILE_M>(a, thread,
                                     (const operand *)args.at.b + offset_of(place, work.group, out) + row * out.channel,
                                     out.channel, exists ? args.rows - row : 0);
        if (b_tile::ACROSS) return;
        copy_planes<THREADS, TILE_N>(
            b, thread, (const operand *)args.at.a + offset_of(place, work.group, in) + column * in.channel, in.channel,
            exists ? args.columns - column : 0);
    }
};

#else

/* Copies the image, which then lies across. The filter comes through its map. */
template <int THREADS> class planar_loader {
    const arguments &args;
    const tile &work;
    int thread;
    window_point point;
    struct {
        const operand *window;
        int d, h;
    } slabs[a_tile::BOXES];

  public:
    DEVICE planar_loader(const arguments &args, const tile &work, int thread)
        : args(args), work(work), thread(thread), point(first_point(work)) {
#pragma unroll
        for (int slab = 0; slab < a_tile::BOXES; slab++) {
            const int row = work.row + 64 * slab + thread % RUNS_IN_A_ROW * RUN;
            const pixel origin = window_origin(args, locate_pixel(args, row));
            slabs[slab] = {(const operand *)args.at.a + offset_of(origin, work.group, args.in_strides) +
                               thread / RUNS_IN_A_ROW * args.in_strides.channel,
                           row < args.rows ? origin.at[0] : args.input[0], origin.at[1]};
        }
    }

    DEVICE void load_by_map(int, u32 b, bool with_b, const tensor_maps &maps, u32 barrier) const {
        barrier_arrive_expecting(barrier, with_b ? args.b_bytes : 0);
        if (with_b) load_filter(b, &maps.b, barrier, args, work, point);
    }

    DEVICE void load(int, u32 a, u32, bool) {
        const int offset = offset_of(point, args.in_window),
                  left = args.channels.value - point.channel - thread / RUNS_IN_A_ROW;
#pragma unroll
        for (int slab = 0; slab < a_tile::BOXES; slab++) {
            const bool inside = (u32)(slabs[slab].d + point.tap[0] * args.dilation[0]) < (u32)args.input[0] &&
                                (u32)(slabs[slab].h + point.tap[1] * args.dilation[1]) < (u32)args.input[1];
            copy_planes<THREADS, TILE_K>(a + slab * a_tile::BOX_BYTES, thread, slabs[slab].window + offset,
                                         args.in_strides.channel, inside ? left : 0);
        }
        if (next_tap(point, work)) point.channel += TILE_K;
    }
};

#endif
