/* The kernels of transpose.cu, named for the side that they write. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/choice.h"

enum { CHUNK = 8, SECTOR = 16, LONGEST_ROW = 512, SMALLEST_TILE = 2048 }; /* in elements */

/* `size` elements, of which neighbouring threads take `width` adjacent channels. */
typedef struct {
    int32_t threads, size, width;
} block_shape;

typedef struct {
    int64_t extent, planar, packed;
} sided_axis;

/* A move in the kernel's terms. */
typedef struct {
    sided_axis channels, rows, columns, outer[CVK_MAX_MOVE_AXES];
    int outer_count;
    int64_t channels_read, vector;
    bool packs;
    bool aligned; /* every plane starts a chunk */
} transposition;

static bool is_plain_copy(const cvk_move *move) {
    return move->from.type == move->to.type && cvk_type_bytes(move->to.type) == 2 && move->terms == 1 &&
           !move->accumulates && !cvk_has_epilogue(&move->epilogue);
}

static sided_axis take_outer(transposition *turn, int index) {
    const sided_axis taken = turn->outer[index];
    turn->outer[index] = turn->outer[--turn->outer_count];
    return taken;
}

static int64_t row_span(const transposition *turn) {
    return (turn->columns.extent - 1) * llabs(turn->columns.planar) + 1;
}

/* The densest axis of the planes gives the rows, or the columns if it is short and another continues it. */
static void find_rows(transposition *turn) {
    int densest = 0;
    for (int i = 1; i < turn->outer_count; i++)
        if (llabs(turn->outer[i].planar) < llabs(turn->outer[densest].planar)) densest = i;
    turn->columns = take_outer(turn, densest);
    for (int i = 0; turn->packs && i < turn->outer_count; i++) {
        const sided_axis *next = &turn->outer[i];
        if (next->packed != turn->columns.extent * turn->columns.packed || next->planar < row_span(turn) ||
            next->planar > cvk_min(LONGEST_ROW, 3 * row_span(turn)))
            continue;
        turn->rows = take_outer(turn, i);
        return;
    }
    turn->rows = turn->columns;
    turn->columns.extent = 1;
}

static bool describe(const cvk_move *move, bool packs, transposition *turn) {
    *turn = (transposition){.packs = packs, .vector = (packs ? move->to : move->from).alignment / 2};
    int64_t packed_steps = 0, planar_steps = (packs ? move->from : move->to).alignment / 2;
    for (const cvk_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++) {
        const sided_axis sided = {axis->extent, packs ? axis->from : axis->to, packs ? axis->to : axis->from};
        const bool is_channel = sided.packed == 1 && !turn->channels.extent;
        if (axis->weight > (is_channel && packs) || axis->weight < 0) return false;
        if (is_channel) turn->channels_read = axis->weight ? cvk_min(move->limit, axis->extent) : axis->extent;
        *(is_channel ? &turn->channels : &turn->outer[turn->outer_count++]) = sided;
        packed_steps |= is_channel ? sided.extent : sided.packed;
    }
    if (!turn->channels.extent || !turn->outer_count) return false;
    find_rows(turn);
    while (packed_steps % turn->vector) turn->vector /= 2;
    for (int i = 0; i < turn->outer_count; i++) planar_steps |= turn->outer[i].planar;
    turn->aligned = (planar_steps | turn->channels.planar) % CHUNK == 0 && turn->columns.extent == 1;
    const bool dense = turn->rows.planar >= 1 && (turn->columns.extent > 1 || turn->rows.planar <= (packs ? 4 : 1));
    return dense && turn->channels.planar > 1 && turn->outer_count <= CVK_TRANSPOSE_OUTER_AXES &&
           cvk_max(turn->channels.extent, turn->rows.extent * turn->columns.extent) <= INT32_MAX / 2;
}

static int64_t span_of(const transposition *turn, int64_t rows) {
    return (rows - 1) * turn->rows.planar + row_span(turn);
}

