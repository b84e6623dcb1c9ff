/* How `transform` and `fourier` go through their lines: one line axis fills the lanes, a bundle at a time. */
#ifndef CVK_CPU_LINES_H
#define CVK_CPU_LINES_H

#include "cpu/machine.h"
#include "cpu/walk.h"
#include "cpu/window.h"

/* The walk's marks: the first lane of a bundle, the sum that `limit` bounds, and the index on each of the own loops. */
enum { CVK_LANE = CVK_MARK, CVK_WEIGHT, CVK_OWN, CVK_OWN_LOOPS = 2 };

/* One of the primitive's own loops, such as its tiles. Its strides order the walk, which does not add them up. */
typedef struct {
    int64_t extent, from, to;
} cvk_own_loop;

/* What is done to one line at one index of the own loops. */
typedef struct {
    double reads, writes;
    double cycles; /* of arithmetic, for a vector of lines */
} cvk_line_work;

typedef struct {
    cvk_walk walk;
    cvk_move_axis lanes;
    int64_t bundle;             /* lanes of a whole one */
    int64_t next_from, next_to; /* from one item to the next, as a rule */
    int32_t threads;
    double seconds;
} cvk_lines;

cvk_lines cvk_plan_lines(const cvk_cpu *cpu, const cvk_move *move, const cvk_own_loop own[CVK_OWN_LOOPS],
                         cvk_line_work work);

cvk_bundle cvk_bundle_at(const cvk_lines *lines, const cvk_move *move, const cvk_operands *operands,
                         const cvk_cursor *cursor);

/* Moves `side` to a tile of `size` elements along one axis. */
static inline cvk_tile_edge cvk_find_tile(const cvk_tiling *tiling, int64_t tile, int64_t size, cvk_bundle_side *side) {
    const cvk_range inside = cvk_inside(tile * tiling->step - tiling->pad, 1, size, tiling->extent);
    if (inside.end) side->offset += tile * tiling->tile_stride - tiling->pad * tiling->stride;
    return (cvk_tile_edge){tiling->stride, inside};
}

#endif
