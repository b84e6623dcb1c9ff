/* The checker: owns the buffers, and takes each subject through trials on integers and on reals. */
#include "check/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "check/checker.h"
#include "check/result.h"

enum {
    SEPARATE_BYTES = 1 << 30, /* if the inputs of all trials pass this, each makes its own again */
    HOST_RESERVE = 128 << 20  /* for the window, the probes and the rest of the process */
};

/* ---- Setting up ---- */

static bool read_problem(const cvk_problem *problem, check_shape *shape, check_result *result) {
    int64_t sizes[3];
    if (cvk_output_shape(problem, sizes) != CVK_OK) {
        check_fail(result, "%s", cvk_last_error());
        return false;
    }
    *shape = check_shape_of(problem);
    for (int64_t i = 0; i < shape->rank; i++) {
        int64_t expected = shape->views[CHECK_Y].size[AXIS_C - shape->rank + i];
        if (sizes[i] != expected)
            return check_catch(result, CHECK_EXACT, "output axis %" PRId64 " has size %" PRId64 ", expected %" PRId64,
                               i, sizes[i], expected);
    }
    for (check_role role = CHECK_A; role <= CHECK_OUT; role++)
        if (!check_view_nests(check_view_of(shape, role)))
            return check_fail(result, "cannot check %s, whose axes overlap or interleave", check_name_of(shape, role));
    return true;
}

static void choose_trials(checker *check) {
    output *out = &check->outputs[MAIN], *bias = &check->outputs[BIAS];
    check->trial_count = check_choose_trials(&out->shape, check->seed, out->trials);
    check->output_count = out->shape.bias_type ? OUTPUTS : 1;
    if (out->shape.bias_type) bias->shape = check_bias_shape(&out->shape);
}

static int64_t input_bytes(const checker *check, check_role role) {
    return role == CHECK_OUT ? 0 : check_view_bytes(check_view_of(shape_of(check), role));
}

/* Decides on the rounds and the input sets. Sizes are doubles until they are known to fit. */
static bool plan_memory(checker *check) {
    double inputs = 0;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++) inputs += (double)input_bytes(check, role);
    check->input_sets = inputs * check->trial_count <= SEPARATE_BYTES ? check->trial_count : 1;
    double needed = check->input_sets * inputs + HOST_RESERVE;
    for (int32_t i = 0; i < check->output_count; i++) needed += (double)check_view_bytes(view_of(&check->outputs[i]));
    uint64_t available = check_free_bytes(check->device.context);
    if (needed > fmin((double)available, 0x1p62))
        return check_fail(check->device.result, "the check needs %.0f bytes of memory, and the device has %" PRIu64,
                          needed, available);
    check->spare_bytes = available - (uint64_t)needed;

    int64_t rounds = check_rounds(shape_of(check));
    for (int32_t i = 0; i < check->output_count; i++)
        for (check_tensor tensor = 0; tensor < CHECK_ALL_TENSORS; tensor++)
            if (check->outputs[i].shape.views[tensor].count)
                check_view_guard(&check->outputs[i].shape.views[tensor], rounds);
    return true;
}

static bool allocate(checker *check) {
    int64_t largest = 0;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++) {
        largest = check_max(largest, input_bytes(check, role));
        for (int32_t set = 0; input_bytes(check, role) && set < check->input_sets; set++)
            if (!check_alloc(&check->device, input_bytes(check, role), &check->inputs[set].memory[role])) return false;
    }
    for (output *written = check->outputs; written < check->outputs + check->output_count; written++) {
        largest = check_max(largest, check_view_bytes(view_of(written)));
        if (!check_alloc(&check->device, check_view_bytes(view_of(written)), &written->memory)) return false;
    }
    return check_open_window(&check->device, largest);
}

static bool prepare_trial(checker *check, int32_t which) {
    output *out = &check->outputs[MAIN], *bias = &check->outputs[BIAS];
    if (!check_prepare_trial(&out->shape, check->seed, &out->trials[which], check->device.result)) return false;
    if (check->output_count == 1) return true;
    free(bias->trials[which].probes.items);
    bias->trials[which] = check_bias_trial(&bias->shape, &out->trials[which]);
    return check_prepare_trial(&bias->shape, check->seed, &bias->trials[which], check->device.result);
}

