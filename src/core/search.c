#include "core/search.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tune.h"
#include "core/types.h"

/* Keeps every part of a buffer as well aligned as its start, up to what a GPU's caches care about. */
enum { PART_ALIGNMENT = 256 };

/* Sums of sizes stop here, far past any memory. */
#define MOST_BYTES (INT64_C(1) << 62)

static bool done_ahead(const cvk_draft *draft, cvk_moment moment) {
    return moment == CVK_FOR_FILTER && draft->search->options.flags & CVK_PACKED_FILTER;
}

static int64_t take_bytes(int64_t *used, int64_t bytes) {
    const int64_t offset = cvk_round_up(*used, PART_ALIGNMENT);
    *used = cvk_min(offset + bytes, MOST_BYTES);
    return offset;
}

cvk_place cvk_reserve(cvk_draft *draft, cvk_moment moment, int32_t type, int64_t elements) {
    const bool packed = done_ahead(draft, moment);
    const int64_t bytes = cvk_max(1, elements) * cvk_type_bytes(type);
    return (cvk_place){
        .type = type,
        .alignment = 16,
        .buffer = packed ? CVK_BUFFER_PACKED : CVK_BUFFER_WORKSPACE,
        .offset = take_bytes(packed ? &draft->packed_bytes : &draft->workspace_bytes, bytes),
    };
}

bool cvk_reserve_array(cvk_draft *draft, cvk_moment moment, int32_t type, const char *order, cvk_array *array) {
    const int64_t elements =
        cvk_lay_out(array, order, cvk_max(1, draft->search->backend->vector_bytes / cvk_type_bytes(type)));
    array->view.place = cvk_reserve(draft, moment, type, elements);
    if (elements && elements <= CVK_LARGEST_SIZE / cvk_type_bytes(type)) return true;
    cvk_refuse(draft, "needs a workspace of over 2^56 bytes");
    return false;
}

void cvk_note(cvk_draft *draft, const char *format, ...) {
    const size_t length = strlen(draft->recipe);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft->recipe + length, sizeof draft->recipe - length - 1, format, arguments);
    va_end(arguments);
    memcpy(draft->recipe + strlen(draft->recipe), "/", 2);
}

static double seconds_in_a_run(const cvk_draft *draft, const cvk_step *step) {
    return step->filter_only ? 0 : step->kernel.seconds * (step->once ? 1 : (double)draft->rounds.count);
}

static void keep_fastest(void *user, const cvk_kernel *kernel) {
    cvk_kernel *best = user;
    if (kernel->seconds < best->seconds) *best = *kernel;
}

void cvk_add_step(cvk_draft *draft, cvk_moment moment, const cvk_step *step) {
    cvk_search *search = draft->search;
    cvk_step *added =
        moment == CVK_AFTER ? &search->closing[draft->closing_count++] : &search->opening[draft->opening_count++];
    *added = *step;
    added->filter_only = done_ahead(draft, moment);
    added->once = moment == CVK_ONCE || (moment == CVK_FOR_FILTER && !draft->rounds.b_bytes);
    draft->seconds += seconds_in_a_run(draft, added);
}

void cvk_add_primitive(cvk_draft *draft, cvk_moment moment, const cvk_primitive *primitive) {
    const cvk_backend *backend = draft->search->backend;
    cvk_step step = {.primitive = *primitive, .kernel = {.seconds = INFINITY}};
    backend->ops->list_kernels(backend, primitive, keep_fastest, &step.kernel);
    cvk_add_step(draft, moment, &step);
}

void cvk_add_move(cvk_draft *draft, cvk_moment moment, const cvk_move *move) {
    if (!cvk_move_elements(move)) return; /* a filter with no taps */
    cvk_add_primitive(draft, moment, &(cvk_primitive){.kind = CVK_REARRANGE, .move = cvk_in_words(move)});
}

bool cvk_wants_kernel(const cvk_draft *draft, const cvk_kernel *kernel) {
    cvk_search *search = draft->search;
    search->any_kernel = true;
    if (search->options.kernel && fnmatch(search->options.kernel, kernel->name, FNM_CASEFOLD)) return false;
    return search->any_kernel_matched = true;
}

int64_t cvk_workspace_limit(const cvk_search *search) {
    if (search->options.flags & CVK_NO_WORKSPACE) return 0;
    const uint64_t asked = search->options.workspace_limit, limit = asked ? asked : search->spare_memory;
    return limit && limit < MOST_BYTES ? (int64_t)limit : MOST_BYTES - 1;
}

static bool copies_an_input(const cvk_step *step) {
    const cvk_move *move = &step->primitive.move;
    return step->primitive.kind == CVK_REARRANGE && move->terms == 1 && move->from.buffer <= CVK_BUFFER_B;
}

/* The copies that open a run each fill a place of their own. In a later round, that may still be in use. */
static void mark_independent_steps(cvk_plan *plan) {
    for (int i = 0; plan->rounds.count == 1 && i < plan->main_step && copies_an_input(&plan->steps[i]); i++)
        plan->steps[i].independent = true;
}

