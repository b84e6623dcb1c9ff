/* The checker: owns the buffers, and takes each subject through a trial on integers and a trial on reals. */
#include "check/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/judge.h"
#include "check/result.h"

enum { INTEGERS, REALS, TRIALS };

enum {
    SEPARATE_BYTES = 512 << 20, /* larger inputs are made again for each trial, to halve the memory */
    HOST_RESERVE = 128 << 20    /* for the window, the probes and the rest of the process */
};

typedef struct {
    uint8_t *memory[CHECK_W + 1];
    uint64_t checksum[CHECK_W + 1];
    const check_trial *holds; /* NULL before the first upload, and after a subject has damaged them */
} input_set;

/* A subject's own memory between two guard bands. It is kept for the next subject. */
typedef struct {
    const char *name;
    uint8_t *memory;
    uint64_t bytes, capacity;
} scratch;

struct checker {
    check_device device;
    check_shape shape;
    uint64_t seed;
    uint64_t spare_bytes; /* what is left for scratch */
    check_trial trials[TRIALS];
    int32_t input_sets;
    input_set inputs[TRIALS];
    uint8_t *y;
    scratch workspace, packed;
};

/* ---- Setting up ---- */

static bool read_problem(const cvk_problem *problem, check_shape *shape, check_result *result) {
    int64_t output[3];
    if (cvk_output_shape(problem, output) != CVK_OK) {
        check_fail(result, "%s", cvk_last_error());
        return false;
    }
    *shape = check_shape_of(problem);
    for (int64_t i = 0; i < shape->rank; i++) {
        int64_t expected = shape->views[CHECK_Y].size[AXIS_C - shape->rank + i];
        if (output[i] != expected)
            return check_catch(result, CHECK_EXACT, "output axis %" PRId64 " has size %" PRId64 ", expected %" PRId64,
                               i, output[i], expected);
    }
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++)
        if (!check_view_nests(&shape->views[tensor]))
            return check_fail(result, "cannot check %c, whose axes overlap or interleave", "xwy"[tensor]);
    return true;
}

static double tensor_bytes(const checker *check, check_tensor tensor) {
    return (double)check_view_bytes(&check->shape.views[tensor]);
}

/* Decides on the rounds and the input sets. Sizes are doubles until they are known to fit. */
static bool plan_memory(checker *check) {
    double inputs = tensor_bytes(check, CHECK_X) + tensor_bytes(check, CHECK_W);
    check->input_sets = inputs <= SEPARATE_BYTES ? TRIALS : 1;
    double needed = check->input_sets * inputs + tensor_bytes(check, CHECK_Y) + HOST_RESERVE;
    uint64_t available = check_free_bytes(check->device.context);
    if (needed > fmin((double)available, 0x1p62))
        return check_fail(check->device.result, "the check needs %.0f bytes of memory, and the device has %" PRIu64,
                          needed, available);
    check->spare_bytes = available - (uint64_t)needed;

    int64_t rounds = check_rounds(&check->shape);
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++)
        check_view_guard(&check->shape.views[tensor], rounds);
    return true;
}

static bool allocate(checker *check) {
    const check_view *views = check->shape.views;
    int64_t largest = check_view_bytes(&views[CHECK_Y]);
    for (check_tensor tensor = CHECK_X; tensor <= CHECK_W; tensor++) {
        int64_t bytes = check_view_bytes(&views[tensor]);
        largest = check_max(largest, bytes);
        for (int32_t set = 0; set < check->input_sets; set++)
            if (!check_alloc(&check->device, bytes, &check->inputs[set].memory[tensor])) return false;
    }
    return check_alloc(&check->device, check_view_bytes(&views[CHECK_Y]), &check->y) &&
           check_open_window(&check->device, largest);
}

static bool make_trials(checker *check) {
    const check_shape *shape = &check->shape;
    check_result *result = check->device.result;
    bool is_small = check_is_small(shape);
    check_trial *integers = &check->trials[INTEGERS], *reals = &check->trials[REALS];
    integers->kind = is_small ? CHECK_EXACT : CHECK_PROJECTION;
    integers->data = check_integer_data(shape, check->seed, !is_small);
    reals->kind = CHECK_REAL;
    reals->data.x = check_real_source(shape, CHECK_X, check->seed);
    reals->data.w = check_real_source(shape, CHECK_W, check->seed);
    if (!check_make_probes(shape, &reals->data, check->seed, &reals->probes, result)) return false;
    return is_small ? check_make_probes(shape, &integers->data, check->seed, &integers->probes, result)
                    : check_make_projection(shape, &integers->data, check->seed, &integers->projection, result);
}

