#include "run/sequence.h"

#include "run/draws.h"

#include <inttypes.h>
#include <omp.h>
#include <stdlib.h>

/* Drawn together, on all threads. A GPU's run reads them twice, first to compile. */
enum { BATCH = 1024 * GPU_NEIGHBOURS };

struct draw_batch {
    size_t first, count;
    draw items[BATCH];
};

static uint64_t shard_count(const options *settings) { return settings->shard_count ? settings->shard_count : 1; }
static uint64_t first_number(const options *settings) { return settings->shard_count ? settings->shard - 1 : 0; }

size_t trial_count(const session *run) {
    const options *settings = run->settings;
    if (!settings->draws) return run->cases.variant_count;
    return (settings->draws + shard_count(settings) - 1 - first_number(settings)) / shard_count(settings);
}

static const char *clashing_option(const options *settings) {
    if (settings->source_count) return "cases";
    if (settings->matches.count) return "--match";
    if (settings->peers.count) return "--peer";
    if (settings->log_dir) return "--log-dir";
    return has_word(&settings->algorithms, "tuned") ? "--algo tuned" : NULL;
}

bool sequence_open(session *run) {
    const options *settings = run->settings;
    if (!settings->draws) {
        run->cases = load_cases(settings, NULL);
        return run->cases.count;
    }
    if (clashing_option(settings)) {
        complain("--random draws its own cases and plans, and takes no %s", clashing_option(settings));
        run->cases.has_bad_input = true;
        return false;
    }
    if (!trial_count(run)) {
        complain("--shard leaves none of the %" PRIu64 " draws", settings->draws);
        return false;
    }
    /* Shards run side by side, so the checker keeps to their threads too. */
    if (settings->threads) omp_set_num_threads((int)settings->threads);
    run->draws = must(calloc(1, sizeof *run->draws));
    return true;
}

static void draw_batch_of(const session *run, size_t index) {
    struct draw_batch *batch = run->draws;
    batch->first = index / BATCH * BATCH;
    batch->count = trial_count(run) - batch->first < BATCH ? trial_count(run) - batch->first : BATCH;
    const uint64_t first = first_number(run->settings), step = shard_count(run->settings);
    first_draw memory = {0};
    bool is_hopeless = false; /* the run ends at the first draw that is not found */
#pragma omp parallel for schedule(dynamic, GPU_NEIGHBOURS) firstprivate(is_hopeless, memory)
    for (size_t i = 0; i < batch->count; i++) {
        batch->items[i] = is_hopeless ? (draw){0} : draw_at(run, first + (batch->first + i) * step, &memory);
        is_hopeless = !batch->items[i].is_found;
    }
}

trial *trial_at(const session *run, size_t index) {
    const struct draw_batch *batch = run->draws;
    if (!batch) return trial_create(run, case_variant(&run->cases, index));
    if (index - batch->first >= batch->count) draw_batch_of(run, index);
    const draw *made = &batch->items[index - batch->first];
    return made->is_found ? trial_create_on(run, made->item, &made->terms) : NULL;
}
