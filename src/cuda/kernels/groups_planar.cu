/* `contract` for thin groups, channels first. A block keeps one chunk's filter and takes tiles: a band of whole rows in
 * IMAGES images. A band is one run of memory in each plane, and lies in shared memory as it does there. Lanes gather
 * their pixels one by one, which transposes them, for two neighbouring positions that share most of them. */
#include "groups_product.cuh"

constexpr int BAND_IN_ROWS = (BAND_ROWS - 1) * STRIDE_H + REACH_H;
constexpr int PAIRS = IMAGES * ROW_PAIRS; /* a row may have more than it needs, so that a warp keeps to one image */
constexpr int PAIR_PIXELS = STRIDE_W + REACH_W;

/* An input run is copied in aligned pieces, so it may start up to 7 elements into its place. */
constexpr int IN_PITCH = 16 * (IN_PIECES | 1), IMAGE_BYTES = 8 * CHUNK_IN * IN_PITCH + 16;
constexpr int STAGE_BYTES = IMAGES * IMAGE_BYTES;

/* Results wait OUT_PITCH elements apart, and leave GRAIN at a time. WHOLE_PLANES make one run together. */
constexpr int IMAGE_RESULTS = 8 * CHUNK_OUT * OUT_PITCH, RESULT_BYTES = IMAGES * IMAGE_RESULTS * sizeof(operand);

struct tile_place {
    int image, row; /* the first, of positions */
    int top, rows;  /* of the input, as far as it exists */
};

DEVICE tile_place tile_at(const arguments &args, int index) {
    const int row = BAND_ROWS * take_digit(index, args.strips), first = row * STRIDE_H - args.pad[0];
    const int top = first < 0 ? 0 : first;
    return {index * IMAGES, row, top, smaller(first + BAND_IN_ROWS, args.conv.input[1]) - top};
}

/* Planes eight apart are aligned alike, so a thread takes the same piece of each. */
DEVICE void load_tile(const arguments &args, int index, u32 to) {
    const tile_place tile = tile_at(args, index);
    const int octets = args.groups * GROUP_C / 8 - CHUNK_IN * block_x(), images = args.images - tile.image;
    const operand *from = (const operand *)args.at.a + tile.image * args.conv.in_strides.outer +
                          8 * CHUNK_IN * block_x() * (i64)args.in_plane;
#pragma unroll 1
    for (u32 i = thread_index(); i < 8 * IN_PIECES; i += MOVING) {
        const int channel = i / IN_PIECES, piece = i % IN_PIECES;
        const int start = channel * args.in_plane + tile.top * IN_WIDTH, first = (start & ~7) + 8 * piece;
        const int bytes = smaller(start + tile.rows * IN_WIDTH - first, 8) * (int)sizeof(operand);
        if (bytes <= 0 || tile.rows <= 0) continue;
#pragma unroll
        for (int image = 0; image < IMAGES; image++)
#pragma unroll
            for (int octet = 0; octet < CHUNK_IN; octet++)
                copy_start_async(to + image * IMAGE_BYTES + (8 * octet + channel) * IN_PITCH + 16 * piece,
                                 from + first + image * args.conv.in_strides.outer + 8 * octet * (i64)args.in_plane,
                                 image < images && octet < octets ? bytes : 0);
    }
}

/* Where a lane's two positions lie in a tile. */
struct pair_place {
    int image, column;
    bool exists;
};

DEVICE pair_place pair_at(u32 pair) {
    const int column = pair % ROW_PAIRS * 2, last = (OUT_WIDTH - 1) / UP_W & ~1;
    return {smaller((int)(pair / ROW_PAIRS), IMAGES - 1), smaller(column, last), pair < PAIRS && column <= last};
}

struct pixel_gather {
    u32 lines[2];            /* of the lane's even and odd channel, at its first pixel in the next row */
    u32 orders[PAIR_PIXELS]; /* that join the two, or pick zeros for the padding */

    DEVICE pixel_gather(const arguments &args, const tile_place &tile, const warp_place &warp, const pair_place &pair,
                        u32 stage) {
        const int left = pair.column * STRIDE_W - args.pad[1], row = tile.row * STRIDE_H - args.pad[0] - tile.top;
#pragma unroll
        for (int i = 0; i < 2; i++) {
            const int channel = 8 * warp.in_octet + warp.lane % 4 * 2 + i;
            const int skipped = (channel * args.in_plane + tile.top * IN_WIDTH) & 7;
            lines[i] = stage + pair.image * IMAGE_BYTES + channel * IN_PITCH + (skipped + row * IN_WIDTH + left) * 2;
        }
#pragma unroll
        for (int x = 0; x < PAIR_PIXELS; x++) orders[x] = (u32)(left + x) < IN_WIDTH ? 0x5410 : 0x2222;
    }

