#include "check/checker.h"
#include "check/judge.h"
#include "check/result.h"

/* ---- The inputs ---- */

bool check_load_inputs(checker *check, const pass *run) {
    const check_trial *trial = &check->outputs[MAIN].trials[run->trial];
    input_set *inputs = run->inputs;
    check->device.poison = trial->poison;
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

bool check_callback_succeeded(const checker *check, const char *message) {
    return !message || check_fail(check->device.result, "%s", message);
}

check_buffers check_buffers_for(const checker *check, const pass *run, int64_t round) {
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
        !check_callback_succeeded(check, subject->prepare_filter(subject->user, buffers.b, packed)))
        return false;
    if (packed) buffers.b = packed;

    /* The packed filter is an input too. Watching it means waiting for the device, so only one round does. */
    int64_t watched_bytes = round == 0 ? (int64_t)check->packed.bytes : 0;
    uint64_t before, after;
    if (!check_checksum(device, packed, watched_bytes, &before) ||
        !check_callback_succeeded(check, subject->launch(subject->user, &buffers)) ||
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

bool check_launch_pass(checker *check, const pass *run) {
    const output *outputs = check->outputs;
    bool runs = check_load_inputs(check, run);
    for (int32_t i = 0; runs && i < check->output_count; i++) runs = reset_output(check, &outputs[i], run);
    for (int64_t round = 0; runs && round < view_of(&outputs[MAIN])->size[AXIS_ROUND]; round++)
        runs = run_round(check, run->subject, check_buffers_for(check, run, round), round);
    return runs;
}

bool check_run_pass(checker *check, const pass *run) {
    const output *outputs = check->outputs;
    bool runs =
        check_launch_pass(check, run) && inspect_inputs(check, run->inputs, &outputs[MAIN].trials[run->trial]) &&
        check_inspect_bands(&check->device, &check->workspace) && check_inspect_bands(&check->device, &check->packed);
    for (int32_t i = 0; runs && i < check->output_count; i++)
        runs = check_judge(&check->device,
                           &(check_attempt){&outputs[i].shape, &outputs[i].trials[run->trial], run->subject},
                           outputs[i].memory);
    return runs;
}
