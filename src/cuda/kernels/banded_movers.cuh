/* The warps that move the banded kernels' patches. They get few turns beside the warps that multiply, so a mover works
 * out one place in the patch and then walks from it by constant distances. */
#pragma once

#include "banded_patch.cuh"

/* A cell is a run of a row, or 8 channels of a pixel. The movers together stand on all cells of ROWS_AT_ONCE rows of
 * IMAGES_AT_ONCE images, in some passes, and walk down the rows, through the images and, if planar, the channels. */
template <class PATCH> struct route {
    static constexpr bool TURNS = PATCH::WIDTH == CHANNELS_LAST;
    static constexpr int RUN = TURNS ? 8 : PATCH::WIDTH, PLANES = TURNS ? 1 : CHANNELS;
    static constexpr int PER_ROW = 8 * PATCH::ROW_BLOCKS * (TURNS ? 8 * OCTETS : 1) / RUN;

    /* Instructions, roughly. Rows are a constant distance apart if their number divides a strip's, or the reverse. */
    static DEVICE constexpr int cost(int rows, int images) {
        if (rows < PATCH::ROWS && rows % STRIP_ROWS && STRIP_ROWS % rows) return 1 << 30;
        return ceil_div(PER_ROW * rows * images, MOVERS) *
               (10 + ceil_div(PATCH::ROWS, rows) * IMAGES / images * PLANES);
    }

    static DEVICE constexpr cell best() {
        cell found = {0, 1, 1, 0};
        for (int images = 1, least = cost(1, 1); images <= smaller(IMAGES, 8); images++)
            for (int rows = IMAGES % images ? 0 : smaller(PATCH::ROWS, 32); rows > 0; rows--)
                if (const int next = cost(rows, images); next < least) least = next, found = {0, images, rows, 0};
        return found;
    }

    static constexpr int ROWS_AT_ONCE = best().y, IMAGES_AT_ONCE = best().image;
    static constexpr int POSTS = PER_ROW * ROWS_AT_ONCE * IMAGES_AT_ONCE,
                         STEPS_DOWN = ceil_div(PATCH::ROWS, ROWS_AT_ONCE);

    static DEVICE constexpr int most_unrolled_images() {
        int count = IMAGES / IMAGES_AT_ONCE;
        while (count > 1 && (count * STEPS_DOWN * PLANES > 16 || IMAGES / IMAGES_AT_ONCE % count)) count--;
        return count;
    }

    static constexpr int UNROLLED_IMAGES = most_unrolled_images(), STEPS = UNROLLED_IMAGES * PLANES * STEPS_DOWN;

    static DEVICE constexpr cell step(int index) {
        return {index / STEPS_DOWN % PLANES, index / STEPS_DOWN / PLANES * IMAGES_AT_ONCE,
                index % STEPS_DOWN * ROWS_AT_ONCE, 0};
    }

    /* Lane 4 p + q has pixel p of unit q in the tensor, and channel p of it in the patch. */
    static DEVICE cell cell_of(u32 index) {
        const u32 unit = index / 32 * 4 + index % 4;
        const u32 along = TURNS ? unit / OCTETS : index, count = TURNS ? PATCH::ROW_BLOCKS : PER_ROW,
                  row = along / count;
        return {TURNS ? (int)(unit % OCTETS * 8) : 0, (int)(row / ROWS_AT_ONCE), (int)(row % ROWS_AT_ONCE),
                (int)(along % count * RUN + (TURNS ? index % 32 / 4 : 0))};
    }
};

/* Where a mover stands in the patch, and how many rows it has from there on. */
template <class PATCH> struct post {
    u32 row, column;
    int rows;

    DEVICE post(u32 base, u32 index, int first_image) {
        cell own = route<PATCH>::cell_of(index);
        rows = own.image < route<PATCH>::IMAGES_AT_ONCE ? PATCH::ROWS - own.y : 0;
        if (route<PATCH>::TURNS) own.channel += own.x % 8U, own.x &= ~7;
        own.image += first_image;
        row = base + (rows ? row_offset<PATCH>(own) : 0), column = column_at(own.x);
    }

    static DEVICE bool is_whole(const cell &step) { return step.y + route<PATCH>::ROWS_AT_ONCE <= PATCH::ROWS; }
    DEVICE bool has(const cell &step) const { return (is_whole(step) ? 0 : step.y) < rows; }

    DEVICE u32 address(const cell &step) const { return swizzled(row + row_offset<PATCH>(step)) + column; }
    DEVICE u32 readable(const cell &step) const { return is_whole(step) || has(step) ? address(step) : row + column; }
};

template <class PATCH> struct mover {
    post<PATCH> own, named; /* the second's rows are those that it names to load its warp's units transposed */
    cursor tensor;
};

