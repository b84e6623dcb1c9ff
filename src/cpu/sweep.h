/* The loop nest that `contract` and most of `stencil` share:
 *
 *     for each work item: a block of pixels and a range of panels      threads; the block's input stays in L2
 *         for each panel: the outputs across a tile's vectors
 *             for each chunk of the sum                                its filter stays in the nearest cache
 *                 for each class of pixels: a strip of tiles
 *
 * A chunk carries on from the sums of the last one, so the division of the work changes no bit of the result. */
#ifndef CVK_CPU_SWEEP_H
#define CVK_CPU_SWEEP_H

#include "core/arithmetic.h"
#include "cpu/machine.h"

enum { CVK_STAGED_BYTES = 16384 };

typedef struct {
    /* The caller's choices. */
    const cvk_tile *tile;
    bool across_groups;   /* lanes run over the groups, not over k */
    int64_t width;        /* outputs of a panel */
    int64_t filter_block; /* as packed, or 0 to stage each chunk of the filter on the stack */
    int64_t filter_depth; /* as packed, or 0; a chunk's terms are then a multiple of it */
    int64_t chunk_terms;
    double term_cycles, output_cycles; /* for one pixel of one panel */

    /* Filled by cvk_plan_sweep. */
    int32_t threads;
    int64_t blocks, panel_ranges;
    bool fetches_input;
    double seconds;
} cvk_sweep;

void cvk_plan_sweep(const cvk_cpu *cpu, const cvk_conv *conv, cvk_sweep *sweep);

/* The caller's choices for a matrix tile. A chunk of the filter streams from L2. Keeping it in L1 costs shorter runs,
 * and pays only where L2 is slow. */
cvk_sweep cvk_matrix_sweep(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_tile *tile, bool in_l1);

/* What a sweep fetches for the work that follows it. */
typedef struct {
    cvk_fetch_list *fetches;
    int64_t panels; /* from its first panel to the next one's */
} cvk_lookahead;

/* All of a sweep with no epilogue, on the calling thread and on an input that is in its cache. */
void cvk_sweep_alone(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_sweep *sweep, const cvk_operands *operands,
                     cvk_lookahead lookahead);

static inline int64_t cvk_sweep_panels(const cvk_conv *conv, const cvk_sweep *sweep) {
    return sweep->across_groups ? conv->k * cvk_ceil_div(conv->groups, sweep->width)
                                : conv->groups * cvk_ceil_div(conv->k, sweep->width);
}

/* What streaming a thread's part of a filter past `tiles` matrix tiles counts as. A small one stays in L2. Of a large
 * one, too few tiles cannot prefetch all, and the rest takes about twice as long. */
static inline double cvk_streamed_bytes(const cvk_cpu *cpu, double bytes, double tiles) {
    if (bytes <= 0.4 * (double)cpu->l2_bytes) return bytes / 4;
    return tiles < CVK_UNROLLED_TERMS ? bytes * (2 - tiles / CVK_UNROLLED_TERMS) : bytes;
}

#endif
