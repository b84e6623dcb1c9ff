/* Threads. */
#ifndef CVK_CORE_PARALLEL_H
#define CVK_CORE_PARALLEL_H

#include "core/arithmetic.h"

enum { CVK_MAX_THREADS = 1024 };

int32_t cvk_default_threads(void);
int32_t cvk_usable_processors(void);

/* Piece `index` of [0, total) cut into `pieces` whose sizes differ by at most one. */
static inline cvk_range cvk_piece(int64_t total, int64_t pieces, int64_t index) {
    const int64_t size = total / pieces, larger = total % pieces, begin = index * size + cvk_min(index, larger);
    return (cvk_range){begin, begin + size + (index < larger)};
}

/* Gives each thread one stretch of [0, items). It gets the same one on every call, and so finds its data in its cache.
 */
void cvk_parallel_for(int32_t threads, int64_t items, void (*body)(const void *job, cvk_range items), const void *job);

/* Runs `work` on every thread of one parallel region, whose threads then serve each of its cvk_parallel_for, so that
 * those cost a barrier and not a region. Outside them it must write nothing that is shared. */
void cvk_parallel_region(int32_t threads, void (*work)(const void *job), const void *job);

#endif