checker *check_create(cvk_context *context, const cvk_problem *problem, uint64_t seed, check_result *failure) {
    *failure = (check_result){.status = CHECK_OK, .error = NAN};
    checker *check = check_host_alloc(1, sizeof *check, failure);
    if (!check) return NULL;
    *check = (checker){.device = {.context = context, .result = failure},
                       .seed = seed,
                       .workspace.name = "workspace",
                       .packed.name = "packed filter"};
    if (read_problem(problem, &check->shape, failure) && plan_memory(check) && allocate(check) && make_trials(check))
        return check;
    check_destroy(check);
    return NULL;
}

void check_destroy(checker *check) {
    if (!check) return;
    cvk_context *context = check->device.context;
    for (int32_t i = 0; i < TRIALS; i++) {
        free(check->trials[i].probes.items);
        cvk_free(context, check->inputs[i].memory[CHECK_X]);
        cvk_free(context, check->inputs[i].memory[CHECK_W]);
    }
    cvk_free(context, check->y);
    cvk_free(context, check->workspace.memory);
    cvk_free(context, check->packed.memory);
    free(check->device.window);
    free(check);
}

/* ---- A subject's scratch ---- */

static uint64_t with_bands(uint64_t bytes) { return bytes + 2UL * CHECK_GUARD_BYTES; }
static uint8_t *interior(const scratch *area) { return area->bytes ? area->memory + CHECK_GUARD_BYTES : NULL; }

static bool resize(checker *check, scratch *area, uint64_t bytes) {
    area->bytes = bytes;
    if (bytes <= area->capacity) return true;
    cvk_free(check->device.context, area->memory);
    check->spare_bytes += area->capacity;
    area->memory = NULL;
    area->capacity = 0;
    if (bytes > check->spare_bytes)
        return check_fail(check->device.result, "the %s needs %" PRIu64 " bytes, and the device has %" PRIu64 " left",
                          area->name, bytes, check->spare_bytes);
    if (!check_alloc(&check->device, with_bands(bytes), &area->memory)) return false;
    check->spare_bytes -= bytes;
    area->capacity = bytes;
    return true;
}

/* Later rounds leave the bands alone, so that damage from any round is still there at the end. */
static bool poison_scratch(const checker *check, const scratch *area, int64_t round) {
    if (!area->bytes) return true;
    return round ? check_poison(&check->device, interior(area), area->bytes)
                 : check_poison(&check->device, area->memory, with_bands(area->bytes));
}

static bool inspect_bands(const checker *check, const scratch *area) {
    const int64_t starts[] = {-CHECK_GUARD_BYTES, (int64_t)area->bytes};
    for (int32_t i = 0; area->bytes && i < 2; i++) {
        if (!check_download(&check->device, interior(area) + starts[i], CHECK_GUARD_BYTES)) return false;
        int64_t intact = check_poisoned_bytes(check->device.window, CHECK_GUARD_BYTES);
        if (intact < CHECK_GUARD_BYTES)
            check_catch(check->device.result, CHECK_GUARDS, "byte %" PRId64 " of a %" PRIu64 "-byte %s was written",
                        starts[i] + intact, area->bytes, area->name);
    }
    return true;
}

/* ---- The inputs ---- */

static const check_source *source_of(const check_trial *trial, check_tensor tensor) {
    return tensor == CHECK_X ? &trial->data.x : &trial->data.w;
}

static bool load_inputs(const checker *check, input_set *inputs, const check_trial *trial) {
    if (inputs->holds == trial) return true;
    inputs->holds = NULL;
    for (check_tensor tensor = CHECK_X; tensor <= CHECK_W; tensor++)
        if (!check_upload(&check->device, &check->shape.views[tensor], source_of(trial, tensor), inputs->memory[tensor],
                          &inputs->checksum[tensor]))
            return false;
    inputs->holds = trial;
    return true;
}

