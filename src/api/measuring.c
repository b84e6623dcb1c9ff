/* The public clock and the roofline. */
#include <math.h>
#include <stdlib.h>

#include "api/context.h"
#include "core/sized.h"
#include "core/task.h"
#include "core/timing.h"

enum { USUAL_REPEATS = 9, MOST_REPEATS = 100000, MOST_JOBS = 10000, MOST_BUFFER_SETS = 10000 };

/* What an empty kernel takes in a graph. */
static const double gpu_launch_seconds = 1e-6;

static cvk_status read_job(const cvk_timing *given, cvk_timing *job) {
    CVK_TRY(cvk_read_sized("job", given, job, sizeof *job));
    if (!job->launch) return CVK_FAIL(CVK_INVALID, "job.launch is NULL");
    if (job->buffer_sets < 0 || job->buffer_sets > MOST_BUFFER_SETS)
        return CVK_FAIL(CVK_INVALID, "job.buffer_sets is %d and has to be from 0 to %d", job->buffer_sets,
                        MOST_BUFFER_SETS);
    if (!job->buffer_sets) job->buffer_sets = 1;
    return CVK_OK;
}

cvk_status cvk_time(cvk_context *context, int32_t count, cvk_timing *const *given, int32_t repeats) {
    CVK_TRY(cvk_require(context, "context"));
    CVK_TRY(cvk_require(given, "jobs"));
    if (count < 1 || count > MOST_JOBS)
        return CVK_FAIL(CVK_INVALID, "count is %d and has to be from 1 to %d", count, MOST_JOBS);
    if (repeats < 0 || repeats > MOST_REPEATS)
        return CVK_FAIL(CVK_INVALID, "repeats is %d and has to be from 0 to %d", repeats, MOST_REPEATS);
    cvk_timing *jobs = calloc(count, sizeof *jobs);
    if (!jobs) return CVK_OUT_OF_MEMORY();

    cvk_status status = CVK_OK;
    for (int i = 0; status == CVK_OK && i < count; i++) status = read_job(given[i], &jobs[i]);
    if (status == CVK_OK) status = cvk_time_jobs(context->backend, count, jobs, repeats ? repeats : USUAL_REPEATS);
    for (int i = 0; status == CVK_OK && i < count; i++)
        status = cvk_write_sized("job", given[i], &jobs[i], sizeof *jobs);
    free(jobs);
    return status;
}

cvk_status cvk_problem_roofline(cvk_context *context, const cvk_problem *problem, cvk_roofline *roofline) {
    cvk_checked_problem checked;
    cvk_rates rates;
    CVK_TRY(cvk_require(context, "context"));
    CVK_TRY(cvk_check_problem(problem, &checked));
    cvk_backend *backend = context->backend;
    const cvk_task task = cvk_problem_task(&checked, 1);
    CVK_TRY(backend->ops->rates(backend, cvk_product_type(&task.conv, task.correlates), &rates));

    const cvk_conv forward = task.operation == CVK_BACKWARD_DATA ? cvk_transposed(&task.conv) : task.conv;
    cvk_roofline ours = {.flops = cvk_moves_windows(task.operation) ? 0 : 2 * cvk_conv_products(&forward),
                         .bytes = cvk_task_bytes(&task)};
    ours.buffer_sets = cvk_buffer_sets(backend, ours.bytes);
    ours.floor_seconds = fmax(ours.flops / rates.flops_per_second, ours.bytes / rates.bytes_per_second);
    if (backend->info.is_gpu) ours.floor_seconds = fmax(ours.floor_seconds, gpu_launch_seconds);
    return cvk_write_sized("roofline", roofline, &ours, sizeof ours);
}
