/* The matrix product on AMX: tiles 0 to 3 hold the sums of 32 rows by a panel, 4 and 5 the rows, and 6 and 7 the
 * filter. Follows a header of AMX's instructions. */
#ifndef CVK_CPU_KERNELS_AMX_TILE_H
#define CVK_CPU_KERNELS_AMX_TILE_H

#include <stdalign.h>

#include "cpu/kernels/amx_copy.h"
#include "cpu/kernels/amx_finish.h"

enum { PAIR_ROWS = 2 * CVK_AMX_ROWS, PANEL_PITCH = 2 * CVK_AMX_ROW_BYTES };

/* `signs` has bit 0 for unsigned rows, and bit 1 for an unsigned filter. */
#ifdef CVK_SUMS_I32
#define ADD_PRODUCT(signs, sums, rows, columns)                                                                        \
    do {                                                                                                               \
        if ((signs) == 0)                                                                                              \
            TILE_MULTIPLY(tdpbssd, sums, rows, columns);                                                               \
        else if ((signs) == 1)                                                                                         \
            TILE_MULTIPLY(tdpbusd, sums, rows, columns);                                                               \
        else if ((signs) == 2)                                                                                         \
            TILE_MULTIPLY(tdpbsud, sums, rows, columns);                                                               \
        else                                                                                                           \
            TILE_MULTIPLY(tdpbuud, sums, rows, columns);                                                               \
    } while (0)
#else
#define ADD_PRODUCT(signs, sums, rows, columns)                                                                        \
    do {                                                                                                               \
        (void)(signs);                                                                                                 \
        TILE_MULTIPLY(tdpbf16ps, sums, rows, columns);                                                                 \
    } while (0)
#endif

/* Tiles 0 and 1 are the upper rows. */
#define STORE_SUMS(tile, sums)                                                                                         \
    TILE_STORE(tile, (sums) + (int64_t)(tile) / 2 * CVK_AMX_ROWS * CVK_AMX_PANEL + (int64_t)(tile) % 2 * CVK_LANES,    \
               PANEL_PITCH)
#define RESTART_SUMS(tile, sums)                                                                                       \
    do {                                                                                                               \
        if (sums) STORE_SUMS(tile, sums);                                                                              \
        TILE_CLEAR(tile);                                                                                              \
    } while (0)

typedef struct {
    const char *in, *filter;
    int64_t pitch;
    bool is_pair, keeps_filter;
    int signs;
} tile_operands;

/* The vector units' work after each product. */
typedef struct {
    row_writer writer;
    run_terms run;
    int64_t rows;
    writing how;
} side_work;

CVK_INLINE void work_aside(side_work *side) { write_common_rows(&side->writer, side->rows, &side->run, side->how); }

/* No tile is renamed, so each load comes as early as the products that read its tile allow. A first step also stores
 * the sums that the tiles still hold in `finished`, if any, each while the one before it multiplies. */
CVK_INLINE void multiply_step(tile_operands at, const cvk_amx_step *step, bool is_first, scalar *finished,
                              side_work *side) {
    const char *in = at.in + step->in, *filter = at.filter + step->filter;
    TILE_STREAM(6, filter, PANEL_PITCH, at.keeps_filter);
    TILE_LOAD(4, in, at.pitch);
    if (is_first) RESTART_SUMS(0, finished);
    ADD_PRODUCT(at.signs, 0, 4, 6);
    work_aside(side);
    TILE_STREAM(7, filter + CVK_AMX_ROW_BYTES, PANEL_PITCH, at.keeps_filter);
    if (is_first) RESTART_SUMS(1, finished);
    ADD_PRODUCT(at.signs, 1, 4, 7);
    work_aside(side);
    if (at.is_pair) TILE_LOAD(5, in + CVK_AMX_ROWS * at.pitch, at.pitch);
    if (is_first) RESTART_SUMS(2, finished);
    if (at.is_pair) ADD_PRODUCT(at.signs, 2, 5, 6);
    work_aside(side);
    if (is_first) RESTART_SUMS(3, finished);
    if (at.is_pair) ADD_PRODUCT(at.signs, 3, 5, 7);
    work_aside(side);
}

