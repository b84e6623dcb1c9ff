#include "core/timing.h"

#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/error.h"

enum { FEWEST_SETS = 2, MOST_SETS = 48, L2_MULTIPLE = 3, BATCH_CALLS = 12 };
static const double long_call_seconds = 20e-3;

int32_t cvk_buffer_sets(const cvk_backend *backend, double bytes) {
    if (!backend->info.is_gpu) return 1;
    return (int32_t)fmin(MOST_SETS, fmax(FEWEST_SETS, ceil(L2_MULTIPLE * (double)backend->info.l2_bytes / bytes)));
}

/* Enough calls to hide the start of a batch, in whole rounds of the buffer sets. */
static int32_t batch_length(const cvk_timing *job, double call_seconds) {
    if (call_seconds > long_call_seconds) return 1;
    const double calls = fmin(BATCH_CALLS, ceil(long_call_seconds / call_seconds));
    return (int32_t)cvk_round_up((int64_t)fmax(1, calls), job->buffer_sets);
}

static int ascending(const void *a, const void *b) {
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double quantile(const double *sorted, int32_t count, double fraction) {
    const double position = fraction * (count - 1), below = floor(position);
    return sorted[(int)below] + (position - below) * (sorted[(int)ceil(position)] - sorted[(int)below]);
}

static cvk_status sample(cvk_backend *backend, int32_t count, cvk_timing *jobs, int32_t repeats, cvk_batch *batches,
                         double *seconds) {
    CVK_TRY(backend->ops->wait(backend, NULL));
    /* A first call may load code or touch fresh pages, so the second one sizes the batch. */
    for (int i = 0; i < count; i++) {
        double calls[2];
        batches[i] = (cvk_batch){&jobs[i], 1};
        CVK_TRY(backend->ops->time(backend, 1, &batches[i], 2, calls));
        batches[i].launches = batch_length(&jobs[i], calls[1]);
    }
    CVK_TRY(backend->ops->time(backend, count, batches, repeats, seconds));
    for (int i = 0; i < count; i++, seconds += repeats) {
        qsort(seconds, repeats, sizeof *seconds, ascending);
        const double median = quantile(seconds, repeats, 0.5);
        jobs[i].seconds = median / batches[i].launches;
        jobs[i].spread =
            median > 0 ? (quantile(seconds, repeats, 0.75) - quantile(seconds, repeats, 0.25)) / median : 0;
    }
    return CVK_OK;
}

cvk_status cvk_time_jobs(cvk_backend *backend, int32_t count, cvk_timing *jobs, int32_t repeats) {
    cvk_batch *batches = calloc(count, sizeof *batches);
    double *seconds = calloc((size_t)count * repeats, sizeof *seconds);
    const cvk_status status =
        batches && seconds ? sample(backend, count, jobs, repeats, batches, seconds) : CVK_OUT_OF_MEMORY();
    free(batches);
    free(seconds);
    return status;
}
