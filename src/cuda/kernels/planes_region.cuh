/* The part of a planar tensor that a block has in shared memory, and a thread's window on it. Shared memory holds it as
 * global memory does, without padding. The sizes of a plane are compiled in, so it is known which elements of a window
 * can ever lie outside, and only those are checked. */
#pragma once

#include "planes_arguments.h"
#include "runs.cuh"

DEVICE constexpr int larger(int a, int b) { return a > b ? a : b; }
DEVICE constexpr int floor_of(int a, int b) { return a / b - (a % b < 0); }
DEVICE constexpr int ceiling_of(int a, int b) { return -floor_of(-a, b); }

/* One axis of a tensor of EXTENT elements. A thread takes TILE of the OUTPUTS along it, and a block SPREAD tiles. */
template <int OUTPUTS, int TILE_, int SPREAD_, int EXTENT_ = OUTPUTS, int TAPS_ = 1, int PAD = 0, int STRIDE = 1,
          int DILATION = 1, int UPSAMPLE = 1>
struct tiled_axis {
    static constexpr int TILE = TILE_, SPREAD = SPREAD_, EXTENT = EXTENT_, TAPS = TAPS_;
    static constexpr int TILES = ceiling_of(OUTPUTS, TILE), BLOCKS = ceiling_of(TILES, SPREAD);
    /* Tile t has the WINDOW elements from FIRST + t * ADVANCE on, and a block REACH of them. */
    static constexpr int ADVANCE = TILE * STRIDE / UPSAMPLE, FIRST = ceiling_of(-PAD, UPSAMPLE);
    static constexpr int WINDOW = floor_of((TILE - 1) * STRIDE + (TAPS - 1) * DILATION - PAD, UPSAMPLE) - FIRST + 1;
    static constexpr int REACH = (SPREAD - 1) * ADVANCE + WINDOW;
    /* The elements of a window outside these bounds are padding in every tile. */
    static constexpr int LOW = larger(0, -FIRST - (TILES - 1) * ADVANCE), HIGH = smaller(WINDOW, EXTENT - FIRST);

    /* The element of the window that a tap reads for an output; -1 if there is none. */
    static DEVICE constexpr int source(int output, int tap) {
        const int upsampled = output * STRIDE + tap * DILATION - PAD - FIRST * UPSAMPLE;
        return upsampled % UPSAMPLE || upsampled < LOW * UPSAMPLE || upsampled >= HIGH * UPSAMPLE
                   ? -1
                   : upsampled / UPSAMPLE;
    }

    /* The other way round. */
    static DEVICE constexpr int tap_between(int output, int element) {
        const int dilated = (FIRST + element) * UPSAMPLE + PAD - output * STRIDE;
        return dilated < 0 || dilated % DILATION || dilated >= TAPS * DILATION ? -1 : dilated / DILATION;
    }

    static DEVICE bool holds(int element, int tile) {
        const int first = ceiling_of(-FIRST - element, ADVANCE), end = ceiling_of(EXTENT - FIRST - element, ADVANCE);
        return (first <= 0 || tile >= first) && (end >= TILES || tile < end);
    }

    static DEVICE int start(int block) { return FIRST + block * SPREAD * ADVANCE; }
};

/* What a block takes at once: PLANES channels of one image, or a part of one plane. */
struct step_place {
    int channel, planes, image, down, across;
};

/* Where a thread's tile lies in the block's. */
struct seat {
    int plane, down, across;
};

/* The smallest aligned piece that holds both elements. */
DEVICE constexpr int piece_for(int first, int last) { return first == last ? 1 : 2 * piece_for(first / 2, last / 2); }

