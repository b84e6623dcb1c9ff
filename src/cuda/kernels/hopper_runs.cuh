/* Stores for 16-bit results that TMA cannot take: planes, and rows that are not aligned to 16 bytes. They pass through
 * shared memory, so that a warp's lanes store neighbouring runs of STORED_RUN elements. */
#pragma once

typedef vector<result, STORED_RUN> run;

constexpr int RUNS_IN_A_LINE = 64 / STORED_RUN;

/* `sums` are those of a whole slab. */
DEVICE void finish_words(u32 (&words)[4], const patch_finisher &finisher, int column, const sum *sums) {
    patch values = {};
    finisher.finish_patch(values, column, sums + column / 2);
    values.get_words(words);
}

#if ADJACENT_COLUMNS

/* Each warp takes its own 16 rows, 64 columns at a time. */
class tile_store {
    const arguments &args;
    int warp;

  public:
    DEVICE tile_store(const arguments &args, const tensor_maps &, int warp) : args(args), warp(warp) {}

    DEVICE void expect(const tile &) const {}

    DEVICE void store(const tile &work, const warp_sums &sums) const {
        const patch_finisher finisher(args, work);
        const int lane = thread_index() % 32, own_row = lane / RUNS_IN_A_LINE,
                  own_column = lane % RUNS_IN_A_LINE * STORED_RUN;
        const int columns_left = smaller(TILE_N, args.columns - work.column) - own_column;
        const u32 buffer = shared_base() + args.ring.staging_at + warp * 16 * 128;
        if (args.ring.staging_at == 0) sync_some<32 * MULTIPLIER_WARPS>();
#pragma unroll
        for (int chunk = 0; chunk < SLABS * ((TILE_N + 63) / 64); chunk++) {
            const int slab = chunk % SLABS, first = chunk / SLABS * 64,
                      first_row = work.row + first_row_of(warp, slab) + own_row;
            sync_warp();
#pragma unroll
            for (int column = first; column < smaller(first + 64, TILE_N); column += 16) {
                u32 words[4];
                finish_words(words, finisher, column, sums[slab]);
                store_matrices(buffer + swizzled<128>(lane % 16, (column - first) * 2 + lane / 16 * 16), words);
            }
            sync_warp();
            result *to = (result *)args.at.result + work.group * args.out_strides.group + first_row * args.row_pitch +
                         work.column + first + own_column;
#pragma unroll 4
            for (int index = 0; index < 16 * RUNS_IN_A_LINE; index += 32) {
                const int row = index / RUNS_IN_A_LINE, column = index % RUNS_IN_A_LINE * STORED_RUN;
                const run values = load_shared<run>(buffer + swizzled<128>(own_row + row, (own_column + column) * 2));
                if (first_row + row < args.rows && first + column < columns_left)
                    *(run *)(to + row * args.row_pitch + column) = values;
            }
        }
    }
};

#else

/* A warpgroup turns CHUNK channels of a slab in shared memory, and its lanes then run along the pixels, STORED_RUN to
 * each. It has two buffers, so that one barrier serves a chunk. */
class tile_store {
    static constexpr int CHUNK = 32, BUFFER_BYTES = CHUNK * 128, CHANNELS_AT_ONCE = 128 / RUNS_IN_A_LINE;
    /* Sixteen single elements are faster than eight, where the sums leave the registers for them. */
    static constexpr int STORES_AT_ONCE = SLABS * TILE_N >= 256 || BLOCKS_PER_SM > 1 ? 8 : 16;

    const arguments &args;
    int warp;
    u32 buffers, turned = 0;

    DEVICE u32 buffer() const { return buffers + turned % 2 * BUFFER_BYTES; }

    DEVICE void turn_chunk(const patch_finisher &finisher, int first, const sum *sums) const {
        const int lane = thread_index() % 32;
#pragma unroll
        for (int column = first; column < smaller(first + CHUNK, TILE_N); column += 16) {
            u32 words[4];
            finish_words(words, finisher, column, sums);
            store_transposed(
                buffer() + swizzled<128>(column - first + lane / 16 * 8 + lane % 8, warp % 4 * 32 + lane / 8 % 2 * 16),
                words);
        }
    }

  public:
    DEVICE tile_store(const arguments &args, const tensor_maps &, int warp)
        : args(args), warp(warp), buffers(shared_base() + args.ring.staging_at + warp / 4 * 2 * BUFFER_BYTES) {}

    DEVICE void expect(const tile &) const {}

    DEVICE void store(const tile &work, const warp_sums &sums) {
        const patch_finisher finisher(args, work);
        const int pixel = thread_index() % RUNS_IN_A_LINE * STORED_RUN, channel = thread_index() % 128 / RUNS_IN_A_LINE;
        if (args.ring.staging_at == 0) sync_some<32 * MULTIPLIER_WARPS>();
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++) {
            const int row = work.row + first_row_of(warp & ~3, slab) + pixel;
            const int channels_left = row < args.rows ? args.columns - work.column - channel : 0;
            result *to = (result *)args.at.result + offset_of(locate_pixel(args, row), work.group, args.out_strides) +
                         (work.column + channel) * args.out_strides.channel;
#pragma unroll
            for (int first = 0; first < TILE_N; first += CHUNK, turned++) {
                turn_chunk(finisher, first, sums[slab]);
                sync_some<128>(2 + warp / 4);
#pragma unroll STORES_AT_ONCE
                for (int i = 0; i < smaller(CHUNK, TILE_N - first); i += CHANNELS_AT_ONCE) {
                    const run values = load_shared<run>(buffer() + swizzled<128>(channel + i, pixel * sizeof(result)));
                    if (first + i < channels_left) *(run *)to = values;
                    to += CHANNELS_AT_ONCE * args.out_strides.channel;
                }
            }
        }
    }
};

#endif
