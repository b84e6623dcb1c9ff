/* Times a trial's entries in one call of cvk_time, so that they take turns on the same buffers. */
#include "run/stages.h"

#include <stdlib.h>

typedef struct {
    entry *entry;
    const buffer_sets *buffers;
    void **packed_filters; /* one for each set, or NULL */
    void *workspace;
    cvk_timing timing;
} job;

static const char *last_error(const entry *which) { return which->peer ? peer_last_error() : cvk_last_error(); }

static cvk_status launch(void *user, int32_t set, void *stream) {
    const job *task = user;
    entry *which = task->entry;
    peer_buffers memory = task->buffers->sets[set];
    if (task->packed_filters) memory.b = task->packed_filters[set];
    memory.workspace = task->workspace;
    const cvk_args args = {.size = sizeof args,
                           .stream = stream,
                           .a = memory.a,
                           .b = memory.b,
                           .out = memory.out,
                           .workspace = memory.workspace,
                           .workspace_bytes = which->workspace_bytes,
                           .scale = memory.scale,
                           .residual_scale = memory.residual_scale,
                           .output_scale = memory.output_scale,
                           .bias = memory.bias,
                           .channel_scales = memory.channel_scales,
                           .residual = memory.residual,
                           .x_zero_point = memory.x_zero_point,
                           .y_zero_point = memory.y_zero_point};
    cvk_status status = which->peer ? peer_launch(which->peer_plan, &memory, stream) : cvk_run(which->plan, &args);
    if (status != CVK_OK) entry_fail(which, STATUS_FAILED, last_error(which));
    return status;
}

static bool pack_filters(job *task, buffer_sets *buffers, message *why) {
    const entry *which = task->entry;
    if (!which->packed_filter_bytes) return true;
    task->packed_filters = must(calloc((size_t)buffers->count, sizeof *task->packed_filters));
    for (int32_t set = 0; set < buffers->count; set++) {
        if (!buffers_allocate(buffers, which->packed_filter_bytes, &task->packed_filters[set], why)) return false;
        const void *filter = buffers->sets[set].b;
        cvk_status status = which->peer ? peer_pack_filter(which->peer_plan, filter, task->packed_filters[set])
                                        : cvk_pack_filter(which->plan, filter, task->packed_filters[set], NULL);
        if (status != CVK_OK) return refuse(why, "%s", last_error(which));
    }
    return true;
}

static bool load_epilogue(const entry *which, const buffer_sets *buffers, message *why) {
    return !which->peer || peer_load_epilogue(which->peer_plan, buffers->sets) == CVK_OK ||
           refuse(why, "%s", peer_last_error());
}

/* Calls never overlap, so the largest workspace serves them all. */
static void *allocate_workspace(trial *work, buffer_sets *buffers) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < work->entry_count; i++)
        if (entry_is_live(&work->entries[i]) && work->entries[i].workspace_bytes > bytes)
            bytes = work->entries[i].workspace_bytes;
    void *workspace = NULL;
    message why;
    if (!buffers_allocate(buffers, bytes, &workspace, &why)) trial_fail(work, why.text);
    return workspace;
}

static int32_t list_live_jobs(job *jobs, size_t count, cvk_timing **timings) {
    int32_t live = 0;
    for (size_t i = 0; i < count; i++)
        if (entry_is_live(jobs[i].entry)) timings[live++] = &jobs[i].timing;
    return live;
}

/* An entry whose launch fails drops out, and the others start again without it. */
static void time_jobs(const session *run, trial *work, job *jobs) {
    cvk_timing **timings = must(calloc(work->entry_count, sizeof(cvk_timing *)));
    int32_t live = list_live_jobs(jobs, work->entry_count, timings);
    while (live && cvk_time(run->device.context, live, timings, (int32_t)run->settings->repeats) != CVK_OK) {
        if (list_live_jobs(jobs, work->entry_count, timings) == live) trial_fail(work, cvk_last_error());
        live = list_live_jobs(jobs, work->entry_count, timings);
    }
    free(timings);
}

void time_entries(const session *run, trial *work, buffer_sets *buffers) {
    const size_t count = work->entry_count;
    void *workspace = allocate_workspace(work, buffers);
    job *jobs = must(calloc(count, sizeof *jobs));
    for (size_t i = 0; i < count; i++) {
        job *task = &jobs[i];
        *task = (job){.entry = &work->entries[i], .buffers = buffers, .workspace = workspace};
        task->timing =
            (cvk_timing){.size = sizeof(cvk_timing), .buffer_sets = buffers->count, .launch = launch, .user = task};
        message why;
        if (entry_is_live(task->entry) &&
            !(pack_filters(task, buffers, &why) && load_epilogue(task->entry, buffers, &why)))
            entry_fail(task->entry, STATUS_FAILED, why.text);
    }
    time_jobs(run, work, jobs);
    for (size_t i = 0; i < count; i++) {
        if (entry_is_live(jobs[i].entry)) {
            jobs[i].entry->result.seconds = jobs[i].timing.seconds;
            jobs[i].entry->result.spread = jobs[i].timing.spread;
        }
        free(jobs[i].packed_filters);
    }
    free(jobs);
}
