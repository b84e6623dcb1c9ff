/* The search for plans. A solver adds steps to a draft, then hands a simpler problem to further solvers or offers the
 * draft as complete. Drafts are passed by value, so trying another way needs no undoing. */
#ifndef CVK_CORE_SEARCH_H
#define CVK_CORE_SEARCH_H

#include "core/plan.h"
#include "core/views.h"

enum { CVK_MAX_STEPS = 32 }; /* on each side of the main one */

/* options.algorithm, with a bit for each family. */
typedef struct {
    uint32_t named, excluded;
    bool falls_back; /* to the usual families, where the named have no plan */
    bool measures;
} cvk_family_choice;

typedef struct {
    cvk_backend *backend;
    cvk_plan_options options;
    cvk_family_choice families;
    bool recipe_is_stored; /* then it allows nothing that the options do not */
    int32_t alignments[CVK_BUFFERS];
    const cvk_problem *problem;
    uint64_t spare_memory; /* the workspace limit where the options give none */
    bool keeps_all;        /* else the best, and with CVK_MEASURE its rivals */

    cvk_plan **plans; /* best estimate first, and not prepared yet */
    int64_t plan_count;

    /* Room for the steps of the drafts. The closing ones run after the main step, the last added first. */
    cvk_step opening[CVK_MAX_STEPS], closing[CVK_MAX_STEPS];

    /* How far the drafts that were turned down got. */
    bool any_kernel, any_kernel_matched, out_of_memory;
    int64_t least_workspace;
    const char *refusal; /* why the family does not apply */
    int64_t fitting;     /* drafts that met all options */
} cvk_search;

typedef struct {
    cvk_search *search;
    int32_t opening_count, closing_count;
    int64_t workspace_bytes, packed_bytes;
    double seconds;
    cvk_rounds rounds;
    cvk_transform_kind transform;
    const struct cvk_family *family;
    const char *family_name;
    char recipe[CVK_RECIPE_BYTES - CVK_KERNEL_NAME_BYTES - sizeof CVK_FIXED_SUFFIX]; /* so far */
} cvk_draft;

typedef enum {
    CVK_BEFORE,
    CVK_AFTER,
    CVK_ONCE,      /* before, and for all rounds together */
    CVK_FOR_FILTER /* likewise, or ahead of all runs if the caller packs the filter */
} cvk_moment;

/* Memory for a tensor that a step writes at that moment. */
cvk_place cvk_reserve(cvk_draft *draft, cvk_moment moment, int32_t type, int64_t elements);

/* Lays an array out as cvk_lay_out does, with the back end's vectors for a unit, and reserves it. False if it is too
 * large.
 */
bool cvk_reserve_array(cvk_draft *draft, cvk_moment moment, int32_t type, const char *order, cvk_array *array);

/* Adds a word to the recipe. */
void cvk_note(cvk_draft *draft, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Says why the family does not apply, in words that follow its name. */
static inline void cvk_refuse(const cvk_draft *draft, const char *reason) { draft->search->refusal = reason; }

/* The step's kernel takes no scratch. */
void cvk_add_step(cvk_draft *draft, cvk_moment moment, const cvk_step *step);

/* Adds a step on the back end's best kernel, for a kind that always has one. */
void cvk_add_primitive(cvk_draft *draft, cvk_moment moment, const cvk_primitive *primitive);
void cvk_add_move(cvk_draft *draft, cvk_moment moment, const cvk_move *move);

/* In bytes: the caller's, or else the device's memory. */
int64_t cvk_workspace_limit(const cvk_search *search);

/* False if the caller's options rule the kernel out. */
bool cvk_wants_kernel(const cvk_draft *draft, const cvk_kernel *kernel);

/* Completes the draft with its main step. */
void cvk_offer(cvk_draft draft, const cvk_step *main_step);

/* CVK_OK if there is a plan, else the reason why not. */
cvk_status cvk_search_result(const cvk_search *search);

/* Destroys the plans that are still in the list. */
void cvk_search_release(cvk_search *search);

#endif
