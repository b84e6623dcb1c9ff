#include "plan.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/numbers.h"
#include "cuda/trial.h"
#include "forms.h"

void start_source(problem *p, graph_form form, const peer_shape *shape, source *s) {
    s->form = form;
    s->graph = (graph){.library = p->library, .shape = shape, .constants = &p->constants};
    s->legacy = (legacy_call){.library = p->library, .shape = shape, .constants = &p->constants};
}

void destroy_source(source *s) {
    legacy_destroy(&s->legacy);
    destroy_walk(&s->engines);
    destroy_graph(&s->graph);
}

/* Plans the first engine that builds, of those with this recipe unless it is NULL. */
static cvk_status plan_first(source *s, const char *recipe, descriptor *plan, uint64_t *workspace_bytes) {
    if (!s->graph.whole) PEER_TRY(make_graph(&s->graph, s->form));
    char refusal[PEER_MESSAGE_BYTES] = "";
    for (;;) {
        peer_offer offer = {0};
        descriptor config;
        const cvk_status status = next_engine(&s->graph, &s->engines, &offer, &config);
        if (status != CVK_OK) return refusal[0] ? PEER_FAIL(status, "%s", refusal) : status;
        if (recipe && strcmp(recipe, offer.recipe) != 0) continue;
        if (make_plan(s->graph.library->handle, config, plan, workspace_bytes) == CVK_OK) return CVK_OK;
        snprintf(refusal, sizeof refusal, "%s", peer_last_error());
    }
}

cvk_status require_pass(problem *p) {
    const cvk_status status = p->pass ? CVK_OK : plan_first(&p->pass_source, NULL, &p->pass, &p->pass_workspace_bytes);
    return status == CVK_OK ? CVK_OK : PEER_FAIL(status, "no separate pass: %s", peer_last_error());
}

/* ---- Building ---- */

static bool is_unplanned(const candidate *c) { return !c->algorithm && !c->plan && !c->refusal[0]; }

static void plan_engine(candidate *c, cudnnHandle_t handle) {
    if (select_device(&c->problem->library->gpu) != CVK_OK ||
        make_plan(handle, c->config, &c->plan, &c->workspace_bytes) != CVK_OK)
        snprintf(c->refusal, sizeof c->refusal, "%s", peer_last_error());
}

/* cuDNN does not let threads share a handle. Returns how many there are, which is fewer if one cannot be made. */
static int make_compilers(problem *p) {
    int count = 0;
    for (; count < p->library->threads && count < MAX_COMPILED; count++) {
        if (p->compilers[count]) continue;
        cudnnHandle_t made;
        if (cudnnCreate(&made) != CUDNN_STATUS_SUCCESS) break;
        p->compilers[count] = made;
    }
    return count;
}

/* Each takes a second or two, so all that are listed by now are compiled together. */
static void compile_engines(problem *p) {
    const int threads = make_compilers(p);
    if (!threads) return;
#pragma omp parallel num_threads(threads)
#pragma omp single
    for (candidate *c = p->candidates; c; c = c->next) {
        if (!c->compiles || !is_unplanned(c)) continue;
#pragma omp task firstprivate(c)
        plan_engine(c, p->compilers[omp_get_thread_num()]);
    }
}

/* They lead the workspace. */
static uint64_t sums_bytes(const problem *p) {
    const peer_tensor *sums = &p->bare_shape.y;
    uint64_t elements = 1;
    for (int64_t axis = 0; axis < 2 + p->shape.rank; axis++) elements += (sums->sizes[axis] - 1) * sums->strides[axis];
    return peer_align(elements * check_format_of(sums->type)->bytes);
}

cvk_status build(void *offer, peer_plan *plan) {
    candidate *c = offer;
    problem *p = c->problem;
    PEER_TRY(use_stream(p->library, p->library->gpu.stream));
    if (is_unplanned(c) && c->compiles) compile_engines(p);
    if (is_unplanned(c)) plan_engine(c, p->library->handle);
    if (c->refusal[0]) return PEER_FAIL(CVK_UNSUPPORTED, "%s: %s", c->engine, c->refusal);
    plan->packed_filter_bytes = packed_filter_bytes(&p->shape);
    plan->workspace_bytes = c->workspace_bytes;
    if (c->source->is_separate) plan->workspace_bytes += sums_bytes(p) + p->pass_workspace_bytes;
    return CVK_OK;
}

static void destroy_plan(candidate *c) {
    destroy_descriptors(1, &c->plan);
    if (c->remade) destroy_source(c->remade);
    free(c->remade);
}

/* Plans the same engine on a graph with the alphas now loaded. */
static cvk_status remake(candidate *c) {
    source *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return PEER_OUT_OF_MEMORY();
    start_source(c->problem, c->source->form, &c->problem->shape, fresh);
    descriptor plan = NULL;
    uint64_t bytes = 0;
    if (plan_first(fresh, c->engine, &plan, &bytes) != CVK_OK || bytes > c->workspace_bytes) {
        destroy_descriptors(1, &plan);
        destroy_source(fresh);
        free(fresh);
        return PEER_FAIL(CVK_UNSUPPORTED, "%s does not take the new scales in the same workspace: %s", c->engine,
                         peer_last_error());
    }
    destroy_plan(c);
    c->source = c->remade = fresh;
    c->plan = plan;
    return CVK_OK;
}

void discard(void *offer) {
    candidate *c = offer, **link = &c->problem->candidates;
    while (*link != c) link = &(*link)->next;
    *link = c->next;
    select_device(&c->problem->library->gpu);
    destroy_plan(c);
    free(c);
}

/* ---- Running ---- */

cvk_status pack_filter(void *offer, const void *filter, void *packed) {
    return legacy_reorder_filter(&((candidate *)offer)->source->legacy, filter, packed);
}

static cvk_status convolve(candidate *c, const peer_buffers *buffers, cudaStream_t stream) {
    if (c->algorithm) return legacy_run(&c->source->legacy, c->algorithm, c->workspace_bytes, buffers, stream);
    if (is_stale(&c->source->graph)) PEER_TRY(remake(c));
    return run_plan(&c->source->graph, c->plan, buffers, stream);
}

cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    candidate *c = offer;
    if (!c->source->is_separate) return convolve(c, buffers, stream);
    const problem *p = c->problem;
    peer_buffers first = *buffers, second = *buffers;
    second.a = first.out = buffers->workspace;
    second.workspace = first.workspace = (char *)buffers->workspace + sums_bytes(p);
    PEER_TRY(convolve(c, &first, stream));
    return run_plan(&p->pass_source.graph, p->pass, &second, stream);
}

cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    const candidate *c = offer;
    const trial t = {.gpu = &c->problem->library->gpu, .launch = launch, .offer = offer, .buffers = buffers};
    const cvk_status status = run_trial(&t, rough);
    if (status != CVK_OK) return PEER_FAIL(status, "%s: %s", c->engine, peer_last_error());
    c->problem->has_fused_plan |= !c->source->is_separate;
    return CVK_OK;
}
