#include "core/tune.h"

#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/task.h"
#include "core/timing.h"

enum { FIRST_REPEATS = 3, FINAL_REPEATS = 7, PATTERN_BYTES = 1 << 14, SET_ALIGNMENT = 512 };

/* The cost models are rarely wrong by more than this between two plans of one family. */
static const double estimate_slack = 1.7;

enum { PLACES_FOR_A_FAMILY = 2 };

/* Moves plans[from] up to the end of the shortlist, and keeps the order of the rest. */
static void admit(cvk_plan **plans, int64_t *length, int64_t from) {
    cvk_plan *admitted = plans[from];
    memmove(plans + *length + 1, plans + *length, (from - *length) * sizeof(cvk_plan *));
    plans[(*length)++] = admitted;
}

int64_t cvk_make_shortlist(int64_t count, cvk_plan **plans) {
    const double best = plans[0]->seconds;
    int64_t length = 1;
    for (int64_t i = 1; i < count && length < CVK_MOST_MEASURED && plans[i]->seconds <= CVK_FAMILY_SLACK * best; i++) {
        int64_t kin = 0;
        for (int64_t j = 0; j < length; j++) kin += plans[j]->family == plans[i]->family;
        if (kin < PLACES_FOR_A_FAMILY) admit(plans, &length, i);
    }
    while (length < cvk_min(count, CVK_MOST_MEASURED) && plans[length]->seconds <= estimate_slack * best) length++;
    return length;
}

/* One allocation that holds a tensor for each buffer set. */
typedef struct {
    void *memory;
    int64_t pitch;
    int32_t sets;
} rotation;

typedef struct {
    cvk_backend *backend;
    int32_t sets;
    rotation buffers[CVK_BUFFERS]; /* a packed filter goes in B's */
} testbed;

static cvk_status allocate(const testbed *bed, rotation *tensors, int64_t bytes, int32_t sets) {
    tensors->sets = sets;
    tensors->pitch = cvk_round_up(cvk_max(1, bytes), SET_ALIGNMENT);
    return bed->backend->ops->alloc(bed->backend, tensors->pitch * sets, &tensors->memory);
}

/* Zeros draw less power and would flatter the plans that are bound by it, so the data is random. With the top bits of
 * each half fixed, it reads as numbers of modest size in every float type, wherever a packed filter puts them. */
static cvk_status fill_at_random(const testbed *bed, const rotation *tensors) {
    uint16_t pattern[PATTERN_BYTES / 2];
    uint32_t state = 1;
    for (int i = 0; i < CVK_COUNT(pattern); i++) {
        state = state * 1664525U + 1013904223U;
        pattern[i] = (state >> 16 & 0x83FF) | 0x3800;
    }
    cvk_backend *backend = bed->backend;
    const int64_t bytes = tensors->pitch * tensors->sets;
    char *memory = tensors->memory;
    CVK_TRY(backend->ops->copy(backend, memory, pattern, cvk_min(bytes, PATTERN_BYTES), NULL));
    CVK_TRY(backend->ops->wait(backend, NULL));
    for (int64_t done = PATTERN_BYTES; done < bytes; done *= 2)
        CVK_TRY(backend->ops->copy(backend, memory + done, memory, cvk_min(done, bytes - done), NULL));
    return CVK_OK;
}

static cvk_status set_up(testbed *bed, const cvk_checked_problem *problem, int64_t count, cvk_plan *const *plans) {
    int64_t b_bytes = cvk_buffer_bytes(problem, CVK_BUFFER_B), workspace_bytes = 0;
    for (int64_t i = 0; i < count; i++) {
        b_bytes = cvk_max(b_bytes, plans[i]->packed_bytes);
        workspace_bytes = cvk_max(workspace_bytes, plans[i]->workspace_bytes);
    }
    const cvk_task task = cvk_problem_task(problem, 1);
    bed->sets = cvk_buffer_sets(bed->backend, cvk_task_bytes(&task));
    for (cvk_buffer buffer = 0; buffer < CVK_BUFFERS; buffer++) {
        const int64_t bytes = buffer == CVK_BUFFER_B           ? b_bytes
                              : buffer == CVK_BUFFER_WORKSPACE ? workspace_bytes
                                                               : cvk_buffer_bytes(problem, buffer);
        const bool rotates = bytes && (buffer <= CVK_BUFFER_OUT || buffer == CVK_BUFFER_RESIDUAL);
        CVK_TRY(allocate(bed, &bed->buffers[buffer], bytes, rotates ? bed->sets : 1));
        if (bytes && buffer != CVK_BUFFER_WORKSPACE) CVK_TRY(fill_at_random(bed, &bed->buffers[buffer]));
    }
    return CVK_OK;
}

typedef struct {
    const testbed *bed;
    cvk_plan *plan;
} entrant;

static void *in_set(const rotation *tensors, int32_t set) {
    return (char *)tensors->memory + set % tensors->sets * tensors->pitch;
}

