/* The checker: owns the buffers, and takes each subject through trials on integers and on reals. */
#include "check/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/judge.h"
#include "check/result.h"
#include "check/scratch.h"

enum { MAIN, BIAS, OUTPUTS };

/* The place of a trial that stands in for the projection where a subject's rounding errors need weaker data. */
enum { WEAKENED = CHECK_MOST_TRIALS };

enum {
    SEPARATE_BYTES = 1 << 30, /* if the inputs of all trials pass this, each makes its own again */
    HOST_RESERVE = 128 << 20  /* for the window, the probes and the rest of the process */
};

typedef struct {
    uint8_t *memory[CHECK_ROLES];
    uint64_t checksum[CHECK_ROLES];
    const check_trial *holds; /* NULL before the first upload, and after a subject has damaged them */
} input_set;

/* Something that a subject writes. */
typedef struct {
    check_shape shape;
    check_trial trials[WEAKENED + 1];
    uint8_t *memory;
} output;

struct checker {
    check_device device;
    uint64_t seed;
    uint64_t spare_bytes; /* what is left for scratch */
    int32_t output_count, trial_count, input_sets;
    output outputs[OUTPUTS];
    input_set inputs[CHECK_MOST_TRIALS];
    int32_t weakenings; /* of the trial at WEAKENED; 0 while there is none */
    check_scratch workspace, packed;
};

static const check_shape *shape_of(const checker *check) { return &check->outputs[MAIN].shape; }
static const check_view *view_of(const output *written) { return check_view_of(&written->shape, CHECK_OUT); }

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
        if (plan_memory(check) && allocate(check) && prepare_trials(check)) return check;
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
    free(check->device.window);
    free(check);
}

/* ---- The inputs ---- */

static bool load_inputs(const checker *check, input_set *inputs, const check_trial *trial) {
    if (inputs->holds == trial) return true;
    inputs->holds = NULL;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++)
        if (inputs->memory[role] && !check_upload(&check->device, check_view_of(shape_of(check), role),
                                                  &trial->data.of[role], inputs->memory[role], &inputs->checksum[role]))
            return false;
    inputs->holds = trial;
    return true;
}

static bool inspect_inputs(const checker *check, input_set *inputs, const check_trial *trial) {
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++) {
        if (!inputs->memory[role]) continue;
        const check_view *view = check_view_of(shape_of(check), role);
        uint64_t checksum;
        if (!check_checksum(&check->device, inputs->memory[role], check_view_bytes(view), &checksum)) return false;
        if (checksum == inputs->checksum[role]) continue;
        inputs->holds = NULL;
        int64_t offset;
        if (!check_find_change(&check->device, view, &trial->data.of[role], inputs->memory[role], &offset))
            return false;
        check_catch(check->device.result, CHECK_GUARDS, "%s was written",
                    check_place_at(shape_of(check), role, offset).text);
    }
    return true;
}

/* ---- Running a subject ---- */

static uint8_t *tensor_in(const check_view *view, uint8_t *memory, int64_t round) {
    return memory ? memory + (view->origin + round * view->stride[AXIS_ROUND]) * view->element_bytes : NULL;
}

static bool callback_succeeded(const checker *check, const char *message) {
    return !message || check_fail(check->device.result, "%s", message);
}

/* One pass of a subject through a trial's rounds. */
typedef struct {
    const check_subject *subject;
    int32_t trial;
    input_set *inputs;
    bool in_place; /* the residual is in the output's buffer */
} pass;

static check_buffers buffers_for(const checker *check, const pass *run, int64_t round) {
    const output *out = &check->outputs[MAIN], *bias = &check->outputs[BIAS];
    const uint8_t *inputs[CHECK_ROLES];
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++)
        inputs[role] = tensor_in(check_view_of(&out->shape, role), run->inputs->memory[role], round);
    check_buffers buffers = check_scalars_of(&out->shape, &out->trials[run->trial].data);
    buffers.a = inputs[CHECK_A];
    buffers.b = inputs[CHECK_B];
    buffers.out = tensor_in(view_of(out), out->memory, round);
    buffers.bias_gradient = tensor_in(view_of(bias), bias->memory, round);
    buffers.workspace = check_interior(&check->workspace);
    buffers.bias = inputs[CHECK_BIAS];
    buffers.channel_scales = inputs[CHECK_CHANNEL_SCALES];
    buffers.residual = run->in_place ? buffers.out : inputs[CHECK_RESIDUAL];
    return buffers;
}

