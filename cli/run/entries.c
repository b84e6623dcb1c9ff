/* Turns the options into the entries of a trial. */
#include "run/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *status_name(entry_status status) {
    static const char *const names[STATUS_COUNT] = {"ok", "unsupported", "wrong", "failed"};
    return names[status];
}

bool is_fault(entry_status status) { return status == STATUS_WRONG || status == STATUS_FAILED; }

bool entry_is_live(const entry *which) { return which->result.status == STATUS_OK && !which->twin; }

bool trial_is_live(const trial *work) {
    for (size_t i = 0; i < work->entry_count; i++)
        if (entry_is_live(&work->entries[i])) return true;
    return false;
}

void entry_fail(entry *which, entry_status status, const char *note) {
    which->result.status = status;
    refuse(&which->result.note, "%s", note);
}

void entry_refuse(entry *which, cvk_status status, const char *note) {
    entry_fail(which, status == CVK_UNSUPPORTED ? STATUS_UNSUPPORTED : STATUS_FAILED, note);
}

void trial_fail(trial *work, const char *note) {
    for (size_t i = 0; i < work->entry_count; i++)
        if (entry_is_live(&work->entries[i])) entry_fail(&work->entries[i], STATUS_FAILED, note);
}

double seconds_of(const entry *which) { return which ? which->result.seconds : 0; }

const char *library_of(const entry *which) { return which->peer ? which->peer->name : "convkit"; }

bool is_separate(const entry *which) {
    static const char mark[] = "separate";
    return which->peer && which->recipe && strncmp(which->recipe, mark, sizeof mark - 1) == 0;
}

/* A family meets its namesake, or the first pick of a peer that has none at all. No peer has one for a filter per
 * sample. */
static const char *rival_algorithm(const trial *work, const session_peer *peer, const char *algorithm) {
    const bool has_namesakes = peer->has_namesakes && !(work->problem.features & CVK_FILTER_PER_SAMPLE);
    return is_tuned(algorithm) || (is_family(algorithm) && has_namesakes) ? algorithm : "default";
}

const entry *trial_rival(const trial *work, const session_peer *peer, const char *algorithm) {
    for (const entry *which = work->entries; which < work->entries + work->entry_count; which++)
        if (which->peer == peer && strcmp(which->algorithm, rival_algorithm(work, peer, algorithm)) == 0) return which;
    return NULL;
}

static const entry *faster(const entry *best, const entry *other) {
    return other->result.seconds > 0 && (!best || other->result.seconds < best->result.seconds) ? other : best;
}

const entry *fastest_entry(const trial *done, const contender *which) {
    const entry *first = &done->entries[which->first], *best = NULL;
    for (size_t i = 0; i < which->count; i++) best = faster(best, first + i);
    return best ? best : first;
}

const entry *fastest_of_side(const trial *done, const session_peer *peer) {
    const entry *best = NULL;
    for (size_t i = 0; i < done->entry_count; i++)
        if (done->entries[i].peer == peer) best = faster(best, &done->entries[i]);
    return best;
}

static entry *add_entry(trial *work, const char *algorithm) {
    work->entries = grow(work->entries, work->entry_count, sizeof *work->entries);
    work->entries[work->entry_count] = (entry){.algorithm = algorithm, .result.error = NAN};
    return &work->entries[work->entry_count++];
}

cvk_plan_options plan_request(const session *run, const trial *work, const char *algorithm) {
    const options *settings = run->settings;
    const trial_terms *terms = &work->terms;
    cvk_plan_options request = {.size = sizeof request,
                                .flags = extra_plan_flags(&terms->with, work->problem.operation),
                                .workspace_limit = terms->workspace_limit};
    if (terms->has_workspace_limit && !terms->workspace_limit) request.flags |= CVK_NO_WORKSPACE;
    /* On a CPU both sides pack the filter beforehand, outside the workspace limit. On a GPU neither does. */
    const bool reads_filter = work->problem.operation == CVK_FORWARD || work->problem.operation == CVK_BACKWARD_DATA;
    if (run->is_timed && !run->device.info.is_gpu && reads_filter) request.flags |= CVK_PACKED_FILTER;
    if (is_tuned(algorithm) || settings->tunes_families) request.flags |= CVK_MEASURE;
    if (settings->ignores_stored && !settings->tunes_ahead) request.flags |= CVK_IGNORE_STORED;
    if (is_recipe(algorithm))
        request.recipe = algorithm;
    else if (is_family(algorithm))
        request.algorithm = algorithm;
    else if (settings->excluded.count)
        request.algorithm = settings->exclusions.text;
    return request;
}

typedef struct {
    trial *work;
    const contender *owner;
    cvk_plan_options request;
} listing;

/* The first plan of each kernel is its best by estimate. A tuned entry measures among the kernel's plans instead. */
static void add_listed_kernel(void *user, const cvk_plan_info *info) {
    const listing *list = user;
    for (size_t i = list->owner->first; i < list->work->entry_count; i++)
        if (strcmp(list->work->entries[i].listed_kernel, info->kernel) == 0) return;
    entry *added = add_entry(list->work, list->owner->algorithm);
    added->request = list->request;
    added->request.kernel = added->listed_kernel = must(strdup(info->kernel));
    if (!is_tuned(added->algorithm)) added->request.recipe = added->listed_recipe = must(strdup(info->recipe));
}

