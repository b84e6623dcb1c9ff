/* A batch is a graph, so the host's launch cost stays out of it. All replays are queued back to back with an event
 * between them, and the card never idles. */
#include "cuda/clock.h"

#include <stdlib.h>

#include "core/error.h"

typedef struct {
    const cvk_driver *driver;
    const cvk_batch *batches;
    int32_t count;
    int64_t samples;
    void *stream;
    void **graphs; /* NULL for a batch of one call */
    void **events; /* before the first sample, and after each */
} stopwatch;

static _Thread_local const stopwatch *current;

bool cvk_is_timing_stream(const void *stream) { return current && current->stream == stream; }

static cvk_status capture(const stopwatch *timing, const cvk_batch *batch, void **executable) {
    const cvk_driver *driver = timing->driver;
    CVK_TRY(CVK_CU(driver, cuStreamBeginCapture, timing->stream, CU_CAPTURE_RELAXED));
    cvk_status status = CVK_OK;
    for (int32_t i = 0; status == CVK_OK && i < batch->launches; i++)
        status = batch->job->launch(batch->job->user, i % batch->job->buffer_sets, timing->stream);
    void *graph = NULL;
    const cu_result ended = driver->cuStreamEndCapture(timing->stream, &graph);
    if (status == CVK_OK) status = cvk_driver_status(driver, ended, "cuStreamEndCapture");
    if (status == CVK_OK) status = CVK_CU(driver, cuGraphInstantiateWithFlags, executable, graph, 0);
    if (graph) driver->cuGraphDestroy(graph);
    return status;
}

static cvk_status queue_batch(const stopwatch *timing, int32_t index, int64_t round) {
    const cvk_timing *job = timing->batches[index].job;
    if (timing->graphs[index]) return CVK_CU(timing->driver, cuGraphLaunch, timing->graphs[index], timing->stream);
    return job->launch(job->user, (int32_t)(round % job->buffer_sets), timing->stream);
}

static cvk_status measure(stopwatch *timing, int32_t repeats, double *seconds) {
    const cvk_driver *driver = timing->driver;
    CVK_TRY(CVK_CU(driver, cuStreamCreate, &timing->stream, CU_STREAM_IS_NON_BLOCKING));
    for (int64_t i = 0; i <= timing->samples; i++) CVK_TRY(CVK_CU(driver, cuEventCreate, &timing->events[i], 0));
    for (int32_t i = 0; i < timing->count; i++)
        if (timing->batches[i].launches > 1) CVK_TRY(capture(timing, &timing->batches[i], &timing->graphs[i]));
    /* A graph's first replay uploads it. */
    for (int32_t i = 0; i < timing->count; i++)
        if (timing->graphs[i]) CVK_TRY(queue_batch(timing, i, 0));

    CVK_TRY(CVK_CU(driver, cuEventRecord, timing->events[0], timing->stream));
    for (int64_t i = 0; i < timing->samples; i++) {
        CVK_TRY(queue_batch(timing, (int32_t)(i % timing->count), i / timing->count));
        CVK_TRY(CVK_CU(driver, cuEventRecord, timing->events[i + 1], timing->stream));
    }
    CVK_TRY(CVK_CU(driver, cuStreamSynchronize, timing->stream));
    for (int64_t i = 0; i < timing->samples; i++) {
        float milliseconds;
        CVK_TRY(CVK_CU(driver, cuEventElapsedTime, &milliseconds, timing->events[i], timing->events[i + 1]));
        seconds[i % timing->count * repeats + i / timing->count] = 1e-3 * milliseconds;
    }
    return CVK_OK;
}

cvk_status cvk_cuda_time(const cvk_driver *driver, int32_t count, const cvk_batch *batches, int32_t repeats,
                         double *seconds) {
    stopwatch timing = {.driver = driver, .batches = batches, .count = count, .samples = (int64_t)count * repeats};
    timing.graphs = calloc(count + timing.samples + 1, sizeof(void *));
    if (!timing.graphs) return CVK_OUT_OF_MEMORY();
    timing.events = timing.graphs + count;
    current = &timing;
    const cvk_status status = measure(&timing, repeats, seconds);
    current = NULL;

    if (timing.stream) {
        driver->cuStreamSynchronize(timing.stream); /* after a failure, calls may still be using the caller's buffers */
        driver->cuStreamDestroy(timing.stream);
    }
    for (int32_t i = 0; i < count; i++)
        if (timing.graphs[i]) driver->cuGraphExecDestroy(timing.graphs[i]);
    for (int64_t i = 0; i <= timing.samples && timing.events[i]; i++) driver->cuEventDestroy(timing.events[i]);
    free(timing.graphs);
    return status;
}
