#include "core/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/sized.h"

cvk_plan *cvk_fixed_copy(const cvk_plan *plan) {
    const size_t bytes = sizeof *plan + plan->step_count * sizeof *plan->steps, length = strlen(plan->recipe);
    cvk_plan *copy = malloc(bytes);
    if (!copy) return NULL;
    memcpy(copy, plan, bytes);
    snprintf(copy->recipe + length, sizeof copy->recipe - length, CVK_FIXED_SUFFIX);
    for (cvk_step *step = copy->steps; step < copy->steps + copy->step_count; step++) {
        step->prepared = NULL;
        step->fixed_shape = true;
    }
    return copy;
}

cvk_status cvk_compile_plans(int64_t count, cvk_plan *const *plans) {
    if (count < 1 || !plans[0]->backend->ops->compile) return CVK_OK;
    int64_t step_count = 0;
    for (int64_t i = 0; i < count; i++) step_count += plans[i]->step_count;
    cvk_step *steps = malloc(step_count * sizeof *steps), *next = steps;
    if (!steps) return CVK_OUT_OF_MEMORY();
    for (int64_t i = 0; i < count; next += plans[i++]->step_count)
        memcpy(next, plans[i]->steps, plans[i]->step_count * sizeof *steps);
    const cvk_status status = plans[0]->backend->ops->compile(plans[0]->backend, step_count, steps);
    free(steps);
    return status;
}

cvk_status cvk_prepare_plans(int64_t count, cvk_plan *const *plans) {
    CVK_TRY(cvk_compile_plans(count, plans));
    for (int64_t i = 0; i < count; i++) {
        cvk_backend *backend = plans[i]->backend;
        for (int step = 0; backend->ops->prepare && step < plans[i]->step_count; step++)
            CVK_TRY(backend->ops->prepare(backend, &plans[i]->steps[step]));
    }
    return CVK_OK;
}

cvk_status cvk_plan_describe(const cvk_plan *plan, cvk_plan_info *info) {
    CVK_TRY(cvk_require(plan, "plan"));
    const cvk_step *step = &plan->steps[plan->main_step];
    const cvk_kernel *kernel = &step->kernel;
    const bool uses_atomics = step->primitive.kind == CVK_CORRELATE && step->primitive.accumulates;
    cvk_plan_info ours = {
        .traits = (uses_atomics ? 0 : CVK_DETERMINISTIC) | (kernel->uses_matrix_units ? CVK_USES_MATRIX_UNITS : 0) |
                  plan->transform.trait,
        .workspace_bytes = plan->workspace_bytes,
        .packed_filter_bytes = plan->packed_bytes,
        .algorithm = plan->family,
        .kernel = kernel->name,
        .recipe = plan->recipe,
        .estimated_seconds = plan->seconds,
        .measured_seconds = plan->measured_seconds,
        .origin = plan->origin,
        .store_error = plan->store_error,
    };
    for (int i = 0; i < plan->rank; i++) ours.transform_length[i] = plan->transform.length[CVK_AXES - plan->rank + i];
    return cvk_write_sized("info", info, &ours, sizeof ours);
}

void cvk_plan_destroy(cvk_plan *plan) {
    for (int i = 0; plan && i < plan->step_count; i++) {
        const cvk_step *step = &plan->steps[i];
        if (step->prepared && step->release) step->release(step->prepared);
        free(step->prepared);
    }
    free(plan);
}