static bool inspect_inputs(const checker *check, input_set *inputs, const check_trial *trial) {
    for (check_tensor tensor = CHECK_X; tensor <= CHECK_W; tensor++) {
        const check_view *view = &check->shape.views[tensor];
        uint64_t checksum;
        if (!check_checksum(&check->device, inputs->memory[tensor], check_view_bytes(view), &checksum)) return false;
        if (checksum == inputs->checksum[tensor]) continue;
        inputs->holds = NULL;
        int64_t offset;
        if (!check_find_change(&check->device, view, source_of(trial, tensor), inputs->memory[tensor], &offset))
            return false;
        check_catch(check->device.result, CHECK_GUARDS, "%s was written",
                    check_place_at(&check->shape, tensor, offset).text);
    }
    return true;
}

/* ---- Running a subject ---- */

static uint8_t *tensor_in(const checker *check, check_tensor tensor, uint8_t *memory, int64_t round) {
    const check_view *view = &check->shape.views[tensor];
    return memory + (view->origin + round * view->stride[AXIS_ROUND]) * view->element_bytes;
}

static bool callback_succeeded(const checker *check, const char *message) {
    return !message || check_fail(check->device.result, "%s", message);
}

static bool run_round(const checker *check, const check_subject *subject, const input_set *inputs, int64_t round) {
    const check_device *device = &check->device;
    const uint8_t *w = tensor_in(check, CHECK_W, inputs->memory[CHECK_W], round);
    uint8_t *packed = interior(&check->packed);
    if (!poison_scratch(check, &check->packed, round) || !poison_scratch(check, &check->workspace, round)) return false;
    if (subject->prepare_filter && !callback_succeeded(check, subject->prepare_filter(subject->user, w, packed)))
        return false;

    /* The packed filter is an input too. Watching it means waiting for the device, so only one round does. */
    int64_t watched_bytes = round == 0 ? (int64_t)check->packed.bytes : 0;
    uint64_t before, after;
    check_buffers buffers = {.a = tensor_in(check, CHECK_X, inputs->memory[CHECK_X], round),
                             .b = packed ? packed : w,
                             .out = tensor_in(check, CHECK_Y, check->y, round),
                             .workspace = interior(&check->workspace)};
    if (!check_checksum(device, packed, watched_bytes, &before) ||
        !callback_succeeded(check, subject->launch(subject->user, &buffers)) ||
        !check_checksum(device, packed, watched_bytes, &after))
        return false;
    if (before != after) check_catch(device->result, CHECK_GUARDS, "the packed filter was written");
    return true;
}

static bool run_trial(checker *check, const check_subject *subject, int32_t which) {
    const check_trial *trial = &check->trials[which];
    const check_view *y = &check->shape.views[CHECK_Y];
    input_set *inputs = &check->inputs[which % check->input_sets];
    if (!load_inputs(check, inputs, trial) || !check_poison(&check->device, check->y, check_view_bytes(y)))
        return false;
    for (int64_t round = 0; round < y->size[AXIS_ROUND]; round++)
        if (!run_round(check, subject, inputs, round)) return false;
    return inspect_inputs(check, inputs, trial) && inspect_bands(check, &check->workspace) &&
           inspect_bands(check, &check->packed) && check_judge(&check->device, &check->shape, trial, subject, check->y);
}

check_result check_run(checker *check, const check_subject *subject) {
    check_result result = {.status = CHECK_OK};
    check->device.result = &result;
    bool finished = resize(check, &check->workspace, subject->workspace_bytes) &&
                    resize(check, &check->packed, subject->packed_filter_bytes) &&
                    (subject->is_peer || run_trial(check, subject, INTEGERS)) && run_trial(check, subject, REALS);
    check->device.result = NULL;
    /* After a failed launch nobody has looked at the inputs. */
    for (int32_t set = 0; !finished && set < TRIALS; set++) check->inputs[set].holds = NULL;
    if (result.status == CHECK_WRONG) {
        size_t used = strlen(result.note);
        snprintf(result.note + used, sizeof result.note - used, " (seed %" PRIu64 ")", check->seed);
    }
    return result;
}
