#include "run/stages.h"

#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void warn_unstored(const session *run, int error) {
    static bool has_warned;
    if (!has_warned) complain("%s: tuned plans cannot be stored: %s", run->device.info.tuning_file, strerror(error));
    has_warned = true;
}

static void plan_convkit(const session *run, const trial *work, entry *which) {
    cvk_plan_info info = {.size = sizeof info};
    double start = now();
    cvk_status status = cvk_plan_create(run->device.context, &work->problem, &which->request, &which->plan);
    which->plan_seconds = now() - start;
    if (status == CVK_OK) status = cvk_plan_describe(which->plan, &info);
    if (status != CVK_OK) {
        /* A draw is known to be supported. */
        entry_refuse(which, *work->terms.recipe ? CVK_FAILED : status, cvk_last_error());
        return;
    }
    if (work->terms.has_workspace_limit && info.workspace_bytes > work->terms.workspace_limit)
        entry_fail(which, STATUS_FAILED, "the plan's workspace is over the limit");
    if (info.store_error) warn_unstored(run, info.store_error);
    /* Such a row is no longer a measure of the estimates. */
    if (info.origin == CVK_STORED && !(which->request.flags & CVK_MEASURE)) refuse(&which->result.note, "stored");
    which->origin = info.origin;
    which->kernel = info.kernel;
    which->recipe = info.recipe;
    which->workspace_bytes = info.workspace_bytes;
    which->packed_filter_bytes = info.packed_filter_bytes;
}

static cvk_status choose_peer_plan(peer_search *search, entry *which) {
    if (is_family(which->algorithm)) return peer_choose_namesake(search, which->algorithm, &which->peer_plan);
    return peer_choose(search, is_tuned(which->algorithm) ? PEER_FASTEST : PEER_FIRST_PICK, &which->peer_plan);
}

static const char *caveat_of(const entry *which) {
    switch (which->peer_plan->output) {
    case PEER_RESULT: return NULL;
    case PEER_SHARED_FILTER_RESULT:
        return "runs one shared filter: its output is checked as that and not against the problem";
    case PEER_SELF_CHECKED:
        return "runs a bare product on operands of its own: its output is checked as that and not against the problem";
    default: return which->peer->is_copy ? NULL : "leaves an output that is not checked against the problem";
    }
}

static void plan_peer(const session *run, trial *work, const buffer_sets *buffers, entry *which) {
    const options *settings = run->settings;
    const peer_request request = {.problem = &work->problem,
                                  .workspace_limit = settings->workspace_limit,
                                  .no_workspace = settings->has_workspace_limit && !settings->workspace_limit,
                                  .buffer_sets = buffers->count,
                                  .buffers = buffers->sets};
    peer_search **search = &work->searches[which->peer - work->peers->items];
    double start = now();
    cvk_status status = *search ? CVK_OK : peer_search_create(which->peer->library, &request, search);
    if (status == CVK_OK) status = choose_peer_plan(*search, which);
    which->plan_seconds = now() - start;
    if (status != CVK_OK) {
        entry_refuse(which, status, peer_last_error());
        return;
    }
    which->recipe = which->peer_plan->recipe;
    which->caveat = caveat_of(which);
    if (which->caveat) refuse(&which->result.note, "%s", which->caveat);
    which->workspace_bytes = which->peer_plan->workspace_bytes;
    which->packed_filter_bytes = which->peer_plan->packed_filter_bytes;
}

static const entry *find_twin(const trial *work, const entry *which) {
    for (const entry *earlier = work->entries; earlier < which; earlier++)
        if (earlier->recipe && earlier->peer_plan == which->peer_plan && strcmp(earlier->recipe, which->recipe) == 0)
            return earlier;
    return NULL;
}

static void keep_first_workspace(void *user, const cvk_plan_info *info) {
    uint64_t *bytes = user;
    if (*bytes == UINT64_MAX) *bytes = info->workspace_bytes;
}

cvk_status probe_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request,
                      uint64_t *workspace_bytes) {
    uint64_t first = UINT64_MAX;
    const cvk_status status = cvk_list_plans(context, problem, request, keep_first_workspace, &first);
    if (status == CVK_OK) *workspace_bytes = first;
    return status;
}

static void require_room(const session *run, const trial *work, entry *which) {
    message why;
    if (which->recipe && !fits_in_memory(run, work, which->workspace_bytes, &why))
        entry_fail(which, STATUS_FAILED, why.text);
}

void plan_by_estimate(const session *run, trial *work) {
    bool has_plan = false;
    for (entry *which = work->entries; which < work->entries + work->entry_count; which++) {
        if (entry_is_live(which) && !which->peer && !(which->request.flags & CVK_MEASURE)) {
            plan_convkit(run, work, which);
            require_room(run, work, which);
        }
        has_plan |= which->plan != NULL;
    }
    if (has_plan || !trial_is_live(work)) return;
    const cvk_status status = probe_plan(run->device.context, &work->problem, NULL, &(uint64_t){0});
    for (size_t i = 0; status != CVK_OK && i < work->entry_count; i++)
        if (entry_is_live(&work->entries[i])) entry_refuse(&work->entries[i], status, cvk_last_error());
}

void plan_entries(const session *run, trial *work, const buffer_sets *buffers) {
    for (entry *which = work->entries; which < work->entries + work->entry_count; which++) {
        if (!entry_is_live(which)) continue;
        if (which->peer)
            plan_peer(run, work, buffers, which);
        else if (!which->plan)
            plan_convkit(run, work, which);
        if (!which->recipe) continue;
        which->twin = find_twin(work, which);
        require_room(run, work, which);
    }
}
