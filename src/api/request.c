#include "api/request.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/problem_text.h"
#include "core/sized.h"
#include "core/tune.h"
#include "solvers/solvers.h"

enum {
    MODE_FLAGS = CVK_MEASURE | CVK_IGNORE_STORED,
    KNOWN_FLAGS =
        MODE_FLAGS | CVK_PACKED_FILTER | CVK_NO_WORKSPACE | CVK_UNALIGNED | CVK_ALLOW_ATOMICS | CVK_NO_TRANSFORMS
};

static cvk_status check_flags(uint32_t flags, int32_t operation) {
    if (flags & ~KNOWN_FLAGS)
        return CVK_FAIL(CVK_INVALID, "options.flags has unknown bits (%#x)", flags & ~KNOWN_FLAGS);
    if (flags & CVK_PACKED_FILTER && operation != CVK_FORWARD && operation != CVK_BACKWARD_DATA)
        return CVK_FAIL(CVK_INVALID, "options.flags has CVK_PACKED_FILTER, and %s reads no filter",
                        operation == CVK_BACKWARD_FILTER ? "backward-filter" : "this operation");
    return CVK_OK;
}

static void apply_environment(const cvk_environment *environment, cvk_request *request) {
    cvk_plan_options *options = &request->options;
    if (!(options->flags & MODE_FLAGS)) options->flags |= environment->find_flags;
    if (options->algorithm || options->kernel || options->recipe || !*environment->algorithm.text) return;
    request->follows_environment = true;
    if (*environment->families.text) options->algorithm = environment->families.text;
    if (*environment->recipe.text) options->recipe = environment->recipe.text;
}

static cvk_status choose_families(cvk_request *request) {
    cvk_plan_options *options = &request->options;
    cvk_family_choice *families = &request->families;
    if (!options->algorithm) return CVK_OK;
    if (cvk_read_families(options->algorithm, families) != CVK_OK)
        return CVK_FAIL(CVK_INVALID, "options.algorithm: %s", cvk_last_error());
    if (families->measures) options->flags |= CVK_MEASURE;
    if (!families->named || families->falls_back || families->named & cvk_families_of(request->problem.given.operation))
        return CVK_OK;
    return request->follows_environment
               ? CVK_FAIL(CVK_UNSUPPORTED, "CONVKIT_ALGO '%s' names no family of this operation", options->algorithm)
               : CVK_FAIL(CVK_INVALID, "options.algorithm '%s' names no family of this operation", options->algorithm);
}

cvk_status cvk_read_request(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                            cvk_request *request) {
    *request = (cvk_request){.context = context};
    CVK_TRY(cvk_require(context, "context"));
    CVK_TRY(cvk_check_problem(problem, &request->problem));
    if (options) CVK_TRY(cvk_read_sized("options", options, &request->options, sizeof request->options));
    CVK_TRY(check_flags(request->options.flags, request->problem.given.operation));
    apply_environment(&context->environment, request);
    CVK_TRY(choose_families(request));
    return cvk_check_support(&request->problem.given);
}

bool cvk_measures(const cvk_request *request) {
    return request->options.flags & CVK_MEASURE && !request->options.recipe;
}

cvk_text cvk_request_key(const cvk_request *request) {
    const cvk_plan_options *options = &request->options;
    cvk_text key = {""};
    cvk_append_case(&key, &request->problem.given);
    cvk_append_remainder(&key, &request->problem.given);
    cvk_append(&key, "\t%s", options->flags & CVK_PACKED_FILTER ? "packed" : "plain");
    if (options->flags & CVK_UNALIGNED) cvk_append(&key, " unaligned");
    if (options->flags & CVK_ALLOW_ATOMICS) cvk_append(&key, " atomics");
    if (options->flags & CVK_NO_TRANSFORMS) cvk_append(&key, " no_transforms");
    if (options->flags & CVK_NO_WORKSPACE || options->workspace_limit)
        cvk_append(&key, " workspace=%" PRIu64, options->flags & CVK_NO_WORKSPACE ? 0 : options->workspace_limit);
    cvk_append_families(&key, &request->families);
    if (options->kernel) cvk_append(&key, " kernel=");
    for (const char *at = options->kernel; at && *at; at++)
        cvk_append(&key, "%c", isgraph((unsigned char)*at) ? *at : '?');
    return key;
}

static uint64_t tensor_bytes(const cvk_request *request) {
    uint64_t bytes = 0;
    for (cvk_buffer buffer = CVK_BUFFER_A; buffer <= CVK_BUFFER_OUT; buffer++)
        bytes += cvk_buffer_bytes(&request->problem, buffer);
    return bytes;
}

