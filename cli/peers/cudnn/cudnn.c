/* cuDNN 9 through its graph API: the offers are the engine configurations of heuristic lists A, B and fallback. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "descriptors.h"

enum { LISTS = 3, LIST_LENGTH = 256 };
static const cudnnBackendHeurMode_t list_modes[LISTS] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B,
                                                         CUDNN_HEUR_MODE_FALLBACK};
static const double REPLAY_TWICE_SECONDS = 2e-3;

typedef struct {
    int ordinal;
    cudnnHandle_t handle;
    cudaStream_t stream; /* for trying plans out */
    cudaEvent_t start, end;
} library;

typedef struct {
    descriptor heuristic, configs[LIST_LENGTH];
    int64_t count, taken;
} offer_list;

typedef struct {
    const library *library;
    int32_t operation;
    descriptor graph[GRAPH_PARTS];
    uint32_t barred_notes;
    offer_list lists[LISTS];
    int fetched; /* a list is fetched when those before it run out */
    bool barred_any;
} problem;

typedef struct {
    const library *library;
    int32_t operation;
    descriptor config; /* belongs to the problem */
    descriptor plan;
} candidate;

static const char *version(void) {
    static char text[64];
    const size_t number = cudnnGetVersion();
    snprintf(text, sizeof text, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
    return text;
}

static cvk_status check_cuda(cudaError_t error, const char *doing) {
    if (error == cudaSuccess) return CVK_OK;
    cudaGetLastError(); /* clears it */
    return PEER_FAIL(CVK_FAILED, "CUDA failed while %s for cuDNN: %s", doing, cudaGetErrorString(error));
}

/* Makes the device's primary context current, which is the one that convkit uses. */
static cvk_status select_device(const library *l) { return check_cuda(cudaSetDevice(l->ordinal), "selecting the GPU"); }

/* The handle keeps the last launch's stream, which may be gone by now, so any other use of it starts here. */
static cvk_status use_stream(const library *l, cudaStream_t stream) {
    PEER_TRY(select_device(l));
    return check_cudnn(cudnnSetStream(l->handle, stream), "the stream");
}

static cvk_status open_library(const cvk_context_info *device, void **state) {
    library *l = *state = calloc(1, sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    l->ordinal = device->ordinal;
    if (select_device(l) != CVK_OK || check_cudnn(cudnnCreate(&l->handle), "to start") != CVK_OK) {
        l->handle = NULL;
        return PEER_FAIL(CVK_NO_DEVICE, "%s; `make peers` fetches a cuDNN that suits the driver", peer_last_error());
    }
    PEER_TRY(check_cuda(cudaStreamCreateWithFlags(&l->stream, cudaStreamNonBlocking), "making a stream"));
    PEER_TRY(check_cuda(cudaEventCreate(&l->start), "making an event"));
    return check_cuda(cudaEventCreate(&l->end), "making an event");
}

static void close_library(void *state) {
    library *l = state;
    if (l->handle) {
        use_stream(l, NULL);
        cudnnDestroy(l->handle);
    }
    if (l->end) cudaEventDestroy(l->end);
    if (l->start) cudaEventDestroy(l->start);
    if (l->stream) cudaStreamDestroy(l->stream);
    free(l);
}

/* ---- Offers ---- */

static bool reads_f32(const peer_shape *shape) {
    const int32_t types[PEER_TENSORS] = {shape->x.type, shape->w.type, shape->y.type};
    for (int tensor = 0; tensor < PEER_TENSORS; tensor++)
        if (tensor != peer_written_tensor(shape->operation) && types[tensor] == CVK_F32) return true;
    return false;
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    problem *p = *described = calloc(1, sizeof *p);
    if (!p) return PEER_OUT_OF_MEMORY();
    p->library = state;
    p->operation = shape->operation;
    if (reads_f32(shape)) /* tensor cores would round it to TF32 */
        p->barred_notes = 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE | 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
    PEER_TRY(use_stream(p->library, p->library->stream));
    return make_graph(p->library->handle, shape, p->graph);
}

static void forget(void *described) {
    problem *p = described;
    select_device(p->library);
    for (int i = 0; i < LISTS; i++) {
        destroy_descriptors(LIST_LENGTH, p->lists[i].configs);
        destroy_descriptors(1, &p->lists[i].heuristic);
    }
    destroy_descriptors(GRAPH_PARTS, p->graph);
    free(p);
}

static cvk_status fetch_list(const problem *p, cudnnBackendHeurMode_t mode, offer_list *list) {
    const attribute attributes[] = {
        {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &p->graph[GRAPH_WHOLE]},
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, "a heuristic", attributes, &list->heuristic));
    PEER_TRY(create_descriptors(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, LIST_LENGTH, list->configs));
    int64_t count = 0;
    PEER_TRY(check_cudnn(cudnnBackendGetAttribute(list->heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, LIST_LENGTH, &count, list->configs),
                         "to list its engines"));
    list->count = count < LIST_LENGTH ? count : LIST_LENGTH;
    return CVK_OK;
}

static cvk_status next_config(problem *p, descriptor *config) {
    cvk_status last_fetch = CVK_OK; /* a heuristic that refuses the graph leaves an empty list */
    while (!p->fetched || p->lists[p->fetched - 1].taken == p->lists[p->fetched - 1].count) {
        if (p->fetched == LISTS) {
            PEER_TRY(last_fetch);
            return PEER_FAIL(CVK_UNSUPPORTED, "its heuristics list no engine%s",
                             p->barred_any ? " that keeps full f32 precision" : "");
        }
        PEER_TRY(use_stream(p->library, p->library->stream));
        last_fetch = fetch_list(p, list_modes[p->fetched], &p->lists[p->fetched]);
        p->fetched++;
    }
    offer_list *list = &p->lists[p->fetched - 1];
    *config = list->configs[list->taken++];
    return CVK_OK;
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    problem *p = described;
    descriptor config;
    for (;;) {
        uint32_t notes;
        PEER_TRY(next_config(p, &config));
        PEER_TRY(read_config(config, offer, &notes));
        if (!(notes & p->barred_notes)) break;
        p->barred_any = true;
    }
    candidate *c = offer->state = malloc(sizeof *c);
    if (!c) return PEER_OUT_OF_MEMORY();
    *c = (candidate){.library = p->library, .operation = p->operation, .config = config};
    return CVK_OK;
}

static void discard(void *offer) {
    candidate *c = offer;
    select_device(c->library);
    destroy_descriptors(1, &c->plan);
    free(c);
}

static cvk_status build(void *offer, peer_plan *plan) {
    candidate *c = offer;
    PEER_TRY(use_stream(c->library, c->library->stream));
    const attribute attributes[] = {
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &c->library->handle},
        {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &c->config},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "a plan", attributes, &c->plan));
    int64_t bytes = 0;
    PEER_TRY(check_cudnn(
        cudnnBackendGetAttribute(c->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, NULL, &bytes),
        "to size a workspace"));
    plan->workspace_bytes = (uint64_t)bytes;
    return CVK_OK;
}