static cvk_plan *make_plan(const cvk_draft *draft, const cvk_step *main_step, const char recipe[CVK_RECIPE_BYTES]) {
    const cvk_search *search = draft->search;
    const int32_t step_count = draft->opening_count + 1 + draft->closing_count;
    cvk_plan *plan = malloc(sizeof *plan + step_count * sizeof *plan->steps);
    if (!plan) return NULL;
    *plan = (cvk_plan){
        .backend = search->backend,
        .workspace_bytes = draft->workspace_bytes,
        .packed_bytes = draft->packed_bytes,
        .takes_packed_filter = search->options.flags & CVK_PACKED_FILTER,
        .seconds = draft->seconds,
        .rounds = draft->rounds,
        .family = draft->family_name,
        .transform = draft->transform,
        .features = search->problem->features,
        .x_type = search->problem->x.type,
        .y_type = search->problem->y.type,
        .rank = (int32_t)search->problem->rank,
        .main_step = draft->opening_count,
        .step_count = step_count,
    };
    if (plan->rounds.b_bytes) {
        plan->rounds.packed_bytes = cvk_round_up(plan->packed_bytes, PART_ALIGNMENT);
        plan->packed_bytes = plan->rounds.packed_bytes * plan->rounds.count;
    }
    memcpy(plan->alignments, search->alignments, sizeof plan->alignments);
    memcpy(plan->recipe, recipe, sizeof plan->recipe);
    memcpy(plan->steps, search->opening, draft->opening_count * sizeof *plan->steps);
    plan->steps[plan->main_step] = *main_step;
    for (int i = 0; i < draft->closing_count; i++) plan->steps[step_count - 1 - i] = search->closing[i];
    for (int i = 1; i < step_count; i++)
        plan->steps[i].follows_closely = !plan->steps[i].filter_only && !plan->steps[i - 1].filter_only;
    mark_independent_steps(plan);
    return plan;
}

static bool keeps_one(const cvk_search *search) { return !search->keeps_all && !(search->options.flags & CVK_MEASURE); }

static void insert_plan(cvk_search *search, cvk_plan *plan) {
    if (search->plan_count && keeps_one(search)) cvk_plan_destroy(search->plans[--search->plan_count]);
    cvk_plan **plans = plan ? realloc(search->plans, (search->plan_count + 1) * sizeof(cvk_plan *)) : NULL;
    if (!plans) {
        search->out_of_memory = true;
        cvk_plan_destroy(plan);
        return;
    }
    int64_t at = search->plan_count++;
    for (; at && plans[at - 1]->seconds > plan->seconds; at--) plans[at] = plans[at - 1];
    plans[at] = plan;
    search->plans = plans;
}

static bool follows_recipe(const char *wanted, const char *recipe) {
    const size_t length = strlen(recipe);
    return !strncmp(wanted, recipe, length) && (!wanted[length] || !strcmp(wanted + length, CVK_FIXED_SUFFIX));
}

static void write_recipe(const cvk_draft *draft, const cvk_kernel *kernel, char recipe[CVK_RECIPE_BYTES]) {
    snprintf(recipe, CVK_RECIPE_BYTES, "%s%s", draft->recipe, kernel->name);
}

static bool is_outranked(const cvk_search *search, double seconds) {
    if (search->keeps_all || !search->plan_count) return false;
    return seconds >= search->plans[0]->seconds * (keeps_one(search) ? 1 : CVK_FAMILY_SLACK);
}

void cvk_offer(cvk_draft draft, const cvk_step *main_step) {
    cvk_search *search = draft.search;
    const cvk_kernel *kernel = &main_step->kernel;
    const char *wanted = search->options.recipe;
    char recipe[CVK_RECIPE_BYTES] = "";
    if (wanted) write_recipe(&draft, kernel, recipe);
    if (wanted && !follows_recipe(wanted, recipe)) return;
    const bool fixed = wanted && wanted[strlen(recipe)];

    const int64_t scratch_offset =
        kernel->scratch_bytes ? take_bytes(&draft.workspace_bytes, kernel->scratch_bytes) : 0;
    if (draft.workspace_bytes > cvk_workspace_limit(search)) {
        if (!search->least_workspace || draft.workspace_bytes < search->least_workspace)
            search->least_workspace = draft.workspace_bytes;
        return;
    }
    search->fitting++;
    draft.seconds += seconds_in_a_run(&draft, main_step);
    if (is_outranked(search, draft.seconds)) return;
    write_recipe(&draft, kernel, recipe);
    cvk_plan *plan = make_plan(&draft, main_step, recipe);
    if (plan) plan->steps[plan->main_step].scratch_offset = scratch_offset;
    if (plan && fixed) {
        cvk_plan *general = plan;
        plan = cvk_fixed_copy(general);
        cvk_plan_destroy(general);
    }
    insert_plan(search, plan);
}

cvk_status cvk_search_result(const cvk_search *search) {
    const cvk_plan_options *options = &search->options;
    const char *family = search->families.named ? options->algorithm : "any family",
               *device = search->backend->info.device;
    if (search->out_of_memory) return CVK_OUT_OF_MEMORY();
    if (search->plan_count) return CVK_OK;
    if (options->recipe && !search->least_workspace)
        return CVK_FAIL(CVK_UNSUPPORTED, "the recipe '%s' does not fit this problem on %s", options->recipe, device);
    if (!search->any_kernel && search->families.excluded && !search->families.named)
        return CVK_FAIL(CVK_UNSUPPORTED, "'%s' excludes every family that takes this problem", options->algorithm);
    if (!search->any_kernel && search->refusal) return CVK_FAIL(CVK_UNSUPPORTED, "%s %s", family, search->refusal);
    if (!search->any_kernel)
        return CVK_FAIL(CVK_UNSUPPORTED, "%s has no kernel on %s for this pass and these sizes", family, device);
    if (!search->any_kernel_matched)
        return CVK_FAIL(CVK_UNSUPPORTED, "no kernel of %s that matches '%s' accepts this problem on %s", family,
                        options->kernel, device);
    return CVK_FAIL(CVK_UNSUPPORTED, "the workspace limit is %" PRId64 " bytes, and the plan needs %" PRId64,
                    cvk_workspace_limit(search), search->least_workspace);
}

void cvk_search_release(cvk_search *search) {
    while (search->plan_count) cvk_plan_destroy(search->plans[--search->plan_count]);
    free(search->plans);
    search->plans = NULL;
}
