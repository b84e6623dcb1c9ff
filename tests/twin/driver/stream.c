/* Streams, graphs and events. A capture is stricter than the card's in any mode: its thread may only queue work, or
 * load a module once it has relaxed its own mode. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver/driver.h"

typedef struct node {
    struct node *next;
    cu_result (*work)(const void *data);
    max_align_t data[];
} node;

/* An executable graph is another reference to its graph. */
typedef struct {
    node *first, **end;
    int references;
    bool spoiled;
} recording;

typedef struct {
    recording *capture;
} stream_state;

static _Thread_local recording *own_capture;
static _Thread_local int own_mode;

static recording *capture_of(void *stream) { return stream ? ((stream_state *)stream)->capture : NULL; }

cu_result twin_require_no_capture(void) {
    TWIN_TRY(twin_require_context());
    if (!own_capture) return 0;
    own_capture->spoiled = true;
    return TWIN_FAIL(CU_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing");
}

cu_result twin_permit_unsafe_call(void) {
    return own_mode == CU_CAPTURE_RELAXED ? twin_require_context() : twin_require_no_capture();
}

cu_result cuThreadExchangeStreamCaptureMode(int *mode) {
    const int previous = own_mode;
    own_mode = *mode;
    *mode = previous;
    return 0;
}

cu_result cuCtxSynchronize(void) { return twin_require_no_capture(); }

cu_result twin_enqueue(void *stream, cu_result (*work)(const void *data), const void *data, size_t bytes) {
    recording *capture = capture_of(stream);
    TWIN_TRY(capture ? twin_require_context() : twin_require_no_capture());
    if (!capture) {
        pthread_mutex_lock(&twin_lock);
        const cu_result result = work(data);
        pthread_mutex_unlock(&twin_lock);
        return result;
    }
    node *added = malloc(sizeof *added + bytes);
    if (!added) return TWIN_OUT_OF_MEMORY();
    *added = (node){.work = work};
    memcpy(added->data, data, bytes);
    *capture->end = added;
    capture->end = &added->next;
    return 0;
}

static cu_result create(void **handle, size_t bytes) {
    TWIN_TRY(twin_require_context());
    return (*handle = calloc(1, bytes)) ? 0 : TWIN_OUT_OF_MEMORY();
}

static cu_result destroy(void *handle) {
    free(handle);
    return 0;
}

cu_result cuStreamCreate(void **stream, unsigned flags) {
    (void)flags;
    return create(stream, sizeof(stream_state));
}

cu_result cuStreamDestroy(void *stream) { return destroy(stream); }

cu_result cuStreamSynchronize(void *stream) {
    (void)stream;
    return twin_require_no_capture();
}

cu_result cuStreamBeginCapture(void *stream, int mode) {
    (void)mode;
    TWIN_TRY(twin_require_no_capture());
    TWIN_REQUIRE(stream && !capture_of(stream), "the default stream, or one that is capturing, cannot start to");
    if (!(own_capture = malloc(sizeof *own_capture))) return TWIN_OUT_OF_MEMORY();
    *own_capture = (recording){.end = &own_capture->first, .references = 1};
    ((stream_state *)stream)->capture = own_capture;
    return 0;
}

cu_result cuStreamEndCapture(void *stream, void **graph) {
    recording *capture = capture_of(stream);
    TWIN_REQUIRE(capture && capture == own_capture, "this thread is not capturing the stream");
    own_capture = ((stream_state *)stream)->capture = NULL;
    *graph = capture->spoiled ? NULL : capture;
    if (*graph) return 0;
    cuGraphDestroy(capture);
    return TWIN_FAIL(CU_CAPTURE_INVALIDATED, "a call that is not permitted spoiled the capture");
}

cu_result cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) {
    (void)flags;
    TWIN_TRY(twin_require_no_capture());
    ((recording *)graph)->references++;
    *executable = graph;
    return 0;
}

static cu_result replay(const void *first) {
    for (const node *next = *(node *const *)first; next; next = next->next) TWIN_TRY(next->work(next->data));
    return 0;
}

cu_result cuGraphLaunch(void *executable, void *stream) {
    TWIN_TRY(twin_require_no_capture());
    return twin_enqueue(stream, replay, &((recording *)executable)->first, sizeof(node *));
}

cu_result cuGraphDestroy(void *graph) {
    recording *recorded = graph;
    if (--recorded->references) return 0;
    for (node *next = recorded->first, *done; (done = next); free(done)) next = next->next;
    return destroy(recorded);
}

cu_result cuGraphExecDestroy(void *executable) { return cuGraphDestroy(executable); }

/* An event is the host's time in milliseconds, or 0 before it is recorded. */
cu_result cuEventCreate(void **event, unsigned flags) {
    (void)flags;
    return create(event, sizeof(double));
}

cu_result cuEventDestroy(void *event) { return destroy(event); }

static cu_result read_clock(const void *event) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    **(double *const *)event = 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
    return 0;
}

cu_result cuEventRecord(void *event, void *stream) { return twin_enqueue(stream, read_clock, &event, sizeof event); }

cu_result cuEventElapsedTime(float *milliseconds, void *start, void *end) {
    TWIN_REQUIRE(*(double *)start > 0 && *(double *)end > 0, "an event was never recorded");
    *milliseconds = (float)(*(double *)end - *(double *)start);
    return 0;
}
