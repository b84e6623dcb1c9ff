/* A caller's problem and options, checked and joined with the environment, and the plans that meet them. */
#ifndef CVK_API_REQUEST_H
#define CVK_API_REQUEST_H

#include "api/context.h"
#include "core/problem.h"
#include "core/search.h"

typedef struct {
    cvk_context *context;
    cvk_checked_problem problem;
    cvk_plan_options options;
    cvk_family_choice families;
    bool follows_environment; /* CONVKIT_ALGO chose for it */
} cvk_request;

cvk_status cvk_read_request(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                            cvk_request *request);

/* Whether its plan is to be found by measuring, unless one is stored. */
bool cvk_measures(const cvk_request *request);

/* The key under which its winner is stored. */
cvk_text cvk_request_key(const cvk_request *request);

/* These two leave at least one plan in the search, or fail. Release it either way. */
cvk_status cvk_find_every_plan(cvk_request *request, cvk_search *search);

/* The stored plan alone, or the best by estimate, or all that are worth measuring. */
cvk_status cvk_find_candidates(cvk_request *request, cvk_search *search);

#endif
