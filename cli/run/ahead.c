#include "run/ahead.h"

#include "run/buffers.h"
#include "run/sequence.h"

#include <stdlib.h>

/* A chunk ends with the trial that takes it to this many plans. That bounds its memory, and lets progress show. */
enum { CHUNK_PLANS = 2048, CHUNK_TUNED_ON_GPU = 96 };

typedef struct {
    cvk_problem problem;
    cvk_plan_options options;
} wish;

typedef struct {
    trial *trials[CHUNK_PLANS]; /* which own the options' strings */
    wish *wishes;
    size_t trial_count, count;
} chunk;

/* Shards that share a cache need much the same kernels. Each starts at another type and layout, so that it finds most
 * of them compiled by the others. */
static trial *staggered_trial(const session *run, size_t index) {
    const options *settings = run->settings;
    const size_t count = trial_count(run);
    const size_t start = settings->shard_count ? count / settings->shard_count * (settings->shard - 1) : 0;
    return trial_at(run, (start + index) % count);
}

static void add_wish(chunk *to, const trial *work, cvk_plan_options request) {
    to->wishes = grow(to->wishes, to->count, sizeof *to->wishes);
    to->wishes[to->count++] = (wish){work->problem, request};
}

static void add_trial(chunk *to, const session *run, trial *work) {
    const options *settings = run->settings;
    if (!work) return;
    to->trials[to->trial_count++] = work;
    if (settings->tunes_ahead && !fits_in_memory(run, work, 0, &(message){""})) return;
    for (const entry *which = work->entries; which < work->entries + work->entry_count && !which->peer; which++) {
        if (!entry_is_live(which)) continue;
        cvk_plan_options request = which->request;
        if (settings->ignores_stored) request.flags |= CVK_IGNORE_STORED;
        add_wish(to, work, request);
        /* A program may pack its filter or not, and the winners differ. */
        request.flags &= ~(uint32_t)CVK_PACKED_FILTER;
        if (which->request.flags & CVK_PACKED_FILTER) add_wish(to, work, request);
    }
}

/* A failure comes back when its case is planned, and is reported there. */
static void prepare(const session *run, const chunk *plans) {
    const cvk_problem **problems = must(calloc(plans->count + 1, sizeof(const cvk_problem *)));
    const cvk_plan_options **requests = must(calloc(plans->count + 1, sizeof(const cvk_plan_options *)));
    for (size_t i = 0; i < plans->count; i++) {
        problems[i] = &plans->wishes[i].problem;
        requests[i] = &plans->wishes[i].options;
    }
    (run->settings->tunes_ahead ? cvk_tune : cvk_precompile)(run->device.context, (int64_t)plans->count, problems,
                                                             requests);
    free(problems);
    free(requests);
}

/* Takes trials from `first` on, and returns the index of the next. */
static size_t work_on_chunk(const session *run, size_t first) {
    const bool tunes = run->settings->tunes_ahead;
    const size_t most = !tunes ? CHUNK_PLANS : run->device.info.is_gpu ? CHUNK_TUNED_ON_GPU : 1;
    chunk plans = {0};
    size_t next = first;
    while (next < trial_count(run) && plans.count < most && plans.trial_count < CHUNK_PLANS)
        add_trial(&plans, run, staggered_trial(run, next++));
    show_progress("%s cases %zu to %zu of %zu", tunes ? "tuning" : "compiling kernels for", first + 1, next,
                  trial_count(run));
    prepare(run, &plans);
    for (size_t i = 0; i < plans.trial_count; i++) trial_destroy(plans.trials[i]);
    free(plans.wishes);
    return next;
}

void work_ahead(const session *run) {
    if (run->settings->tunes_ahead && !*run->device.info.tuning_file)
        complain("tuned plans cannot be stored: there is no cache folder; set CONVKIT_CACHE_DIR");
    if (!run->device.info.is_gpu && !run->settings->tunes_ahead) return;
    for (size_t next = 0; next < trial_count(run);) next = work_on_chunk(run, next);
}
