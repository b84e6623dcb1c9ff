/* cuBLAS: the bare product that a forward convolution amounts to, with no gathering of windows and no epilogue. For
 * each order of the result, the offers are cublasGemmStridedBatchedEx and then cuBLASLt's heuristic list. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/trial.h"
#include "product.h"

typedef struct {
    const library *library;
    operands operands;
    product products[SIDES]; /* by the side that leads */
    int leader, listed;      /* the next offer; cuBLASLt's count from 1 */
} problem;

typedef struct {
    problem *problem;
    const product *product;
    const cublasLtMatmulHeuristicResult_t *algorithm;
    int32_t next_set;
    char recipe[PEER_RECIPE_BYTES];
} candidate;

static const char *version(void) {
    static char text[64];
    const size_t number = cublasLtGetVersion();
    snprintf(text, sizeof text, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
    return text;
}

static cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state) {
    (void)context;
    library *l = *state = calloc(1, sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    if (open_gpu(device->ordinal, &l->gpu) == CVK_OK && CALL_CUBLAS(cublasCreate, &l->handle) == CVK_OK &&
        CALL_CUBLAS(cublasLtCreate, &l->lt) == CVK_OK)
        return CVK_OK;
    return PEER_FAIL(CVK_NO_DEVICE, "%s; `make peers` or pip's nvidia-cublas (or -cu12) brings a cuBLAS",
                     peer_last_error());
}

static void close_library(void *state) {
    library *l = state;
    select_device(&l->gpu);
    if (l->lt) cublasLtDestroy(l->lt);
    if (l->handle) {
        cublasSetStream(l->handle, NULL); /* the last launch's may be gone */
        cublasDestroy(l->handle);
    }
    close_gpu(&l->gpu);
    free(l);
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    problem *p = *described = calloc(1, sizeof *p);
    if (!p) return PEER_OUT_OF_MEMORY();
    p->library = state;
    for (int side = 0; side < SIDES; side++)
        p->products[side] = (product){.library = state, .operands = &p->operands, .leader = side};
    return size_operands(shape, &p->operands);
}

static void forget(void *described) {
    problem *p = described;
    select_device(&p->library->gpu);
    for (int side = 0; side < SIDES; side++) destroy_product(&p->products[side]);
    destroy_operands(&p->operands);
    free(p);
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    problem *p = described;
    if (p->leader < SIDES && p->listed == 1 && list_algorithms(&p->products[p->leader]) != CVK_OK)
        return CVK_FAILED; /* passing over the list in silence would handicap cuBLAS */
    if (p->leader < SIDES && p->listed > p->products[p->leader].algorithm_count) {
        p->leader++;
        p->listed = 0;
    }
    if (p->leader == SIDES) return PEER_FAIL(CVK_UNSUPPORTED, "it has no other algorithm");
    candidate *c = offer->state = malloc(sizeof *c);
    if (!c) return PEER_OUT_OF_MEMORY();
    const product *chosen = &p->products[p->leader];
    const int rank = p->listed++;
    *c = (candidate){.problem = p, .product = chosen, .algorithm = rank ? &chosen->algorithms[rank - 1] : NULL};
    const char *order = p->leader == FILTERS ? "nhwc" : "nchw";
    if (rank)
        snprintf(c->recipe, sizeof c->recipe, "LtMatmul%d y:%s", rank - 1, order);
    else
        snprintf(c->recipe, sizeof c->recipe, "GemmStridedBatchedEx y:%s", order);
    snprintf(offer->recipe, sizeof offer->recipe, "%s", c->recipe);
    offer->engine = rank * SIDES + p->leader;
    return CVK_OK;
}

static cvk_status build(void *offer, peer_plan *plan) {
    const candidate *c = offer;
    plan->output = PEER_SELF_CHECKED;
    plan->workspace_bytes = c->algorithm ? c->algorithm->workspaceSize : WORKSPACE_BYTES;
    PEER_TRY(select_device(&c->problem->library->gpu));
    return fill_operands(&c->problem->operands);
}

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    candidate *c = offer;
    const product_call call = {
        .algorithm = c->algorithm, .set = c->next_set, .workspace = buffers->workspace, .stream = stream};
    c->next_set = (c->next_set + 1) % c->problem->operands.sets;
    return multiply(c->product, &call);
}

/* The trial's first launch is on the next set, whose results are spoilt first so that no earlier plan's can pass. */
static cvk_status try_and_verify(candidate *c, const peer_buffers *buffers, peer_rough_time *rough) {
    const gpu *g = &c->problem->library->gpu;
    const operands *o = &c->problem->operands;
    const int32_t set = c->next_set;
    PEER_TRY(select_device(g));
    PEER_TRY(check_cuda(cudaMemsetAsync(result_memory(o, set), 0x7f, o->result_bytes, g->stream), "spoiling a result"));
    PEER_TRY(run_trial(&(trial){.gpu = g, .launch = launch, .offer = c, .buffers = buffers}, rough));
    return verify_results(o, set, c->product->leader);
}

static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    candidate *c = offer;
    const cvk_status status = try_and_verify(c, buffers, rough);
    return status == CVK_OK ? CVK_OK : PEER_FAIL(status, "%s: %s", c->recipe, peer_last_error());
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = forget,
                                         .next_offer = next_offer,
                                         .discard = free,
                                         .build = build,
                                         .try_out = try_out,
                                         .launch = launch};