static cvk_status launch(void *user, int32_t set, void *stream) {
    const entrant *runner = user;
    const rotation *buffers = runner->bed->buffers;
    const cvk_args args = {
        .size = sizeof args,
        .stream = stream,
        .a = in_set(&buffers[CVK_BUFFER_A], set),
        .b = in_set(&buffers[CVK_BUFFER_B], set),
        .out = in_set(&buffers[CVK_BUFFER_OUT], set),
        .workspace = buffers[CVK_BUFFER_WORKSPACE].memory,
        .workspace_bytes = buffers[CVK_BUFFER_WORKSPACE].pitch,
        .bias_gradient = buffers[CVK_BUFFER_BIAS_GRADIENT].memory,
        .scale = 1.0 / 1024,
        .residual_scale = 1,
        .output_scale = 1,
        .bias = buffers[CVK_BUFFER_BIAS].memory,
        .channel_scales = buffers[CVK_BUFFER_CHANNEL_SCALES].memory,
        .residual = in_set(&buffers[CVK_BUFFER_RESIDUAL], set),
    };
    return cvk_run(runner->plan, &args);
}

static int fastest_first(const void *a, const void *b) {
    const double first = ((const cvk_timing *)a)->seconds, second = ((const cvk_timing *)b)->seconds;
    return (first > second) - (first < second);
}

static cvk_status time_field(const testbed *bed, cvk_contest *contest, int32_t repeats) {
    entrant entrants[CVK_MOST_MEASURED];
    cvk_timing jobs[CVK_MOST_MEASURED];
    for (int32_t i = 0; i < contest->count; i++) {
        entrants[i] = (entrant){bed, contest->field[i]};
        jobs[i] = (cvk_timing){.buffer_sets = bed->sets, .launch = launch, .user = &entrants[i]};
    }
    CVK_TRY(cvk_time_jobs(bed->backend, contest->count, jobs, repeats));
    qsort(jobs, contest->count, sizeof *jobs, fastest_first);
    for (int32_t i = 0; i < contest->count; i++) {
        contest->field[i] = ((const entrant *)jobs[i].user)->plan;
        contest->field[i]->measured_seconds = jobs[i].seconds;
        contest->field[i]->origin = CVK_MEASURED;
    }
    return CVK_OK;
}

static void cut_field(cvk_contest *contest, int32_t count) {
    while (contest->count > count) cvk_plan_destroy(contest->field[--contest->count]);
}

/* Leaves the few fastest, in order. */
static cvk_status race(cvk_contest *contest, int32_t repeats, int32_t places) {
    testbed bed = {.backend = contest->field[0]->backend};
    cvk_status status = set_up(&bed, contest->problem, contest->count, contest->field);
    if (status == CVK_OK) status = time_field(&bed, contest, repeats);
    for (int i = 0; i < CVK_BUFFERS; i++)
        if (bed.buffers[i].memory) bed.backend->ops->free(bed.backend, bed.buffers[i].memory);
    cut_field(contest, places);
    return status;
}

/* All plans race briefly, on kernels that serve any size. */
static cvk_status hold_heat(cvk_contest *contest) {
    CVK_TRY(cvk_prepare_plans(contest->count, contest->field));
    if (contest->count > CVK_FINALISTS) CVK_TRY(race(contest, FIRST_REPEATS, CVK_FINALISTS));
    /* Copies that are compiled for this size are usually faster, but not always. */
    const int32_t copies = contest->field[0]->backend->ops->compile ? contest->count : 0;
    for (int32_t i = 0; i < copies; i++)
        if (!(contest->field[contest->count++] = cvk_fixed_copy(contest->field[i]))) return CVK_OUT_OF_MEMORY();
    return CVK_OK;
}

static cvk_status hold_final(cvk_contest *contest) {
    const int32_t copies = contest->field[0]->backend->ops->compile ? contest->count / 2 : 0;
    CVK_TRY(cvk_prepare_plans(copies, contest->field + copies));
    CVK_TRY(race(contest, FINAL_REPEATS, 1));
    contest->winner = contest->field[--contest->count];
    return CVK_OK;
}

/* Only saves time: a failure comes back when its contest prepares its plans. */
static void compile_together(int64_t count, const cvk_contest *contests) {
    cvk_plan **plans = count > 1 ? malloc(count * sizeof contests->field) : NULL;
    int64_t held = 0;
    for (int64_t i = 0; plans && i < count; held += contests[i++].count)
        memcpy(plans + held, contests[i].field, contests[i].count * sizeof(cvk_plan *));
    cvk_compile_plans(held, plans);
    free(plans);
}

void cvk_hold_contests(int64_t count, cvk_contest *contests) {
    cvk_status (*const stages[])(cvk_contest *) = {hold_heat, hold_final};
    for (int stage = 0; stage < CVK_COUNT(stages); stage++) {
        compile_together(count, contests);
        for (cvk_contest *contest = contests; contest < contests + count; contest++) {
            if (contest->status == CVK_OK) contest->status = stages[stage](contest);
            if (contest->status != CVK_OK) cut_field(contest, 0);
        }
    }
}