/* --algo takes the families of every pass, so it may name one that this pass lacks. */
static void refuse_foreign_family(const trial *work, entry *which) {
    const word_list families = families_of(work->problem.operation);
    if (!is_family(which->algorithm) || has_word(&families, which->algorithm)) return;
    which->result.status = STATUS_UNSUPPORTED;
    refuse(&which->result.note, "%s has no family %s", choice_text(ASPECT_OP, work->item.aspects[ASPECT_OP]).text,
           which->algorithm);
}

static void add_contender(const session *run, trial *work, const char *algorithm, const char *kernel) {
    work->contenders = grow(work->contenders, work->contender_count, sizeof *work->contenders);
    contender *added = &work->contenders[work->contender_count++];
    *added = (contender){
        .algorithm = is_recipe(algorithm) ? REPLAYED : algorithm, .kernel = kernel, .first = work->entry_count};
    listing list = {work, added, plan_request(run, work, algorithm)};
    const bool forces_each = kernel && strcmp(kernel, "all") == 0;
    list.request.kernel = forces_each ? "*" : kernel;
    if (forces_each) cvk_list_plans(run->device.context, &work->problem, &list.request, add_listed_kernel, &list);
    /* If the listing came to nothing, planning this entry will say why. */
    if (work->entry_count == added->first) add_entry(work, added->algorithm)->request = list.request;
    refuse_foreign_family(work, &work->entries[added->first]);
    added->count = work->entry_count - added->first;
}

/* A table of the peer alone keeps a place for a namesake that it lacks. */
static void add_rival(const session *run, trial *work, const session_peer *peer, const char *algorithm) {
    const char *name = rival_algorithm(work, peer, algorithm);
    const bool exists = !is_family(name) || peer_has_namesake(peer->library, work->problem.operation, name);
    if ((exists || run->is_peer_only) && !trial_rival(work, peer, algorithm)) add_entry(work, name)->peer = peer;
}

static void refuse_unsuited_fusion(trial *work) {
    message why;
    if (fusion_suits_types(&work->problem, &why)) return;
    for (size_t i = 0; i < work->entry_count; i++) entry_fail(&work->entries[i], STATUS_UNSUPPORTED, why.text);
}

static conv_case with_defaults(conv_case item, bool is_gpu) {
    const int32_t defaults[ASPECT_COUNT] = {CVK_FORWARD, is_gpu ? CVK_F16 : CVK_F32, CVK_NHWC};
    for (aspect which = 0; which < ASPECT_COUNT; which++)
        if (!item.aspects[which].given) item.aspects[which] = uniform_choice(defaults[which]);
    settle_matrix_layout(&item);
    return item;
}

/* A logged plan is repeated where it fits, unless the options ask for something else. */
static word_list algorithms_of(const session *run, const trial *work) {
    const options *settings = run->settings;
    const char *recipe = work->item.recipe;
    if (*work->terms.recipe) return (word_list){1, {work->terms.recipe}};
    if (*recipe && !settings->names_algorithms && !settings->kernels.count) {
        const cvk_plan_options request = plan_request(run, work, recipe);
        if (probe_plan(run->device.context, &work->problem, &request, &(uint64_t){0}) == CVK_OK)
            return (word_list){1, {recipe}};
    }
    return run->list_algorithms(settings, work->problem.operation);
}

trial_terms terms_of(const options *settings) {
    return (trial_terms){.seed = settings->seed,
                         .with = settings->with,
                         .guards = settings->guards,
                         .has_workspace_limit = settings->has_workspace_limit,
                         .workspace_limit = settings->workspace_limit};
}

trial trial_outline(const session *run, conv_case item, const trial_terms *terms) {
    trial work = {.item = with_defaults(item, run->device.info.is_gpu), .terms = *terms};
    work.problem = case_problem(&work.item);
    apply_extras(&terms->with, work.item.fused, &work.problem);
    work.peers = is_rearrangement(work.problem.operation) ? &run->copy : &run->peers;
    return work;
}

trial *trial_create(const session *run, conv_case item) {
    const trial_terms terms = terms_of(run->settings);
    return trial_create_on(run, item, &terms);
}

trial *trial_create_on(const session *run, conv_case item, const trial_terms *terms) {
    const word_list *kernels = *terms->recipe ? &(word_list){0} : &run->settings->kernels;
    trial *work = must(malloc(sizeof *work));
    *work = trial_outline(run, item, terms);
    const word_list algorithms = algorithms_of(run, work);
    for (int i = 0; !run->is_peer_only && i < algorithms.count; i++) {
        if (!kernels->count) add_contender(run, work, algorithms.items[i], NULL);
        for (int j = 0; j < kernels->count; j++) add_contender(run, work, algorithms.items[i], kernels->items[j]);
    }
    for (int peer = 0; peer < work->peers->count; peer++)
        for (int i = 0; i < algorithms.count; i++) add_rival(run, work, &work->peers->items[peer], algorithms.items[i]);
    refuse_unsuited_fusion(work);
    return work;
}

void trial_destroy(trial *work) {
    for (size_t i = 0; i < work->entry_count; i++) {
        if (work->entries[i].plan) cvk_plan_destroy(work->entries[i].plan);
        free(work->entries[i].listed_kernel);
        free(work->entries[i].listed_recipe);
    }
    for (int i = 0; i < work->peers->count; i++)
        if (work->searches[i]) peer_search_destroy(work->searches[i]);
    free(work->entries);
    free(work->contenders);
    free(work);
}