/* Tensors that outgrow the memory by themselves may be mapped or managed, so they still get a plan. */
static uint64_t spare_memory(const cvk_request *request) {
    const uint64_t memory = request->context->backend->info.memory_bytes, tensors = tensor_bytes(request);
    return tensors < memory ? memory - tensors : memory;
}

static void start_search(const cvk_request *request, bool keeps_all, cvk_search *search) {
    *search = (cvk_search){.backend = request->context->backend,
                           .options = request->options,
                           .families = request->families,
                           .problem = &request->problem.given,
                           .spare_memory = spare_memory(request),
                           .keeps_all = keeps_all};
}

static void solve(const cvk_request *request, cvk_search *search) {
    const int32_t alignment = search->options.flags & CVK_UNALIGNED ? 1 : search->backend->alignment;
    const cvk_task task = cvk_problem_task(&request->problem, alignment);
    cvk_buffer_alignments(&request->problem, alignment, search->alignments);
    cvk_solve((cvk_draft){.search = search, .rounds.count = 1}, &task);
}

/* What a GPU plan that is neither measured nor named may take unasked: as much as the problem's own tensors. Else 0. */
static uint64_t modest_workspace(const cvk_request *request) {
    const cvk_plan_options *options = &request->options;
    if (!request->context->backend->info.is_gpu || options->workspace_limit ||
        options->flags & (CVK_MEASURE | CVK_NO_WORKSPACE) || request->families.named || options->kernel ||
        options->recipe)
        return 0;
    return tensor_bytes(request);
}

static cvk_status estimate(const cvk_request *request, bool keeps_all, cvk_search *search) {
    start_search(request, keeps_all, search);
    const uint64_t modest = modest_workspace(request);
    if (modest) {
        search->options.workspace_limit = cvk_min((int64_t)modest, cvk_workspace_limit(search));
        solve(request, search);
        search->options.workspace_limit = 0;
    }
    /* Only blocks of channels that have to be copied can need more. */
    if (!search->plan_count) solve(request, search);
    return cvk_search_result(search);
}

/* The winner under another's key serves if it meets this request's options. True if that settles the search. */
static bool recall(const cvk_request *request, const cvk_request *keyed, cvk_search *search) {
    cvk_winner winner;
    if (!cvk_store_find(&request->context->store, cvk_request_key(keyed).text, &winner)) return false;
    start_search(request, false, search);
    search->options.flags &= ~CVK_MEASURE;
    search->options.recipe = winner.recipe;
    search->recipe_is_stored = true;
    solve(request, search);
    search->options.recipe = NULL;
    if (!search->plan_count) return search->out_of_memory;
    search->plans[0]->origin = CVK_STORED;
    search->plans[0]->measured_seconds = winner.seconds;
    search->plans[0]->store_error = winner.store_error;
    return true;
}

static cvk_status find_candidates(const cvk_request *request, cvk_search *search) {
    const cvk_plan_options *options = &request->options;
    if (!(options->flags & CVK_IGNORE_STORED) && !options->recipe) {
        /* The fastest plan of all beats any estimate, under whichever limits it happens to meet. */
        const cvk_request unlimited = {.problem = request->problem,
                                       .options.flags = options->flags & CVK_PACKED_FILTER};
        if (recall(request, request, search) || (!cvk_measures(request) && recall(request, &unlimited, search)))
            return cvk_search_result(search);
    }
    CVK_TRY(estimate(request, false, search));
    const int64_t wanted = cvk_make_shortlist(search->plan_count, search->plans);
    while (search->plan_count > wanted) cvk_plan_destroy(search->plans[--search->plan_count]);
    return CVK_OK;
}

static cvk_status find(cvk_request *request, bool every_plan, cvk_search *search) {
    const cvk_status status = every_plan ? estimate(request, true, search) : find_candidates(request, search);
    const bool is_named = request->families.named || (request->follows_environment && request->options.recipe);
    if (status != CVK_UNSUPPORTED) return status;
    if (is_named && request->families.falls_back) {
        request->families.named = 0;
        if (request->follows_environment) request->options.recipe = NULL;
        return find(request, every_plan, search);
    }
    if (!request->follows_environment) return status;
    return CVK_FAIL(status, "%s (CONVKIT_ALGO is '%s')", cvk_last_error(),
                    request->context->environment.algorithm.text);
}

cvk_status cvk_find_every_plan(cvk_request *request, cvk_search *search) { return find(request, true, search); }
cvk_status cvk_find_candidates(cvk_request *request, cvk_search *search) { return find(request, false, search); }
