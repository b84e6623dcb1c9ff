/* Runs a convolution on this program's own CUDA stream and buffers, captures it in a CUDA graph, and checks the
 * results. It is plain C: link it with convkit and the CUDA runtime. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "convkit.h"

enum { N = 2, C = 16, K = 32, SIDE = 12, TAPS = 3, OUT_SIDE = SIDE - TAPS + 1 };
enum { REPLAYS = 2, EXIT_SKIPPED = 77 };

/* Channels last. */
static float x[N][SIDE][SIDE][C], w[K][TAPS][TAPS][C], y[N][OUT_SIDE][OUT_SIDE][K];

static void check(cvk_status status) {
    if (status == CVK_OK) return;
    fprintf(stderr, "convkit: %s\n", cvk_last_error());
    exit(EXIT_FAILURE);
}

static void check_cuda(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(EXIT_FAILURE);
}

static void *device_buffer(size_t bytes) {
    void *buffer;
    check_cuda(cudaMalloc(&buffer, bytes));
    return buffer;
}

/* Small whole numbers, whose sums are exact in any order. Each call gives new ones. */
static void upload_random(void *device, float *host, size_t bytes, cudaStream_t stream) {
    static uint32_t state = 1;
    for (size_t i = 0; i < bytes / sizeof *host; i++) {
        state = state * 1664525 + 1013904223;
        host[i] = (float)(state >> 29) - 4;
    }
    check_cuda(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream));
}

static float expected(int n, int row, int column, int k) {
    float sum = 0;
    for (int r = 0; r < TAPS; r++)
        for (int s = 0; s < TAPS; s++)
            for (int c = 0; c < C; c++) sum += x[n][row + r][column + s][c] * w[k][r][s][c];
    return sum;
}

static int count_wrong(const char *title, const void *device_y, cudaStream_t stream) {
    check_cuda(cudaMemcpyAsync(y, device_y, sizeof y, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    int wrong = 0;
    for (int n = 0; n < N; n++)
        for (int row = 0; row < OUT_SIDE; row++)
            for (int column = 0; column < OUT_SIDE; column++)
                for (int k = 0; k < K; k++) wrong += y[n][row][column][k] != expected(n, row, column, k);
    printf("%s: %d of %d results are wrong\n", title, wrong, N * OUT_SIDE * OUT_SIDE * K);
    return wrong;
}

/* Planning may compile and allocate, so it comes before any capture. */
static cvk_plan *make_plan(cvk_context *context) {
    const cvk_problem problem = {
        .size = sizeof problem,
        .rank = 2,
        .n = N,
        .c = C,
        .k = K,
        .input = {SIDE, SIDE},
        .filter = {TAPS, TAPS},
        .x = {.type = CVK_F32, .layout = CVK_NHWC},
    };
    /* Winograd and FFT would round, and this program compares exactly. */
    const cvk_plan_options options = {.size = sizeof options, .flags = CVK_NO_TRANSFORMS};
    cvk_plan *plan;
    check(cvk_plan_create(context, &problem, &options, &plan));
    return plan;
}

/* The graph keeps the addresses in `args`, and uses the plan's kernels. */
static cudaGraphExec_t capture(const cvk_plan *plan, const cvk_args *args) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check_cuda(cudaStreamBeginCapture(args->stream, cudaStreamCaptureModeGlobal));
    check(cvk_run(plan, args));
    check_cuda(cudaStreamEndCapture(args->stream, &graph));
    check_cuda(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    check_cuda(cudaGraphDestroy(graph));
    return replay;
}

static int run_and_replay(const cvk_plan *plan, cudaStream_t stream) {
    cvk_plan_info info = {.size = sizeof info};
    check(cvk_plan_describe(plan, &info));
    printf("%s\n", info.recipe);
    void *device_x = device_buffer(sizeof x), *device_w = device_buffer(sizeof w);
    const cvk_args args = {
        .size = sizeof args,
        .stream = stream,
        .a = device_x,
        .b = device_w,
        .out = device_buffer(sizeof y),
        .workspace = device_buffer(info.workspace_bytes),
        .workspace_bytes = info.workspace_bytes,
    };

    upload_random(device_x, (float *)x, sizeof x, stream);
    upload_random(device_w, (float *)w, sizeof w, stream);
    check(cvk_run(plan, &args));
    int wrong = count_wrong("stream", args.out, stream);

    cudaGraphExec_t replay = capture(plan, &args);
    for (int i = 0; i < REPLAYS; i++) {
        upload_random(device_x, (float *)x, sizeof x, stream);
        check_cuda(cudaGraphLaunch(replay, stream));
        wrong += count_wrong("graph", args.out, stream);
    }

    check_cuda(cudaGraphExecDestroy(replay));
    check_cuda(cudaFree(device_x));
    check_cuda(cudaFree(device_w));
    check_cuda(cudaFree(args.out));
    check_cuda(cudaFree(args.workspace));
    return wrong;
}

int main(void) {
    const cudaError_t error = cudaSetDevice(0);
    if (error != cudaSuccess) {
        printf("Skipped: the CUDA runtime finds no GPU (%s)\n", cudaGetErrorString(error));
        return EXIT_SKIPPED;
    }
    cudaStream_t stream;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    /* convkit uses the device's primary context, as the runtime does, so they share streams and memory. */
    const cvk_context_options options = {.size = sizeof options, .device = "cuda:0"};
    cvk_context *context;
    check(cvk_context_create(&options, &context));
    cvk_plan *plan = make_plan(context);
    const int wrong = run_and_replay(plan, stream);

    cvk_plan_destroy(plan);
    cvk_context_destroy(context);
    check_cuda(cudaStreamDestroy(stream));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
