#include "run/precompile.h"

#include "run/trial.h"

#include <stdlib.h>

/* A chunk ends with the trial that takes it to this many plans. That bounds its memory, and lets progress show. */
enum { CHUNK_PLANS = 2048 };

/* Shards that share a cache need much the same kernels. Each starts at another type and layout, so that it finds most
 * of them compiled by the others. */
static conv_case staggered_variant(const session *run, size_t index) {
    const options *settings = run->settings;
    const size_t count = run->cases.variant_count;
    const size_t start = settings->shard_count ? count / settings->shard_count * (settings->shard - 1) : 0;
    return case_variant(&run->cases, (start + index) % count);
}

/* Takes trials from `first` on, and returns the index of the next. */
static size_t precompile_chunk(const session *run, size_t first) {
    trial *trials[CHUNK_PLANS];
    const cvk_problem **problems = NULL;
    const cvk_plan_options **requests = NULL;
    size_t trial_count = 0, count = 0;
    while (first + trial_count < run->cases.variant_count && count < CHUNK_PLANS && trial_count < CHUNK_PLANS) {
        trial *work = trials[trial_count] = trial_create(run, staggered_variant(run, first + trial_count));
        trial_count++;
        for (size_t i = 0; i < work->entry_count && !work->entries[i].peer; i++) {
            if (!entry_is_live(&work->entries[i])) continue;
            problems = grow(problems, count, sizeof(const cvk_problem *));
            requests = grow(requests, count, sizeof(const cvk_plan_options *));
            problems[count] = &work->problem;
            requests[count++] = &work->entries[i].request;
        }
    }
    show_progress("compiling kernels for cases %zu to %zu of %zu", first + 1, first + trial_count,
                  run->cases.variant_count);
    /* A failure comes back when its case is planned, and is reported there. */
    if (count) cvk_precompile(run->device.context, (int64_t)count, problems, requests);
    for (size_t i = 0; i < trial_count; i++) trial_destroy(trials[i]);
    free(problems);
    free(requests);
    return first + trial_count;
}

void precompile_session(const session *run) {
    for (size_t next = 0; run->device.info.is_gpu && next < run->cases.variant_count;)
        next = precompile_chunk(run, next);
}