static bool prepare_trials(checker *check) {
    for (int32_t i = 0; i < check->trial_count; i++)
        if (!prepare_trial(check, i)) return false;
    return true;
}

checker *check_create(cvk_context *context, const cvk_problem *problem, uint64_t seed, check_result *failure) {
    *failure = (check_result){.status = CHECK_OK, .error = NAN};
    checker *check = check_host_alloc(1, sizeof *check, failure);
    if (!check) return NULL;
    *check = (checker){.device = {.context = context, .result = failure},
                       .seed = seed,
                       .workspace.name = "workspace",
                       .packed.name = "packed filter"};
    if (read_problem(problem, &check->outputs[MAIN].shape, failure)) {
        choose_trials(check);
        if (plan_memory(check) && prepare_trials(check) && allocate(check)) return check;
    }
    check_destroy(check);
    return NULL;
}

void check_destroy(checker *check) {
    if (!check) return;
    cvk_context *context = check->device.context;
    for (int32_t set = 0; set < check->input_sets; set++)
        for (check_role role = CHECK_A; role < CHECK_ROLES; role++) cvk_free(context, check->inputs[set].memory[role]);
    for (output *written = check->outputs; written < check->outputs + check->output_count; written++) {
        for (int32_t i = 0; i <= WEAKENED; i++) free(written->trials[i].probes.items);
        cvk_free(context, written->memory);
    }
    cvk_free(context, check->workspace.memory);
    cvk_free(context, check->packed.memory);
    check_close_window(&check->device);
    free(check);
}

/* ---- Running a subject ---- */

/* Changes *which to WEAKENED if the subject needs that trial, and makes it unless an earlier subject did. */
static bool fit_trial(checker *check, const check_subject *subject, input_set *inputs, int32_t *which) {
    check_trial *trials = check->outputs[MAIN].trials, fitted = trials[*which];
    int32_t weakenings = check_fit_projection(shape_of(check), subject, &fitted);
    if (weakenings) *which = WEAKENED;
    if (!weakenings || weakenings == check->weakenings) return true;
    if (inputs->holds == &trials[WEAKENED]) inputs->holds = NULL;
    trials[WEAKENED] = fitted;
    check->weakenings = prepare_trial(check, WEAKENED) ? weakenings : 0;
    return check->weakenings;
}

static bool run_trial(checker *check, const check_subject *subject, int32_t which) {
    const check_trial *trials = check->outputs[MAIN].trials;
    pass run = {.subject = subject, .trial = which, .inputs = &check->inputs[which % check->input_sets]};
    if (subject->is_peer && !trials[which].is_for_peers) return true;
    if (!fit_trial(check, subject, run.inputs, &run.trial)) return false;
    if (!check_run_pass(check, &run)) return false;
    if (!trials[run.trial].repeats_in_place) return true;

    check_result *result = check->device.result;
    bool was_right = result->status == CHECK_OK;
    run.in_place = true;
    if (!check_run_pass(check, &run)) return false;
    if (was_right && result->status == CHECK_WRONG) check_add_to_note(result, " with the residual in place");
    return true;
}

check_result check_run(checker *check, const check_subject *subject) {
    check_result result = {.status = CHECK_OK};
    check->device.result = &result;
    bool finished =
        check_resize_scratch(&check->device, &check->workspace, subject->workspace_bytes, &check->spare_bytes) &&
        check_resize_scratch(&check->device, &check->packed, subject->packed_filter_bytes, &check->spare_bytes);
    for (int32_t i = 0; finished && i < check->trial_count; i++) finished = run_trial(check, subject, i);
    if (finished && result.status == CHECK_OK) finished = check_guard_further(check, subject);
    check->device.result = NULL;
    /* After a failed launch nobody has looked at the inputs. */
    for (int32_t set = 0; !finished && set < check->input_sets; set++) check->inputs[set].holds = NULL;
    char seed[32];
    snprintf(seed, sizeof seed, " (seed %" PRIu64 ")", check->seed);
    if (result.status == CHECK_WRONG) check_add_to_note(&result, seed);
    return result;
}