template <class T, int COUNT> DEVICE auto narrowed(const float *values) {
    if constexpr (sizeof(T) * COUNT == 2) {
        return narrow<T>(*values);
    } else {
        vector<u32, sizeof(T) * COUNT / 4> words;
#pragma unroll
        for (int i = 0; i < sizeof words / 4; i++) {
            if constexpr (sizeof(T) == 2)
                words.at[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
            else
                words.at[i] = bits_as<u32>(values[i]);
        }
        return words;
    }
}

/* It moves as one run, or if BY_ROWS as one for each row, of up to CHUNKS chunks. ROW_STRIDE is of global memory, and
 * the pitches of shared memory. Every window's rows are aligned alike to UNIT elements. */
template <class T, class ROWS, class COLUMNS, int ROW_STRIDE, int PITCH, int PLANE_PITCH, int UNIT, bool BY_ROWS,
          int CHUNKS, int BYTES_>
struct region {
    static constexpr int SIZE = sizeof(T), BYTES = BYTES_, LANES = BY_ROWS ? 16 : THREADS;
    static constexpr int LEAD = COLUMNS::FIRST - floor_of(COLUMNS::FIRST, UNIT) * UNIT;

    step_place place;
    T *corner; /* of the first window, so it may lie outside the tensor */
    u32 shared;

    DEVICE region(const void *tensor, const cvk_plane_strides &strides, const step_place &place, u32 slot)
        : place(place), corner((T *)tensor + place.image * strides.image + place.channel * strides.channel +
                               (ROWS::start(place.down) * ROW_STRIDE + COLUMNS::start(place.across))),
          shared(slot + 16 + misalignment(corner)) {}

    /* Calls move(global, shared, bytes, lane) for each run that this thread has a share in. */
    template <class MOVE> DEVICE void for_each_run(const MOVE &move) const {
        const int row = ROWS::start(place.down), column = COLUMNS::start(place.across);
        const int top = larger(0, -row), rows = smaller(ROWS::REACH, ROWS::EXTENT - row) - top;
        const int left = larger(0, -column), columns = smaller(COLUMNS::REACH, COLUMNS::EXTENT - column) - left;
        const auto move_from = [&](int first, int length, int lane) {
            move(corner + (first * ROW_STRIDE + left), shared + (first * PITCH + left) * SIZE, length * SIZE, lane);
        };
        if (rows <= 0 || columns <= 0) return;
        if (!BY_ROWS) move_from(top, (place.planes - 1) * PLANE_PITCH + (rows - 1) * PITCH + columns, thread_index());
#pragma unroll 1
        for (int run = thread_index() / LANES; BY_ROWS && run < rows; run += THREADS / LANES)
            move_from(top + run, columns, thread_index() % LANES);
    }

    DEVICE void load() const {
        for_each_run([](T *from, u32 to, int bytes, int lane) { load_run<LANES, CHUNKS>(to, from, bytes, lane); });
    }

    DEVICE void store() const {
        for_each_run([](T *to, u32 from, int bytes, int lane) { store_run<LANES, CHUNKS>(to, from, bytes, lane); });
    }

    DEVICE bool holds_row(const seat &own, int row) const {
        return ROWS::holds(row, place.down * ROWS::SPREAD + own.down);
    }

    DEVICE bool holds_column(const seat &own, int column) const {
        return COLUMNS::holds(column, place.across * COLUMNS::SPREAD + own.across);
    }

    static DEVICE int offset(const seat &own, int row, int pitch) {
        return own.plane * PLANE_PITCH + (own.down * ROWS::ADVANCE + row) * pitch + own.across * COLUMNS::ADVANCE;
    }

    /* A row of the thread's window, with zeros for the padding. */
    DEVICE void read_row(float (&values)[COLUMNS::WINDOW], const seat &own, int row) const {
        const u32 start = holds_row(own, row) ? shared + (offset(own, row, PITCH) - LEAD) * SIZE : shared_base();
        unrolled<ceiling_of(LEAD + COLUMNS::WINDOW, UNIT)>([&](auto unit) {
            constexpr int FIRST = larger(decltype(unit)::value * UNIT, LEAD + COLUMNS::LOW);
            constexpr int END = smaller((decltype(unit)::value + 1) * UNIT, LEAD + COLUMNS::HIGH);
            if constexpr (FIRST < END) {
                constexpr int COUNT = piece_for(FIRST, END - 1);
                const auto piece = load_shared<vector<T, COUNT>>(start + FIRST / COUNT * COUNT * SIZE);
#pragma unroll
                for (int i = FIRST; i < END; i++)
                    values[i - LEAD] = holds_column(own, i - LEAD) ? widen(piece.at[i % COUNT]) : 0;
            }
        });
    }

    /* A row of the thread's tile, to shared memory if TO_SHARED. */
    template <bool TO_SHARED>
    DEVICE void write_row(const float (&values)[COLUMNS::TILE], const seat &own, int row) const {
#pragma unroll
        for (int i = 0; i < COLUMNS::TILE; i += UNIT) {
            auto piece = narrowed<T, UNIT>(values + i);
            const bool exists = holds_row(own, row) && holds_column(own, i);
            if (!TO_SHARED)
                store_if(exists, (decltype(piece) *)(corner + offset(own, row, ROW_STRIDE) + i), piece);
            else if (exists)
                store_shared(shared + (offset(own, row, PITCH) + i) * SIZE, piece);
        }
    }
};
