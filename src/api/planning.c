/* Making plans, one at a time or for a list of problems. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/log.h"
#include "api/request.h"
#include "core/tune.h"

static bool needs_contest(const cvk_request *request, const cvk_search *search) {
    return cvk_measures(request) && search->plans[0]->origin != CVK_STORED;
}

/* The contest takes the search's plans over. */
static cvk_contest enter(const cvk_request *request, cvk_search *search) {
    cvk_contest contest = {.problem = &request->problem, .count = (int32_t)search->plan_count};
    memcpy(contest.field, search->plans, search->plan_count * sizeof(cvk_plan *));
    search->plan_count = 0;
    return contest;
}

static void store_winner(const cvk_request *request, cvk_plan *plan) {
    cvk_winner winner = {.seconds = plan->measured_seconds};
    memcpy(winner.recipe, plan->recipe, sizeof winner.recipe);
    cvk_store_add(&request->context->store, cvk_request_key(request).text, &winner);
    plan->store_error = winner.store_error;
}

static cvk_status choose(const cvk_request *request, cvk_search *search, cvk_plan **plan) {
    if (needs_contest(request, search)) {
        cvk_contest contest = enter(request, search);
        cvk_hold_contests(1, &contest);
        if ((*plan = contest.winner)) store_winner(request, *plan);
        return contest.status;
    }
    CVK_TRY(cvk_prepare_plans(1, search->plans));
    *plan = search->plans[0];
    search->plans[0] = NULL;
    return CVK_OK;
}

cvk_status cvk_plan_create(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                           cvk_plan **plan) {
    CVK_TRY(cvk_require(plan, "plan"));
    *plan = NULL;
    cvk_request request;
    cvk_search search;
    CVK_TRY(cvk_read_request(context, problem, options, &request));
    cvk_status status = cvk_find_candidates(&request, &search);
    if (status == CVK_OK) status = choose(&request, &search, plan);
    cvk_search_release(&search);
    if (*plan && context->environment.logs) cvk_log_plan(&request.problem.given, *plan);
    return status;
}

cvk_status cvk_list_plans(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                          void (*visit)(void *user, const cvk_plan_info *info), void *user) {
    if (!visit) return CVK_FAIL(CVK_INVALID, "visit is NULL");
    cvk_request request;
    cvk_search search;
    CVK_TRY(cvk_read_request(context, problem, options, &request));
    cvk_status status = cvk_find_every_plan(&request, &search);
    for (int64_t i = 0; status == CVK_OK && i < search.plan_count; i++) {
        cvk_plan_info info = {.size = sizeof info};
        status = cvk_plan_describe(search.plans[i], &info);
        if (status == CVK_OK) visit(user, &info);
    }
    cvk_search_release(&search);
    return status;
}

typedef struct {
    cvk_context *context;
    int64_t count;
    const cvk_problem *const *problems;
    const cvk_plan_options *const *options;
} problem_list;

static cvk_status check_list(const problem_list *list) {
    CVK_TRY(cvk_require(list->context, "context"));
    if (list->count < 0) return CVK_FAIL(CVK_INVALID, "count cannot be negative");
    return list->count ? cvk_require(list->problems, "problems") : CVK_OK;
}

static bool read_listed(const problem_list *list, int64_t index, cvk_request *request) {
    const cvk_plan_options *options = list->options ? list->options[index] : NULL;
    return cvk_read_request(list->context, list->problems[index], options, request) == CVK_OK;
}

/* These bound the memory that a long list takes, and still give every thread work. */
enum { PLANS_AT_ONCE = 8192, CONTESTS_AT_ONCE = 96 };

cvk_status cvk_precompile(cvk_context *context, int64_t count, const cvk_problem *const *problems,
                          const cvk_plan_options *const *options) {
    const problem_list list = {context, count, problems, options};
    CVK_TRY(check_list(&list));
    if (!context->backend->ops->compile) return CVK_OK;
    cvk_plan **plans = calloc(PLANS_AT_ONCE + CVK_MOST_MEASURED, sizeof(cvk_plan *));
    if (!plans) return CVK_OUT_OF_MEMORY();

    cvk_status status = CVK_OK;
    for (int64_t next = 0; status == CVK_OK && next < count;) {
        int64_t held = 0;
        for (; next < count && held < PLANS_AT_ONCE; next++) {
            cvk_request request;
            cvk_search search;
            if (!read_listed(&list, next, &request)) continue;
            if (cvk_find_candidates(&request, &search) == CVK_OK)
                while (search.plan_count) plans[held++] = search.plans[--search.plan_count];
            cvk_search_release(&search);
        }
        status = cvk_compile_plans(held, plans);
        while (held) cvk_plan_destroy(plans[--held]);
    }
    free(plans);
    return status;
}

typedef struct {
    int64_t count;
    cvk_request requests[CONTESTS_AT_ONCE];
    cvk_contest contests[CONTESTS_AT_ONCE];
    cvk_text keys[CONTESTS_AT_ONCE];
} tournament;

static void enter_listed(const problem_list *list, int64_t index, tournament *all) {
    cvk_request *request = &all->requests[all->count];
    cvk_search search;
    if (!read_listed(list, index, request)) return;
    request->options.flags |= CVK_MEASURE;
    bool wanted = cvk_find_candidates(request, &search) == CVK_OK && needs_contest(request, &search);
    all->keys[all->count] = cvk_request_key(request);
    for (int64_t i = 0; wanted && i < all->count; i++)
        wanted = strcmp(all->keys[i].text, all->keys[all->count].text) != 0;
    if (wanted) all->contests[all->count++] = enter(request, &search);
    cvk_search_release(&search);
}

cvk_status cvk_tune(cvk_context *context, int64_t count, const cvk_problem *const *problems,
                    const cvk_plan_options *const *options) {
    const problem_list list = {context, count, problems, options};
    CVK_TRY(check_list(&list));
    tournament *all = malloc(sizeof *all);
    if (!all) return CVK_OUT_OF_MEMORY();
    /* With nothing to compile, nothing is gained by making a winner wait. */
    const int64_t at_once = context->backend->ops->compile ? CONTESTS_AT_ONCE : 1;
    for (int64_t next = 0; next < count;) {
        for (all->count = 0; next < count && all->count < at_once; next++) enter_listed(&list, next, all);
        cvk_hold_contests(all->count, all->contests);
        for (int64_t i = 0; i < all->count; i++) {
            if (all->contests[i].winner) store_winner(&all->requests[i], all->contests[i].winner);
            cvk_plan_destroy(all->contests[i].winner);
        }
    }
    free(all);
    return CVK_OK;
}
