#include "core/tune.h"

#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/task.h"
#include "core/timing.h"

enum { FIRST_REPEATS = 3, FINALISTS = 4, FINAL_REPEATS = 7, PATTERN_BYTES = 1 << 14, SET_ALIGNMENT = 512 };
enum { FIELD_SIZE = CVK_MOST_MEASURED + FINALISTS };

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
    cvk_plan *const *field;
    int64_t index;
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
    return cvk_run(runner->field[runner->index], &args);
}

static int fastest_first(const void *a, const void *b) {
    const double first = ((const cvk_timing *)a)->seconds, second = ((const cvk_timing *)b)->seconds;
    return (first > second) - (first < second);
}

static cvk_status race(const testbed *bed, int32_t count, cvk_timing *jobs, int32_t repeats) {
    CVK_TRY(cvk_time_jobs(bed->backend, count, jobs, repeats));
    qsort(jobs, count, sizeof *jobs, fastest_first);
    return CVK_OK;
}

/* All plans race briefly on kernels that serve any size. The few fastest race again, now also against copies that are
 * compiled for this size: those are usually faster, but not always. The copies join the end of `field`. */
static cvk_status hold_races(const testbed *bed, int32_t count, cvk_plan **field, int64_t *fastest) {
    entrant entrants[FIELD_SIZE];
    cvk_timing jobs[FIELD_SIZE];
    for (int32_t i = 0; i < FIELD_SIZE; i++) {
        entrants[i] = (entrant){bed, field, i};
        jobs[i] = (cvk_timing){.buffer_sets = bed->sets, .launch = launch, .user = &entrants[i]};
    }
    CVK_TRY(cvk_prepare_plans(count, field));
    if (count > FINALISTS) CVK_TRY(race(bed, count, jobs, FIRST_REPEATS));

    const int32_t finalists = (int32_t)cvk_min(count, FINALISTS), copies = bed->backend->ops->compile ? finalists : 0;
    for (int32_t i = 0; i < copies; i++) {
        if (!(field[count + i] = cvk_fixed_copy(field[((const entrant *)jobs[i].user)->index])))
            return CVK_OUT_OF_MEMORY();
        jobs[finalists + i].user = &entrants[count + i];
    }
    CVK_TRY(cvk_prepare_plans(copies, field + count));
    CVK_TRY(race(bed, finalists + copies, jobs, FINAL_REPEATS));
    *fastest = ((const entrant *)jobs[0].user)->index;
    return CVK_OK;
}

cvk_status cvk_keep_fastest(const cvk_checked_problem *problem, int64_t count, cvk_plan **plans) {
    testbed bed = {.backend = plans[0]->backend};
    cvk_plan *field[FIELD_SIZE] = {0};
    int64_t fastest = 0;
    memcpy(field, plans, count * sizeof(cvk_plan *));
    cvk_status status = set_up(&bed, problem, count, plans);
    if (status == CVK_OK) status = hold_races(&bed, (int32_t)count, field, &fastest);
    for (int64_t i = 0; i < FIELD_SIZE; i++)
        if (i != fastest) cvk_plan_destroy(field[i]);
    memset(plans, 0, count * sizeof(cvk_plan *));
    plans[0] = field[fastest];

    for (int i = 0; i < CVK_BUFFERS; i++)
        if (bed.buffers[i].memory) bed.backend->ops->free(bed.backend, bed.buffers[i].memory);
    return status;
}
