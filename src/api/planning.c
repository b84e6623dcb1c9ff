/* From a caller's problem and options to plans. */
#include <stdlib.h>
#include <string.h>

#include "api/context.h"

#include "core/sized.h"
#include "core/tune.h"

#include "solvers/solvers.h"

enum {
    KNOWN_FLAGS =
        CVK_MEASURE | CVK_PACKED_FILTER | CVK_NO_WORKSPACE | CVK_UNALIGNED | CVK_ALLOW_ATOMICS | CVK_NO_TRANSFORMS
};

static cvk_status read_options(const cvk_plan_options *given, int32_t operation, cvk_plan_options *options) {
    if (given) CVK_TRY(cvk_read_sized("options", given, options, sizeof *options));
    if (options->flags & ~KNOWN_FLAGS)
        return CVK_FAIL(CVK_INVALID, "options.flags has unknown bits (%#x)", options->flags & ~KNOWN_FLAGS);
    if (options->flags & CVK_PACKED_FILTER && operation != CVK_FORWARD && operation != CVK_BACKWARD_DATA)
        return CVK_FAIL(CVK_INVALID, "options.flags has CVK_PACKED_FILTER, and %s reads no filter",
                        operation == CVK_BACKWARD_FILTER ? "backward-filter" : "this operation");
    if (!options->algorithm) return CVK_OK;
    for (int32_t i = 0; cvk_algorithm_name(operation, i); i++)
        if (!strcmp(options->algorithm, cvk_algorithm_name(operation, i))) return CVK_OK;
    return CVK_FAIL(CVK_INVALID, "options.algorithm '%s' is no family that cvk_algorithm_name lists for this operation",
                    options->algorithm);
}

/* What a GPU plan that is neither measured nor named may take unasked: as much as the problem's own tensors. Else 0. */
static uint64_t modest_workspace(const cvk_search *search, const cvk_checked_problem *problem) {
    const cvk_plan_options *options = &search->options;
    if (!search->backend->info.is_gpu || options->workspace_limit ||
        options->flags & (CVK_MEASURE | CVK_NO_WORKSPACE) || options->algorithm || options->kernel || options->recipe)
        return 0;
    uint64_t bytes = 0;
    for (cvk_buffer buffer = CVK_BUFFER_A; buffer <= CVK_BUFFER_OUT; buffer++)
        bytes += cvk_buffer_bytes(problem, buffer);
    return bytes;
}

typedef struct {
    cvk_checked_problem problem;
    cvk_search search;
} planning;

/* Leaves every plan in the search, or else just those that cvk_plan_create has to try. Release the search either way.
 */
static cvk_status find_plans(const cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                             bool every_plan, planning *found) {
    cvk_search *search = &found->search;
    *search = (cvk_search){.keeps_all = every_plan};
    CVK_TRY(cvk_require(context, "context"));
    CVK_TRY(cvk_check_problem(problem, &found->problem));
    const cvk_problem *given = &found->problem.given;
    CVK_TRY(read_options(options, given->operation, &search->options));
    CVK_TRY(cvk_check_support(given));
    search->backend = context->backend;
    search->problem = given;

    const int32_t alignment = search->options.flags & CVK_UNALIGNED ? 1 : context->backend->alignment;
    const cvk_task task = cvk_problem_task(&found->problem, alignment);
    cvk_buffer_alignments(&found->problem, alignment, search->alignments);
    const cvk_draft empty = {.search = search, .rounds.count = 1};
    const uint64_t modest = modest_workspace(search, &found->problem);
    if (modest) {
        search->options.workspace_limit = modest;
        cvk_solve(empty, &task);
        search->options.workspace_limit = 0;
    }
    /* Only blocks of channels that have to be copied can need more. */
    if (!search->plan_count) cvk_solve(empty, &task);
    CVK_TRY(cvk_search_result(search));

    const int64_t wanted = every_plan ? search->plan_count : cvk_make_shortlist(search->plan_count, search->plans);
    while (search->plan_count > wanted) cvk_plan_destroy(search->plans[--search->plan_count]);
    return CVK_OK;
}

cvk_status cvk_plan_create(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                           cvk_plan **plan) {
    CVK_TRY(cvk_require(plan, "plan"));
    *plan = NULL;
    planning found;
    cvk_search *search = &found.search;
    cvk_status status = find_plans(context, problem, options, false, &found);
    if (status == CVK_OK)
        status = search->options.flags & CVK_MEASURE && !search->options.recipe
                     ? cvk_keep_fastest(&found.problem, search->plan_count, search->plans)
                     : cvk_prepare_plans(1, search->plans);
    if (status == CVK_OK) {
        *plan = search->plans[0];
        search->plans[0] = NULL;
    }
    cvk_search_release(search);
    return status;
}

cvk_status cvk_list_plans(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                          void (*visit)(void *user, const cvk_plan_info *info), void *user) {
    if (!visit) return CVK_FAIL(CVK_INVALID, "visit is NULL");
    planning found;
    cvk_status status = find_plans(context, problem, options, true, &found);
    for (int64_t i = 0; status == CVK_OK && i < found.search.plan_count; i++) {
        cvk_plan_info info = {.size = sizeof info};
        status = cvk_plan_describe(found.search.plans[i], &info);
        if (status == CVK_OK) visit(user, &info);
    }
    cvk_search_release(&found.search);
    return status;
}

/* Bounds the memory that a long list takes, and still gives every thread work. */
enum { PLANS_AT_ONCE = 8192 };

cvk_status cvk_precompile(cvk_context *context, int64_t count, const cvk_problem *const *problems,
                          const cvk_plan_options *const *options) {
    CVK_TRY(cvk_require(context, "context"));
    if (count < 0) return CVK_FAIL(CVK_INVALID, "count cannot be negative");
    if (count) CVK_TRY(cvk_require(problems, "problems"));
    if (!context->backend->ops->compile) return CVK_OK;
    cvk_plan **plans = calloc(PLANS_AT_ONCE + CVK_MOST_MEASURED, sizeof(cvk_plan *));
    if (!plans) return CVK_OUT_OF_MEMORY();

    cvk_status status = CVK_OK;
    for (int64_t next = 0; status == CVK_OK && next < count;) {
        int64_t held = 0;
        for (; next < count && held < PLANS_AT_ONCE; next++) {
            planning found;
            if (find_plans(context, problems[next], options ? options[next] : NULL, false, &found) == CVK_OK)
                while (found.search.plan_count) plans[held++] = found.search.plans[--found.search.plan_count];
            cvk_search_release(&found.search);
        }
        status = cvk_compile_plans(held, plans);
        while (held) cvk_plan_destroy(plans[--held]);
    }
    free(plans);
    return status;
}