/* ---- Running ---- */

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    const candidate *c = offer;
    PEER_TRY(use_stream(c->library, stream));
    const int64_t ids[PEER_TENSORS] = {[PEER_X] = X_ID, [PEER_W] = W_ID, [PEER_Y] = Y_ID};
    const void *pointers[PEER_TENSORS];
    for (int tensor = 0; tensor < PEER_TENSORS; tensor++)
        pointers[tensor] = peer_tensor_memory(c->operation, buffers, tensor);
    const attribute attributes[] = {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, pointers},
                                    {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, ids},
                                    {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &buffers->workspace},
                                    {0}};
    descriptor pack;
    PEER_TRY(make_descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, "the buffers", attributes, &pack));
    const cvk_status status = check_cudnn(cudnnBackendExecute(c->library->handle, c->plan, pack), "to run a plan");
    destroy_descriptors(1, &pack);
    return status;
}

/* The capture always ends, so a plan that breaks it leaves the stream fit for the next. */
static cvk_status capture(candidate *c, const peer_buffers *buffers, cudaGraphExec_t *replay) {
    cudaStream_t stream = c->library->stream;
    PEER_TRY(check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture"));
    const cvk_status launched = launch(c, buffers, stream);
    cudaGraph_t graph = NULL;
    cudaError_t error = cudaStreamEndCapture(stream, &graph);
    if (launched == CVK_OK && error == cudaSuccess) error = cudaGraphInstantiateWithFlags(replay, graph, 0);
    if (graph) cudaGraphDestroy(graph);
    return check_cuda(error, "capturing a plan") == CVK_OK ? launched : CVK_UNSUPPORTED;
}

static void CUDART_CB hold_stream(void *unused) {
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

/* The stream is held while the rest is queued, so that the host's own time stays outside the two events. */
static cvk_status time_replay(const library *l, cudaGraphExec_t replay, double *seconds) {
    const char *const doing = "timing a plan";
    PEER_TRY(check_cuda(cudaLaunchHostFunc(l->stream, hold_stream, NULL), doing));
    PEER_TRY(check_cuda(cudaEventRecord(l->start, l->stream), doing));
    PEER_TRY(check_cuda(cudaGraphLaunch(replay, l->stream), doing));
    PEER_TRY(check_cuda(cudaEventRecord(l->end, l->stream), doing));
    PEER_TRY(check_cuda(cudaEventSynchronize(l->end), doing));
    float milliseconds = 0;
    PEER_TRY(check_cuda(cudaEventElapsedTime(&milliseconds, l->start, l->end), doing));
    *seconds = fmin(*seconds, 1e-3 * milliseconds);
    return CVK_OK;
}

/* From a graph, as cvk_time runs it: a plan of many launches is much slower without one. A graph's first replay also
 * uploads it, which matters to a short plan. */
static cvk_status time_graph(const library *l, cudaGraphExec_t replay, double *seconds) {
    *seconds = INFINITY;
    PEER_TRY(time_replay(l, replay, seconds));
    return *seconds < REPLAY_TWICE_SECONDS ? time_replay(l, replay, seconds) : CVK_OK;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The first launch may load kernels, so it is not captured. The loading is over when it returns, which makes the wait
 * that follows a lower bound on a call's time: enough to spare a very slow plan its second call. */
static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    const library *l = ((const candidate *)offer)->library;
    const cvk_status launched = launch(offer, buffers, l->stream);
    const double start = now();
    PEER_TRY(check_cuda(cudaStreamSynchronize(l->stream), "running a plan"));
    PEER_TRY(launched);
    if (rough) rough->seconds = now() - start;
    cudaGraphExec_t replay = NULL;
    PEER_TRY(capture(offer, buffers, &replay));
    const cvk_status status = rough && rough->seconds <= rough->limit ? time_graph(l, replay, &rough->seconds) : CVK_OK;
    cudaGraphExecDestroy(replay);
    return status;
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = forget,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .build = build,
                                         .try_out = try_out,
                                         .launch = launch};
