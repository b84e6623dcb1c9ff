/* Staging: a thread copies a piece of an image to channels-last sums in its own cache, or writes results from there.
 * So the matrix tiles serve any layout and float type, with no pass over a whole tensor. */
#ifndef CVK_CPU_STAGING_H
#define CVK_CPU_STAGING_H

#include "core/parallel.h"
#include "cpu/kernels/staging.h"
#include "cpu/machine.h"

/* Thinner groups, as in a depthwise layer, would leave a matrix tile nearly empty. */
static inline bool cvk_is_worth_staging(const cvk_conv *conv) {
    return !cvk_is_integer(conv->in.place.type) && cvk_max(conv->c, conv->k) > 3;
}

/* `offset` leads from `tensor` to the first element. Rows that follow one another evenly become one. */
cvk_image_part cvk_part_of(const cvk_view *view, const void *tensor, int64_t offset, int64_t rows, int64_t columns,
                           int64_t channels);

/* With the epilogue, unless `finisher` is NULL. `channel` is the epilogue's for the part's first. */
void cvk_write_results(const cvk_cpu_kernels *kernels, const cvk_image_part *part, cvk_staged_part from,
                       const cvk_finisher *finisher, int64_t channel);

/* Of staging one pixel, in rectangles with that many rows and columns. */
double cvk_staging_cycles(const cvk_cpu *cpu, const cvk_view *view, int64_t rows, int64_t columns, int64_t channels,
                          bool reads);

/* Room for that many sums, in an odd number of cache lines so that successive ones fall in different sets. */
static inline int64_t cvk_staggered(const cvk_cpu_kernels *kernels, int64_t sums) {
    const int64_t line = CVK_CACHE_LINE / kernels->sum_bytes;
    return (cvk_ceil_div(sums, line) | 1) * line;
}

/* The part of the scratch that belongs to a seat: one thread's share of the work. */
static inline char *cvk_seat_scratch(const cvk_operands *operands, int64_t seat, int64_t seat_bytes) {
    char *scratch = operands->scratch;
    return scratch + -(uintptr_t)scratch % CVK_CACHE_LINE + seat * seat_bytes;
}

static inline cvk_range cvk_seat_items(int64_t items, int64_t seat_count, cvk_range seats) {
    return (cvk_range){cvk_piece(items, seat_count, seats.begin).begin,
                       cvk_piece(items, seat_count, seats.end - 1).end};
}

/* ---- Fetching. Staging would wait for memory, so the tiles before it bring its cache lines in. ---- */

enum { CVK_FETCHED_LINES = 8192, CVK_FETCH_LIST_BYTES = CVK_FETCHED_LINES * sizeof(void *) };

static inline cvk_fetch_list cvk_empty_fetch_list(void *room) { return (cvk_fetch_list){room, room, 0}; }

/* Lists a part's lines, as far as there is room, and those of its residual if `finisher` has one. */
void cvk_fetch_part(cvk_fetch_list *list, const cvk_image_part *part, const cvk_finisher *finisher);

/* Ends the list, and spreads it over that many tiles. */
void cvk_pace_fetches(cvk_fetch_list *list, int64_t tiles);

#endif
