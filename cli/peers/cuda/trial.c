#include "trial.h"

#include <math.h>
#include <time.h>

static const double REPLAY_TWICE_SECONDS = 2e-3;

/* In cvk_time's mode. The capture always ends, so a plan that breaks it leaves the stream fit for the next. */
static cvk_status capture(const trial *t, cudaGraphExec_t *replay) {
    cudaStream_t stream = t->gpu->stream;
    PEER_TRY(check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "starting a capture"));
    const cvk_status launched = t->launch(t->offer, t->buffers, stream);
    cudaGraph_t graph = NULL;
    cudaError_t error = cudaStreamEndCapture(stream, &graph);
    if (launched == CVK_OK && error == cudaSuccess) error = cudaGraphInstantiateWithFlags(replay, graph, 0);
    if (graph) cudaGraphDestroy(graph);
    if (launched == CVK_OK) return check_cuda(error, "capturing a plan") == CVK_OK ? CVK_OK : CVK_UNSUPPORTED;
    cudaGetLastError(); /* the launch's own message says more */
    return PEER_FAIL(CVK_UNSUPPORTED, "in a graph capture, %s", peer_last_error());
}

static void CUDART_CB hold_stream(void *unused) {
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

/* The stream is held while the rest is queued, so that the host's own time stays outside the two events. */
static cvk_status time_replay(const gpu *g, cudaGraphExec_t replay, double *seconds) {
    const char *const doing = "timing a plan";
    PEER_TRY(check_cuda(cudaLaunchHostFunc(g->stream, hold_stream, NULL), doing));
    PEER_TRY(check_cuda(cudaEventRecord(g->start, g->stream), doing));
    PEER_TRY(check_cuda(cudaGraphLaunch(replay, g->stream), doing));
    PEER_TRY(check_cuda(cudaEventRecord(g->end, g->stream), doing));
    PEER_TRY(check_cuda(cudaEventSynchronize(g->end), doing));
    float milliseconds = 0;
    PEER_TRY(check_cuda(cudaEventElapsedTime(&milliseconds, g->start, g->end), doing));
    *seconds = fmin(*seconds, 1e-3 * milliseconds);
    return CVK_OK;
}

/* From a graph, as cvk_time runs it: a plan of many launches is much slower without one. A graph's first replay also
 * uploads it, which matters to a short plan. */
static cvk_status time_graph(const gpu *g, cudaGraphExec_t replay, double *seconds) {
    *seconds = INFINITY;
    PEER_TRY(time_replay(g, replay, seconds));
    return *seconds < REPLAY_TWICE_SECONDS ? time_replay(g, replay, seconds) : CVK_OK;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The first launch may load kernels, so it is not captured. The loading is over when it returns, which makes the wait
 * that follows a lower bound on a call's time: enough to spare a very slow plan its second call. */
cvk_status run_trial(const trial *t, peer_rough_time *rough) {
    const gpu *g = t->gpu;
    const cvk_status launched = t->launch(t->offer, t->buffers, g->stream);
    const double start = now();
    PEER_TRY(check_cuda(cudaStreamSynchronize(g->stream), "running a plan"));
    PEER_TRY(launched);
    if (rough) rough->seconds = now() - start;
    cudaGraphExec_t replay = NULL;
    PEER_TRY(capture(t, &replay));
    const cvk_status status = rough && rough->seconds <= rough->limit ? time_graph(g, replay, &rough->seconds) : CVK_OK;
    cudaGraphExecDestroy(replay);
    return status;
}