/* The size of the pieces, in whole units, when `extent` is cut evenly into pieces of about `wanted`. */
static int64_t even_piece(int64_t extent, int64_t wanted, int64_t unit) {
    const int64_t pieces = cvk_max(1, (extent + wanted / 3) / cvk_max(1, wanted));
    return cvk_min(extent, cvk_round_up(cvk_ceil_div(extent, pieces), unit));
}

typedef struct {
    int64_t threads, lanes, channels, rows, count;
    int64_t run_channels, pitch, skew;
} tiling;

/* Small blocks of whole cache lines are fastest, unless they cut planes inside sectors: then runs should be long. */
static block_shape shape_for(const transposition *turn) {
    static const block_shape wide = {128, 4096, 64}, deep = {256, 8192, 32};
    const bool is_ragged = !turn->aligned && turn->columns.extent == 1;
    return is_ragged && turn->rows.extent * wide.width > wide.size ? deep : wide;
}

static tiling cut(const cvk_gpu *gpu, const transposition *turn) {
    const block_shape shape = shape_for(turn);
    const int64_t vectors = turn->channels.extent / turn->vector, line = shape.width / turn->vector;
    int64_t images = 1;
    for (int i = 0; i < turn->outer_count; i++) images *= turn->outer[i].extent;
    const int64_t plane = turn->rows.extent * turn->rows.planar;
    const int64_t size =
        cvk_max(SMALLEST_TILE, cvk_min(shape.size, images * turn->channels.extent * plane / (2L * gpu->sms)));

    tiling tiles = {shape.threads, .lanes = vectors % line && vectors < 2 * line ? vectors : line};
    const int64_t across = tiles.lanes * turn->vector;
    tiles.rows = even_piece(turn->rows.extent, cvk_max(1, size / across / turn->rows.planar),
                            turn->columns.extent > 1 ? 1 : SECTOR);
    tiles.channels = across * even_piece(cvk_ceil_div(vectors, tiles.lanes), cvk_max(1, size / across / plane), 1);
    tiles.count =
        images * cvk_ceil_div(turn->channels.extent, tiles.channels) * cvk_ceil_div(turn->rows.extent, tiles.rows);

    /* Whole planes that follow each other make one run. Other runs get room for the chunks at their ends. */
    const int64_t span = span_of(turn, tiles.rows), gap = turn->channels.planar - span;
    const bool flat = gap >= 0 && gap <= (turn->packs ? SECTOR : 0) && tiles.rows == turn->rows.extent;
    tiles.run_channels = flat ? CHUNK : 1;
    tiles.pitch = flat ? turn->channels.planar
                       : cvk_round_up(span, CHUNK) + (turn->aligned ? 0 : CHUNK + turn->channels.planar % CHUNK);
    /* Eight channels take an odd number of chunks, so that the lanes reach all banks. */
    tiles.skew = tiles.pitch % 2 ? 2 * CHUNK : CHUNK;
    return tiles;
}

static int64_t shared_bytes(const tiling *tiles) {
    return 2 * (tiles->channels * tiles->pitch + cvk_ceil_div(tiles->channels, CHUNK) * tiles->skew + 2L * CHUNK);
}

static double estimate(const cvk_gpu *gpu, const transposition *turn, const tiling *tiles, double elements) {
    const double written = 2 * elements, read = written * (double)turn->rows.planar / (double)turn->columns.extent *
                                                (double)turn->channels_read / (double)turn->channels.extent;
    const double packets =
        (double)tiles->channels / (double)turn->vector * (double)(tiles->rows * turn->columns.extent);
    const double clocks = (double)cvk_ceil_div(tiles->count, gpu->sms) * (50 + 0.5 * packets);
    /* Sectors that two blocks share are moved twice. */
    const double waste = turn->aligned || tiles->run_channels > 1 ? 1.05 : 1.15;
    return CVK_MOVE_START_SECONDS + fmax(clocks / gpu->clock_hz, waste * (read + written) / gpu->bytes_per_second);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    if (!is_plain_copy(&primitive->move)) return;
    for (int32_t packs = 1; packs >= 0; packs--) {
        transposition turn;
        if (!describe(&primitive->move, packs, &turn)) continue;
        const tiling tiles = cut(listing->gpu, &turn);
        if (tiles.count > INT32_MAX || shared_bytes(&tiles) > listing->gpu->shared_per_block) continue;
        cvk_kernel kernel = {.seconds =
                                 estimate(listing->gpu, &turn, &tiles, (double)cvk_move_elements(&primitive->move))};
        snprintf(kernel.name, sizeof kernel.name, packs ? "transpose_pack" : "transpose_unpack");
        cvk_list_kernel(listing, &kernel, &packs, sizeof packs);
    }
}

