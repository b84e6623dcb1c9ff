#include "core/parallel.h"

#include <omp.h>

int32_t cvk_default_threads(void) { return (int32_t)cvk_min(omp_get_max_threads(), CVK_MAX_THREADS); }

int32_t cvk_usable_processors(void) { return omp_get_num_procs(); }

void cvk_parallel_for(int32_t threads, int64_t items, void (*body)(const void *job, cvk_range items), const void *job) {
    if (threads == 1 || items == 1) {
        body(job, (cvk_range){0, items});
        return;
    }
    /* The whole team even for fewer items, since OpenMP ends and restarts threads when the count changes. */
#pragma omp parallel num_threads(threads)
    {
        const cvk_range mine = cvk_piece(items, omp_get_num_threads(), omp_get_thread_num());
        if (mine.begin < mine.end) body(job, mine);
    }
}