    DEVICE u32 channel_pair(int octet, int x) const {
        const u32 offset = 8 * octet * IN_PITCH + x * sizeof(operand);
        return pick_bytes(load_shared<operand>(lines[0] + offset).bits, load_shared<operand>(lines[1] + offset).bits,
                          orders[x]);
    }

    DEVICE void advance() { lines[0] += IN_WIDTH * sizeof(operand), lines[1] += IN_WIDTH * sizeof(operand); }
};

DEVICE void multiply_row(open_rows &sums, const warp_filter &filter, const pixel_gather &gather, int row_of_step) {
#pragma unroll
    for (int column = 0; column < REACH_W; column++) {
        if (!reads_column(column)) continue;
        pixel_tile pixels;
#pragma unroll
        for (int i = 0; i < 2 * IN_OCTETS; i++) pixels.words[i] = gather.channel_pair(i / 2, column + i % 2 * STRIDE_W);
        multiply(sums, filter, pixels, row_of_step, column);
    }
}

struct lane_work {
    const arguments &args;
    const warp_place &warp;
    const tile_place &tile;
    pair_place pair;
    u32 results;

    DEVICE int channel(int i) const { return 8 * (warp.out_octet + i / 2) + warp.lane % 4 * 2 + i % 2; }

    DEVICE bool has_result(int y, int x) const {
        return pair.exists && (OUT_WIDTH % (2 * UP_W) == 0 || pair.column * UP_W + x < OUT_WIDTH) &&
               (!WHOLE_PLANES || (y + 1) * OUT_WIDTH <= OUT_PITCH);
    }

    DEVICE u32 result_place(int i, int y, int x) const {
        const int index = pair.image * IMAGE_RESULTS + channel(i) * OUT_PITCH + y * OUT_WIDTH + pair.column * UP_W + x;
        return results + index * sizeof(operand);
    }
};

DEVICE void redo_pair(const lane_work &work) {
#pragma unroll 1
    for (int index = 0; work.pair.exists && index < BAND_ROWS * UP_H * 2 * SHARE * 2 * UP_W; index++) {
        const int x = index % (2 * UP_W), i = index / (2 * UP_W) % (2 * SHARE), y = index / (4 * UP_W * SHARE);
        redo_result(work.args, work.tile.image + work.pair.image, 8 * CHUNK_OUT * block_x() + work.channel(i),
                    work.tile.row * UP_H + y, work.pair.column * UP_W + x);
    }
}

DEVICE void stage(const lane_work &work, position_sums sums, const lane_terms &terms, int row) {
#pragma unroll
    for (int index = 0; index < 2 * SHARE * UP_H * UP_W; index++) {
        const int x = index % UP_W * 2, phase_h = index / UP_W % UP_H, i = index / (UP_W * UP_H),
                  y = row * UP_H + phase_h;
        float values[2];
#pragma unroll
        for (int next = x; next < x + 2; next++)
            values[next - x] = terms.finished(work.args, i / 2, i % 2,
                                              sums.of(phase_h * UP_W + next % UP_W, i / 2)[next / UP_W * 2 + i % 2]);
        const u32 both = narrow_pair<operand>(values[0], values[1]);
        if (!work.has_result(y, x)) continue;
        if (OUT_WIDTH % 2 == 0) {
            store_shared(work.result_place(i, y, x), both);
        } else {
            store_shared(work.result_place(i, y, x), (unsigned short)both);
            if (work.has_result(y, x + 1)) store_shared(work.result_place(i, y, x + 1), (unsigned short)(both >> 16));
        }
    }
}

/* Unrolled in full, it drops the products of rows outside the band. A row is staged a step late, since the compiler
 * moves no load ahead of a store. */
DEVICE void walk_down(const lane_work &work, const warp_filter &filter, const lane_terms &terms, u32 pixels,
                      nan_watch &watch) {
    const tile_place &tile = work.tile;
    pixel_gather gather(work.args, tile, work.warp, work.pair, pixels);
    const int first = tile.row * STRIDE_H - work.args.pad[0] - tile.top;
    open_rows sums = {};
    position_sums finished;
#pragma unroll
    for (int step = 0; step < BAND_ROWS + LAG; step++) {
#pragma unroll
        for (int row = step * STRIDE_H; row < (step + 1) * STRIDE_H; row++, gather.advance())
            if ((row >= FIRST_SURE_ROW && row < SURE_ROWS_END) || (first + row >= 0 && first + row < tile.rows))
                multiply_row(sums, filter, gather, row % STRIDE_H);
        if (step > LAG) stage(work, finished, terms, step - LAG - 1);
        finished = sums.close_oldest();
        if (step >= LAG) watch.add(finished);
    }
    stage(work, finished, terms, BAND_ROWS - 1);
}

