/* The search for plans. A solver adds steps to a draft, then hands a simpler problem to further solvers or offers the
 * draft as complete. Drafts are passed by value, so trying another way needs no undoing. */
#ifndef CVK_CORE_SEARCH_H
#define CVK_CORE_SEARCH_H

#include "core/plan.h"

enum { CVK_MAX_STEPS = 6 };

typedef struct {
    cvk_backend *backend;
    cvk_plan_options options;
    int32_t alignments[CVK_BUFFERS];
    int64_t keep; /* how many of the best plans */

    cvk_plan **plans; /* best estimate first, and not prepared yet */
    int64_t plan_count;

    /* Room for the steps of the drafts. The closing ones run after the main step, the last added first. */
    cvk_step opening[CVK_MAX_STEPS], closing[CVK_MAX_STEPS];

    /* How far the drafts that were turned down got. */
    bool any_kernel, any_kernel_matched, out_of_memory;
    int64_t least_workspace;
} cvk_search;

typedef struct {
    cvk_search *search;
    int32_t opening_count, closing_count;
    int64_t workspace_bytes, packed_bytes;
    double seconds;
    const char *adapter, *family; /* for the recipe; `adapter` may be NULL */
} cvk_draft;

typedef enum {
    CVK_BEFORE,
    CVK_AFTER,
    CVK_FOR_FILTER /* before, or ahead of all runs if the caller packs the filter */
} cvk_moment;

/* Memory for a tensor that a step writes at that moment. */
cvk_place cvk_reserve(cvk_draft *draft, cvk_moment moment, int32_t type, int64_t elements);

/* The step's kernel takes no scratch. */
void cvk_add_step(cvk_draft *draft, cvk_moment moment, const cvk_step *step);

/* Adds a `rearrange` step on the back end's best kernel. */
void cvk_add_move(cvk_draft *draft, cvk_moment moment, const cvk_move *move);

/* In bytes. */
int64_t cvk_workspace_limit(const cvk_plan_options *options);

/* False if the caller's options rule the kernel out. */
bool cvk_wants_kernel(const cvk_draft *draft, const cvk_kernel *kernel);

/* Completes the draft with its main step. */
void cvk_offer(cvk_draft draft, const cvk_step *main_step);

/* CVK_OK if there is a plan, else the reason why not. */
cvk_status cvk_search_result(const cvk_search *search);

/* Destroys the plans that are still in the list. */
void cvk_search_release(cvk_search *search);

#endif
