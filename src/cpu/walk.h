/* A nest of loops whose order is chosen at run time. Each loop adds to a few running sums. */
#ifndef CVK_CPU_WALK_H
#define CVK_CPU_WALK_H

#include <stdbool.h>

#include "core/arithmetic.h"

/* The first two sums are offsets. A walk's user names the others, from CVK_MARK on. */
enum { CVK_FROM, CVK_TO, CVK_MARK, CVK_WALK_SUMS = CVK_MARK + 4, CVK_MAX_LOOPS = 9 };

typedef struct {
    int64_t extent;
    int64_t step[CVK_WALK_SUMS];
    int64_t order; /* a greater one lies further out */
} cvk_loop;

typedef struct {
    int32_t depth;
    cvk_loop loops[CVK_MAX_LOOPS];
} cvk_walk;

typedef struct {
    int64_t index[CVK_MAX_LOOPS];
    int64_t at[CVK_WALK_SUMS];
} cvk_cursor;

static inline void cvk_add_loop(cvk_walk *walk, cvk_loop loop) {
    if (loop.extent == 1) return;
    int32_t i = walk->depth++;
    for (; i > 0 && walk->loops[i - 1].order < loop.order; i--) walk->loops[i] = walk->loops[i - 1];
    walk->loops[i] = loop;
}

static inline int64_t cvk_walk_length(const cvk_walk *walk) {
    int64_t length = 1;
    for (int i = 0; i < walk->depth; i++) length *= walk->loops[i].extent;
    return length;
}

static inline void cvk_move_cursor(cvk_cursor *cursor, const cvk_walk *walk, int loop, int64_t distance) {
    cursor->index[loop] += distance;
    for (int sum = 0; sum < CVK_WALK_SUMS; sum++) cursor->at[sum] += distance * walk->loops[loop].step[sum];
}

static inline cvk_cursor cvk_cursor_at(const cvk_walk *walk, int64_t item) {
    cvk_cursor cursor = {0};
    for (int i = walk->depth - 1; i >= 0; i--)
        cvk_move_cursor(&cursor, walk, i, cvk_take_digit(&item, walk->loops[i].extent));
    return cursor;
}

static inline void cvk_step_cursor(cvk_cursor *cursor, const cvk_walk *walk) {
    for (int i = walk->depth - 1; i >= 0; i--) {
        if (cursor->index[i] + 1 < walk->loops[i].extent) {
            cvk_move_cursor(cursor, walk, i, 1);
            return;
        }
        cvk_move_cursor(cursor, walk, i, -cursor->index[i]);
    }
}

#endif