/* Wider elements spare the compiler from taking a vector apart. */
template <int COUNT> struct elements { typedef vector<u32, COUNT / 2> type; };
template <> struct elements<1> { typedef operand type; };

DEVICE void store_tile(const arguments &args, int index, u32 results) {
    const tile_place tile = tile_at(args, index);
    typedef elements<GRAIN>::type grain;
    constexpr int RUNS = WHOLE_PLANES ? 1 : 8,
                  RUN_GRAINS = (WHOLE_PLANES ? 8 * OUT_PITCH : BAND_ROWS * UP_H * OUT_WIDTH) / GRAIN;
    const int octets = args.groups * GROUP_K / 8 - CHUNK_OUT * block_x(), images = args.images - tile.image;
    const int top = tile.row * UP_H;
    operand *to = (operand *)args.at.result + tile.image * args.conv.out_strides.outer +
                  8 * CHUNK_OUT * block_x() * (i64)args.out_plane + top * OUT_WIDTH;
#pragma unroll 1
    for (u32 i = thread_index(); i < RUNS * RUN_GRAINS; i += MOVING) {
        const int run = WHOLE_PLANES ? 0 : i / RUN_GRAINS, first = (i - run * RUN_GRAINS) * GRAIN;
        if (!WHOLE_PLANES && first >= (args.conv.output[1] - top) * OUT_WIDTH) continue;
        grain values[IMAGES * CHUNK_OUT];
#pragma unroll
        for (int j = 0; j < IMAGES * CHUNK_OUT; j++)
            values[j] = load_shared<grain>(results + ((8 * j + run) * OUT_PITCH + first) * 2);
        operand *image_to = to + (run * args.out_plane + first);
#pragma unroll
        for (int image = 0; image < IMAGES; image++, image_to += args.conv.out_strides.outer)
#pragma unroll
            for (int octet = 0; octet < CHUNK_OUT; octet++)
                if (image < images && octet < octets)
                    *(grain *)(image_to + 8 * octet * args.out_plane) = values[image * CHUNK_OUT + octet];
    }
}

/* Calls body(work) for each of the warp's eights of pairs in a tile. */
template <class BODY>
DEVICE void for_pairs(const arguments &args, const warp_place &warp, int index, u32 results, const BODY &body) {
    const tile_place tile = tile_at(args, index);
#pragma unroll 1
    for (int first = 8 * warp.column_warp; first < PAIRS; first += 8 * COLUMN_WARPS)
        body(lane_work{args, warp, tile, pair_at(first + warp.lane / 4), results});
}

DEVICE void move_tiles(const arguments &args) {
    const auto load = [&](int index, u32 stage) {
        if (index < args.walks) load_tile(args, index, shared_base() + RING_AT + stage);
        commit_copies();
    };
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; stage++) load(block_y() + stage * grid_y(), stage * STAGE_BYTES);
    ring_cursor<STAGE_BYTES> cursor;
    u32 results = RESULT_BYTES; /* of the tile before */
#pragma unroll 1
    for (int index = block_y(); index < args.walks + grid_y();
         index += grid_y(), cursor.advance(), results ^= RESULT_BYTES) {
        wait_for_copies<STAGES - 2>();
        sync_roles();
        load(index + (STAGES - 1) * grid_y(), cursor.fill);
        if (index != block_y()) store_tile(args, index - grid_y(), shared_base() + results);
    }
    if (HAS_ZERO_WEIGHTS) sync_roles();
}

/* The filter passes through the memory that the results use later. */
DEVICE void multiply_tiles(const arguments &args, const warp_place &warp) {
    copy_filter(args, block_x(), shared_base());
    const lane_terms terms(args, block_x(), warp);
    const warp_filter filter(shared_base(), warp);
    ring_cursor<STAGE_BYTES> cursor;
    nan_watch watch;
    u32 results = 0;
#pragma unroll 1
    for (int index = block_y(); index < args.walks; index += grid_y(), cursor.advance(), results ^= RESULT_BYTES) {
        sync_roles();
        for_pairs(args, warp, index, shared_base() + results, [&](const lane_work &work) {
            walk_down(work, filter, terms, shared_base() + RING_AT + cursor.read, watch);
        });
    }
    sync_roles();
    if (HAS_ZERO_WEIGHTS) sync_roles(); /* the last stores come before their repair */
    if (!watch.has_seen_one()) return;
#pragma unroll 1
    for (int index = block_y(); index < args.walks; index += grid_y())
        for_pairs(args, warp, index, 0, [](const lane_work &work) { redo_pair(work); });
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_groups_planar(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    wait_for_last_launch();
    allow_next_launch();
    if (is_mover())
        move_tiles(args);
    else
        multiply_tiles(args, place_of_warp());
}
