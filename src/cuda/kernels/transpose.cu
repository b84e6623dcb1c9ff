/* `rearrange` for 16-bit elements between a packed tensor, whose channels are adjacent in aligned vectors of VECTOR,
 * and a planar one, in which each channel has a plane of any size and alignment. It reads the planar one if PACKS.
 *
 * A block takes some channels of some rows of positions. Shared memory holds them as the planar tensor does, so both
 * sides move 16 bytes at a time. Single elements move only between shared memory and registers, which is several times
 * as fast as memory. A plain plane is rows of one column; a filter's taps or a strided image's pixels are more.
 *
 * RAGGED is for runs that may not be whole chunks, PADS for channels that are written as zeros, and SKIPS for gaps
 * between rows that are worth leaving unread. It may start early only if it is independent of the steps before it. */
#include "runs.cuh"
#include "transpose_arguments.h"

typedef cvk_transpose_arguments arguments;
typedef unsigned short element;
typedef vector<element, VECTOR> packet;

struct tile {
    element *planar, *packed; /* the first is the lowest address */
    int channels, channels_read, positions;
    int span; /* of one channel's part of its plane */
    u32 shared;
};

DEVICE tile locate_tile(const arguments &args) {
    int index = block_x();
    const int channel = take_digit(index, args.channel_tiles) * args.tile_channels;
    const int row = take_digit(index, args.row_tiles) * args.tile_rows, columns = args.columns.value;
    element *planar = (element *)(PACKS ? args.at.a : args.at.result) + channel * args.plane_stride +
                      (i64)row * args.row_stride.value + smaller(0, (columns - 1) * args.column_stride);
    element *packed = (element *)(PACKS ? args.at.result : args.at.a) + channel + row * columns * args.position_stride;
#pragma unroll
    for (int axis = 0; axis < OUTER_AXES; axis++) {
        const int digit = axis == OUTER_AXES - 1 ? index : take_digit(index, args.outer[axis].count);
        planar += digit * args.outer[axis].planar;
        packed += digit * args.outer[axis].packed;
    }
    const int rows = smaller(args.tile_rows, args.rows - row);
    return {planar,
            packed,
            smaller(args.tile_channels, args.channels - channel),
            smaller(args.tile_channels, args.channels_read - channel),
            rows * columns,
            (rows - 1) * (int)args.row_stride.value + args.row_span,
            shared_base() + misalignment(planar)};
}

DEVICE u32 shared_plane(const arguments &args, const tile &own, int channel) {
    return own.shared + 2 * (channel * args.pitch + (channel >> 3) * args.skew);
}

/* Whether the 8 elements from `first` on hold any of a row. */
DEVICE bool touches_row(const arguments &args, int first) {
    int last = first + 7;
    return take_digit(last, args.row_stride) < args.row_span + 7;
}

/* Calls move(global, shared, bytes, part) for this thread's share of the runs, each of which has `parts`. */
template <class MOVE>
DEVICE void for_each_part(const arguments &args, const tile &own, const cvk_divisor &parts, const MOVE &move) {
#pragma unroll 2
    for (int index = thread_index();; index += THREADS) {
        int run = index;
        const int part = take_digit(run, parts), channel = run * args.run_channels;
        if (channel >= own.channels_read) break;
        const int bytes = 2 * ((smaller(args.run_channels, own.channels_read - channel) - 1) * args.pitch + own.span);
        move((char *)(own.planar + channel * args.plane_stride), shared_plane(args, own, channel), bytes, part);
    }
}

struct packet_place {
    bool exists;
    int channel;
    packet *packed;
    u32 shared;
};

DEVICE packet_place locate_packet(const arguments &args, const tile &own, int index) {
    const int lane = take_digit(index, args.lanes), position = take_digit(index, args.tile_positions);
    const int channel = (index * args.lanes.value + lane) * VECTOR;
    int row = position, offset = position * args.row_stride.value;
    if (HAS_COLUMNS) {
        const int column = take_digit(row, args.columns);
        offset =
            row * args.row_stride.value + column * args.column_stride + (args.column_stride < 0) * (args.row_span - 1);
    }
    return {channel < own.channels && position < own.positions, channel,
            (packet *)(own.packed + position * args.position_stride + channel),
            shared_plane(args, own, channel) + 2 * offset};
}

DEVICE int packet_count(const arguments &args) { return args.tile_channels / VECTOR * args.tile_positions.value; }

DEVICE void pack(const arguments &args, const tile &own) {
    for_each_part(args, own, args.run_chunks, [&](char *from, u32 to, int bytes, int part) {
        if (!SKIPS || touches_row(args, 8 * part - misalignment(from) / 2)) load_chunk(to, from, bytes, part);
    });
    commit_copies();
    wait_for_copies<0>();
    sync_block();
#pragma unroll 2
    for (int index = thread_index(); index < packet_count(args); index += THREADS) {
        const packet_place place = locate_packet(args, own, index);
        if (!place.exists) continue;
        packet gathered;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            gathered.at[i] = PADS && place.channel + i >= own.channels_read
                                 ? 0
                                 : load_shared<element>(place.shared + 2 * i * args.pitch);
        *place.packed = gathered;
    }
}

DEVICE void unpack(const arguments &args, const tile &own) {
    constexpr int IN_FLIGHT = 4;
    typedef vector<u32, (VECTOR + 1) / 2> words; /* which take half the registers of elements */
#pragma unroll 1
    for (int first = thread_index(); first < packet_count(args); first += IN_FLIGHT * THREADS) {
        packet_place places[IN_FLIGHT];
        words loaded[IN_FLIGHT];
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++) {
            places[j] = locate_packet(args, own, first + j * THREADS);
            if (!places[j].exists) continue;
            if (VECTOR == 1)
                loaded[j].at[0] = load_fresh(places[j].packed->at);
            else
                loaded[j] = load_fresh((const words *)places[j].packed);
        }
#pragma unroll
        for (int j = 0; j < IN_FLIGHT; j++)
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                if (places[j].exists)
                    store_shared(places[j].shared + 2 * i * args.pitch, (element)(loaded[j].at[i / 2] >> i % 2 * 16));
    }
    sync_block();
    for_each_part(args, own, args.run_chunks, [](char *to, u32 from, int bytes, int part) {
        store_whole_chunk(to, from, bytes, head_bytes(to, bytes) + 16 * part);
    });
    if (RAGGED)
        for_each_part(args, own, divisor_of(2),
                      [](char *to, u32 from, int bytes, int part) { store_ragged_end(to, from, bytes, part); });
}

KERNEL(THREADS, 1024 / THREADS) cvk_transpose(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    allow_next_launch();
    const tile own = locate_tile(args);
    if (PACKS)
        pack(args, own);
    else
        unpack(args, own);
    outlast_last_launch();
}
