#include "core/parallel.h"

#include <omp.h>
#include <stdbool.h>

int32_t cvk_default_threads(void) { return (int32_t)cvk_min(omp_get_max_threads(), CVK_MAX_THREADS); }

int32_t cvk_usable_processors(void) { return omp_get_num_procs(); }

static _Thread_local bool is_in_region, has_worked;

static void do_own_piece(int32_t threads, int64_t items, void (*body)(const void *, cvk_range), const void *job) {
    const int32_t sharing = (int32_t)cvk_min(threads, omp_get_num_threads()), self = omp_get_thread_num();
    const cvk_range mine = cvk_piece(items, sharing, self);
    if (self < sharing && mine.begin < mine.end) body(job, mine);
}

void cvk_parallel_for(int32_t threads, int64_t items, void (*body)(const void *job, cvk_range items), const void *job) {
    if (is_in_region) {
        /* Ahead of the work, since the region's end waits for the last. */
        if (has_worked) {
#pragma omp barrier
        }
        has_worked = true;
        do_own_piece(threads, items, body, job);
    } else if (threads == 1 || items == 1) {
        body(job, (cvk_range){0, items});
    } else {
        /* The whole team even for fewer items, since OpenMP ends and restarts threads when the count changes. */
#pragma omp parallel num_threads(threads)
        do_own_piece(threads, items, body, job);
    }
}

void cvk_parallel_region(int32_t threads, void (*work)(const void *job), const void *job) {
#pragma omp parallel num_threads(threads)
    {
        is_in_region = true;
        has_worked = false;
        work(job);
        is_in_region = false;
    }
}