static cvk_transpose_arguments arguments_of(const transposition *turn, const tiling *tiles) {
    const int64_t run = (tiles->run_channels - 1) * tiles->pitch + span_of(turn, tiles->rows);
    cvk_transpose_arguments arguments = {
        .channels = (int)turn->channels.extent,
        .channels_read = (int)turn->channels_read,
        .rows = (int)turn->rows.extent,
        .tile_channels = (int)tiles->channels,
        .tile_rows = (int)tiles->rows,
        .channel_tiles = cvk_make_divisor(cvk_ceil_div(turn->channels.extent, tiles->channels)),
        .row_tiles = cvk_make_divisor(cvk_ceil_div(turn->rows.extent, tiles->rows)),
        .lanes = cvk_make_divisor(tiles->lanes),
        .tile_positions = cvk_make_divisor(tiles->rows * turn->columns.extent),
        .columns = cvk_make_divisor(turn->columns.extent),
        .row_stride = cvk_make_divisor(turn->rows.planar),
        .run_chunks = cvk_make_divisor(cvk_ceil_div(run + (turn->aligned ? 0 : CHUNK - 1), CHUNK)),
        .column_stride = (int)turn->columns.planar,
        .row_span = (int)row_span(turn),
        .run_channels = (int)tiles->run_channels,
        .pitch = (int)tiles->pitch,
        .skew = (int)tiles->skew,
        .plane_stride = turn->channels.planar,
        .position_stride = turn->columns.packed,
    };
    for (int i = 0; i < turn->outer_count; i++) {
        arguments.outer[i].count = cvk_make_divisor(turn->outer[i].extent);
        arguments.outer[i].planar = turn->outer[i].planar;
        arguments.outer[i].packed = turn->outer[i].packed;
    }
    return arguments;
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    transposition turn;
    if (!describe(&step->primitive.move, *(const int32_t *)chosen, &turn)) return; /* then it was never listed */
    const tiling tiles = cut(gpu, &turn);
    launch->arguments.transpose = arguments_of(&turn, &tiles);
    launch->blocks[0] = (unsigned)tiles.count;
    launch->blocks[1] = 1;
    launch->threads = (unsigned)tiles.threads;
    launch->shared_bytes = (unsigned)shared_bytes(&tiles);
    /* Blocks that had to wait would crowd onto the SMs that fall free first. */
    launch->starts_early = step->independent && cvk_may_start_early(gpu, step);
    cvk_define(program, "THREADS", tiles.threads);
    cvk_define(program, "PACKS", turn.packs);
    cvk_define(program, "VECTOR", turn.vector);
    cvk_define(program, "OUTER_AXES", cvk_max(1, turn.outer_count));
    cvk_define(program, "HAS_COLUMNS", turn.columns.extent > 1);
    cvk_define(program, "RAGGED", !turn.packs && (!turn.aligned || turn.rows.extent % CHUNK));
    cvk_define(program, "PADS", turn.channels_read < turn.channels.extent);
    cvk_define(program, "SKIPS", tiles.run_channels == 1 && turn.rows.planar - row_span(&turn) >= SECTOR);
}

const cvk_kernel_source cvk_transpose_source = {"transpose", 1 << CVK_REARRANGE, list, configure};
