/* Threads. */
#ifndef CVK_CPU_PARALLEL_H
#define CVK_CPU_PARALLEL_H

#include "cpu/window.h"

enum { CVK_MAX_THREADS = 1024 };

int32_t cvk_default_threads(void);
int32_t cvk_usable_processors(void);

/* Piece `index` of [0, total) cut into `pieces` whose sizes differ by at most one. */
static inline cvk_range cvk_piece(int64_t total, int64_t pieces, int64_t index) {
    const int64_t size = total / pieces, larger = total % pieces, begin = index * size + cvk_min(index, larger);
    return (cvk_range){begin, begin + size + (index < larger)};
}

/* Takes the innermost coordinate, of `extent` values, off an item's index. */
static inline int64_t cvk_take_digit(int64_t *index, int64_t extent) {
    const int64_t digit = *index % extent;
    *index /= extent;
    return digit;
}

/* Gives each thread one stretch of [0, items). It gets the same one on every call, and so finds its data in its cache.
 */
void cvk_parallel_for(int32_t threads, int64_t items, void (*body)(const void *job, cvk_range items), const void *job);

#endif