CVK_INLINE void store_sums(scalar *sums) {
    STORE_SUMS(0, sums);
    STORE_SUMS(2, sums);
    STORE_SUMS(1, sums);
    STORE_SUMS(3, sums);
}

/* A whole panel of common results is left to `side`, and any other is written at once. */
CVK_INLINE void hand_aside(side_work *side, const finished_panel *panel, const cvk_finisher *finisher) {
    if (side->how != UNCOMMON && panel->lanes == CVK_AMX_PANEL) {
        side->writer = start_writing(panel, finisher, side->how);
    } else if (panel->rows) {
        write_any_rows(*panel, finisher);
    }
}

/* Three panels are under way: one is multiplied, the last one leaves the tiles, and the one before is written. */
CVK_INLINE void multiply_panels(const cvk_amx_block *given, const run_terms run, writing how) {
    const cvk_amx_block block = *given;
    const int64_t out_bytes = element_bytes(block.finisher->type), panels = cvk_ceil_div(block.lanes, CVK_AMX_PANEL);
    alignas(CVK_CACHE_LINE) scalar sums[2][PAIR_ROWS * CVK_AMX_PANEL];
    /* So many rows after each product that a panel is written within the steps of another. */
    side_work side = {.rows = block.step_count >= 4 ? 2 : block.step_count >= 2 ? 4 : 8, .run = run, .how = how};
    finished_panel held = {0};
    int turn = 0;
    for (int64_t row = 0; row < block.rows; row += PAIR_ROWS) {
        tile_operands at = {
            block.in + row * block.in_pitch, block.filter,       block.in_pitch,
            row + CVK_AMX_ROWS < block.rows, block.keeps_filter, block.unsigned_in | block.unsigned_filter << 1};
        for (int64_t panel = 0; panel < panels;
             panel++, turn ^= 1, at.filter += block.step_count * CVK_AMX_STEP_BYTES) {
            multiply_step(at, block.steps, true, held.rows ? sums[turn] : NULL, &side);
            for (const cvk_amx_step *step = block.steps + 1; step < block.steps + block.step_count; step++)
                multiply_step(at, step, false, NULL, &side);
            hand_aside(&side, &held, block.finisher);
            held = (finished_panel){sums[turn ^ 1],
                                    block.out_offsets + row,
                                    at.is_pair ? PAIR_ROWS : CVK_AMX_ROWS,
                                    cvk_min(block.lanes - panel * CVK_AMX_PANEL, CVK_AMX_PANEL),
                                    block.out + panel * CVK_AMX_PANEL * out_bytes,
                                    (const channel_terms *)block.terms + 2 * panel};
        }
    }
    store_sums(sums[turn]);
    while (side.writer.offsets != side.writer.end) work_aside(&side);
    hand_aside(&side, &held, block.finisher);
    while (side.writer.offsets != side.writer.end) work_aside(&side);
}

static void multiply(const cvk_amx_block *block) {
    run_terms run = load_run_terms(block->finisher);
    switch (choose_writing(block, &run)) {
    case BARE: multiply_panels(block, run, BARE); break;
    case CLAMPED: multiply_panels(block, run, CLAMPED); break;
    case WITH_RESIDUAL: multiply_panels(block, run, WITH_RESIDUAL); break;
    default: multiply_panels(block, run, UNCOMMON); break;
    }
}

static double spin(int64_t rounds) {
    enum { PRODUCTS = 4 * CVK_AMX_ROWS * CVK_LANES * CVK_AMX_ROW_BYTES / COMMON_BYTES };
    rounds /= 8; /* a round is that much longer than one of vectors */
    configure_tiles();
    for (int64_t round = 0; round < rounds; round++) {
        ADD_PRODUCT(0, 0, 4, 6);
        ADD_PRODUCT(0, 1, 4, 7);
        ADD_PRODUCT(0, 2, 5, 6);
        ADD_PRODUCT(0, 3, 5, 7);
    }
    release_tiles();
    return 2.0 * PRODUCTS * (double)rounds;
}

#define CVK_AMX_INSTANCES configure_tiles, release_tiles, copy_rows, load_terms, multiply, spin

#endif