/* The compiler would keep every multiple of the strides in a register, or work each address out from the start. */
template <class PATCH> DEVICE void disguise(cursor &tensor) {
    if (PATCH::WIDTH == 1) {
        const u64 address = (u64)tensor.first;
        tensor.first = (char *)((u64)disguised(address >> 32) << 32 | disguised((u32)address));
    }
    if (route<PATCH>::STEPS_DOWN > 1) tensor.row_bytes = disguised(tensor.row_bytes);
    if (route<PATCH>::PLANES > 1) tensor.channel_bytes = disguised(tensor.channel_bytes);
    if (route<PATCH>::UNROLLED_IMAGES > 1) tensor.image_bytes = disguised(tensor.image_bytes);
}

/* Calls put(mover, step, fetch(mover, step)) for all cells, with up to DEPTH fetches ahead of the first put. */
template <class PATCH, int DEPTH, class FETCH, class PUT>
DEVICE void sweep(u32 base, const window &part, const FETCH &fetch, const PUT &put) {
    typedef route<PATCH> way;
    constexpr int BATCH = even_batch(way::STEPS, DEPTH);
#pragma unroll 1
    for (int warp = uniform(thread_index() % MOVERS / 32); 32 * warp < way::POSTS; warp += MOVERS / 32)
#pragma unroll 1
        for (int image = 0; image < IMAGES; image += way::UNROLLED_IMAGES * way::IMAGES_AT_ONCE) {
            const u32 index = 32 * warp + disguised(thread_index()) % 32;
            const u32 named = index / 32 * 32 + (index % 32 / 8 * 2 + index % 2) * 4 + index % 8 / 2;
            cell first = way::cell_of(index);
            first.image += image;
            mover<PATCH> self = {{base, index, image}, {base, named, image}, {part, first}};
            self.tensor.rows = smaller(self.tensor.rows, self.own.rows);
#pragma unroll
            for (int done = 0; done < way::STEPS; done += BATCH) {
                if (done % 32 < BATCH) disguise<PATCH>(self.tensor);
                decltype(fetch(self, first)) held[BATCH];
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    if (done + i < way::STEPS) held[i] = fetch(self, way::step(done + i));
#pragma unroll
                for (int i = 0; i < BATCH; i++)
                    if (done + i < way::STEPS) put(self, way::step(done + i), held[i]);
            }
        }
}

typedef vector<u32, 4> piece;
constexpr int HELD_WORDS = 32;

template <class PATCH> DEVICE piece load_turned(const mover<PATCH> &self, const cell &step) {
    piece turned;
    load_transposed(turned.at, self.named.readable(step));
    return turned;
}

/* With zeros for what lies outside the tensor. Once the copies have landed, finish_loading has to follow. */
template <class PATCH> DEVICE void start_loading(u32 base, const window &part) {
    typedef const mover<PATCH> &who;
    if constexpr (PATCH::WIDTH == 1) {
        const auto fetch = [](who self, const cell &step) -> u32 {
            const operand *from = self.tensor.address(step);
            return self.tensor.holds(step, TOP) ? load_global(from).bits : 0;
        };
        sweep<PATCH, HELD_WORDS>(base, part, fetch, [](who self, const cell &step, u32 bits) {
            if (self.own.has(step)) store_shared(self.own.address(step), (unsigned short)bits);
        });
    } else {
        const auto copy = [](who self, const cell &step, int) {
            const operand *from = self.tensor.address(step);
            const bool holds = self.tensor.holds(step, TOP);
            if (self.own.has(step)) copy_async<2 * route<PATCH>::RUN>(self.own.address(step), from, holds);
        };
        sweep<PATCH, 1>(
            base, part, [](who, const cell &) { return 0; }, copy);
    }
}

/* Each warp transposes the units that it copied, in place. */
template <class PATCH> DEVICE void finish_loading(u32 base) {
    if constexpr (route<PATCH>::TURNS) {
        sync_warp();
        sweep<PATCH, HELD_WORDS / 4>(base, window{}, load_turned<PATCH>,
                                     [](const mover<PATCH> &self, const cell &step, const piece &turned) {
                                         if (self.own.has(step)) store_shared(self.own.address(step), turned);
                                     });
    }
}

template <int COUNT> struct run_of { typedef vector<u32, COUNT / 2> type; };
template <> struct run_of<1> { typedef unsigned short type; };

template <class PATCH> DEVICE void store_patch(u32 base, const window &part) {
    typedef typename run_of<route<PATCH>::RUN>::type words;
    const auto fetch = [](const mover<PATCH> &self, const cell &step) {
        if constexpr (route<PATCH>::TURNS)
            return load_turned(self, step);
        else
            return load_shared<words>(self.own.readable(step));
    };
    const auto put = [](const mover<PATCH> &self, const cell &step, const words &values) {
        store_if(self.tensor.holds(step), (words *)self.tensor.address(step), values);
    };
    sweep<PATCH, sizeof(words) == 16 ? HELD_WORDS / 4 : 8>(base, part, fetch, put);
}