static bool run_round(const checker *check, const check_subject *subject, check_buffers buffers, int64_t round) {
    const check_device *device = &check->device;
    uint8_t *packed = check_interior(&check->packed);
    if (!check_poison_scratch(device, &check->packed, round) || !check_poison_scratch(device, &check->workspace, round))
        return false;
    if (subject->prepare_filter &&
        !callback_succeeded(check, subject->prepare_filter(subject->user, buffers.b, packed)))
        return false;
    if (packed) buffers.b = packed;

    /* The packed filter is an input too. Watching it means waiting for the device, so only one round does. */
    int64_t watched_bytes = round == 0 ? (int64_t)check->packed.bytes : 0;
    uint64_t before, after;
    if (!check_checksum(device, packed, watched_bytes, &before) ||
        !callback_succeeded(check, subject->launch(subject->user, &buffers)) ||
        !check_checksum(device, packed, watched_bytes, &after))
        return false;
    if (before != after) check_catch(device->result, CHECK_GUARDS, "the packed filter was written");
    return true;
}

/* Poison, but for the elements of a result that accumulates or holds the residual. */
static bool reset_output(const checker *check, const output *written, const pass *run) {
    const check_view *view = view_of(written);
    if (run->in_place)
        return check_copy(&check->device, written->memory, run->inputs->memory[CHECK_RESIDUAL], check_view_bytes(view));
    uint64_t checksum;
    return written->shape.accumulates
               ? check_upload(&check->device, view, &written->trials[run->trial].data.of[CHECK_OUT], written->memory,
                              &checksum)
               : check_poison(&check->device, written->memory, check_view_bytes(view));
}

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

static bool run_pass(const checker *check, const pass *run) {
    const output *outputs = check->outputs;
    const check_trial *trial = &outputs[MAIN].trials[run->trial];
    bool runs = load_inputs(check, run->inputs, trial);
    for (int32_t i = 0; runs && i < check->output_count; i++) runs = reset_output(check, &outputs[i], run);
    for (int64_t round = 0; runs && round < view_of(&outputs[MAIN])->size[AXIS_ROUND]; round++)
        runs = run_round(check, run->subject, buffers_for(check, run, round), round);
    runs = runs && inspect_inputs(check, run->inputs, trial) &&
           check_inspect_bands(&check->device, &check->workspace) &&
           check_inspect_bands(&check->device, &check->packed);
    for (int32_t i = 0; runs && i < check->output_count; i++)
        runs = check_judge(&check->device,
                           &(check_attempt){&outputs[i].shape, &outputs[i].trials[run->trial], run->subject},
                           outputs[i].memory);
    return runs;
}

static void add_to_note(check_result *result, const char *text) {
    size_t used = strlen(result->note);
    snprintf(result->note + used, sizeof result->note - used, "%s", text);
}

static bool run_trial(checker *check, const check_subject *subject, int32_t which) {
    const check_trial *trials = check->outputs[MAIN].trials;
    pass run = {.subject = subject, .trial = which, .inputs = &check->inputs[which % check->input_sets]};
    if (subject->is_peer && !trials[which].is_for_peers) return true;
    if (!fit_trial(check, subject, run.inputs, &run.trial)) return false;
    check->device.poison = trials[run.trial].poison;
    if (!run_pass(check, &run)) return false;
    if (!trials[run.trial].repeats_in_place) return true;

    check_result *result = check->device.result;
    bool was_right = result->status == CHECK_OK;
    run.in_place = true;
    if (!run_pass(check, &run)) return false;
    if (was_right && result->status == CHECK_WRONG) add_to_note(result, " with the residual in place");
    return true;
}

check_result check_run(checker *check, const check_subject *subject) {
    check_result result = {.status = CHECK_OK};
    check->device.result = &result;
    bool finished =
        check_resize_scratch(&check->device, &check->workspace, subject->workspace_bytes, &check->spare_bytes) &&
        check_resize_scratch(&check->device, &check->packed, subject->packed_filter_bytes, &check->spare_bytes);
    for (int32_t i = 0; finished && i < check->trial_count; i++) finished = run_trial(check, subject, i);
    check->device.result = NULL;
    /* After a failed launch nobody has looked at the inputs. */
    for (int32_t set = 0; !finished && set < check->input_sets; set++) check->inputs[set].holds = NULL;
    char seed[32];
    snprintf(seed, sizeof seed, " (seed %" PRIu64 ")", check->seed);
    if (result.status == CHECK_WRONG) add_to_note(&result, seed);
    return result;
}
