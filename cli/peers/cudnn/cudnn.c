/* cuDNN 9. The offers are the graph API's engine configurations, then the legacy API's algorithms: the heuristics may
 * leave out an FFT or Winograd that is the fastest, and some integer problems have no graph. */
#include <stdio.h>
#include <stdlib.h>

#include "engines.h"
#include "forms.h"
#include "legacy.h"
#include "trial.h"

typedef struct {
    const library *library;
    peer_shape shape;
    graph graph; /* made for the first offer, as namesakes need none */
    engine_walk engines;
    char graph_refusal[PEER_MESSAGE_BYTES]; /* why there are no more engines; empty while there may be */
    legacy_call legacy;
    int algorithms_listed;
} problem;

typedef struct {
    problem *problem;
    descriptor config; /* belongs to the problem */
    descriptor plan;
    const legacy_algorithm *algorithm; /* if not NULL, in place of the two above */
    size_t workspace_bytes;            /* the algorithm's */
} candidate;

static const char *version(void) {
    static char text[64];
    const size_t number = cudnnGetVersion();
    snprintf(text, sizeof text, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
    return text;
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    problem *p = *described = calloc(1, sizeof *p);
    if (!p) return PEER_OUT_OF_MEMORY();
    p->library = state;
    p->legacy = (legacy_call){.library = state, .shape = &p->shape};
    return adapt_shape(shape, &p->shape);
}

static void forget(void *described) {
    problem *p = described;
    select_device(p->library);
    legacy_destroy(&p->legacy);
    destroy_walk(&p->engines);
    destroy_graph(&p->graph);
    free(p);
}

/* ---- Offers ---- */

static cvk_status hand_over(candidate made, peer_offer *offer) {
    candidate *c = offer->state = malloc(sizeof *c);
    if (!c) return PEER_OUT_OF_MEMORY();
    *c = made;
    return CVK_OK;
}

static cvk_status offer_engine(problem *p, peer_offer *offer) {
    if (!p->graph.parts[GRAPH_WHOLE]) PEER_TRY(make_graph(p->library, &p->shape, &p->graph));
    candidate made = {.problem = p};
    PEER_TRY(next_engine(&p->graph, &p->engines, offer, &made.config));
    return hand_over(made, offer);
}

static cvk_status offer_algorithm(problem *p, const legacy_algorithm *algorithm, peer_offer *offer) {
    candidate made = {.problem = p, .algorithm = algorithm};
    PEER_TRY(legacy_workspace(&p->legacy, algorithm, &made.workspace_bytes));
    offer->engine = -1 - algorithm->number; /* apart from the graph API's */
    snprintf(offer->recipe, sizeof offer->recipe, "%s", algorithm->name);
    return hand_over(made, offer);
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    problem *p = described;
    if (!p->graph_refusal[0]) {
        const cvk_status status = offer_engine(p, offer);
        if (status != CVK_UNSUPPORTED) return status;
        snprintf(p->graph_refusal, sizeof p->graph_refusal, "%s", peer_last_error());
    }
    char first_refusal[PEER_MESSAGE_BYTES] = "";
    for (const legacy_algorithm *next; (next = legacy_algorithm_at(p->shape.operation, p->algorithms_listed));) {
        p->algorithms_listed++;
        const cvk_status status = offer_algorithm(p, next, offer);
        if (status != CVK_UNSUPPORTED) return status;
        if (!first_refusal[0]) snprintf(first_refusal, sizeof first_refusal, "%s", peer_last_error());
    }
    return PEER_FAIL(CVK_UNSUPPORTED, "%s; %s", p->graph_refusal, first_refusal);
}

static bool has_namesake(int32_t operation, const char *family) { return legacy_namesake(operation, family) != NULL; }

static cvk_status namesake(void *described, const char *family, peer_offer *offer) {
    problem *p = described;
    return offer_algorithm(p, legacy_namesake(p->shape.operation, family), offer);
}

static void discard(void *offer) {
    candidate *c = offer;
    select_device(c->problem->library);
    destroy_descriptors(1, &c->plan);
    free(c);
}

/* ---- Plans ---- */

static cvk_status build(void *offer, peer_plan *plan) {
    candidate *c = offer;
    const peer_tensor *filter = &c->problem->shape.w;
    if (is_reordered(filter)) plan->packed_filter_bytes = (uint64_t)filter->sizes[0] * filter->strides[0];
    if (!c->algorithm) return make_plan(&c->problem->graph, c->config, &c->plan, &plan->workspace_bytes);
    plan->workspace_bytes = c->workspace_bytes;
    return CVK_OK;
}

static cvk_status pack_filter(void *offer, const void *filter, void *packed) {
    return legacy_reorder_filter(&((candidate *)offer)->problem->legacy, filter, packed);
}

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    const candidate *c = offer;
    return c->algorithm ? legacy_run(&c->problem->legacy, c->algorithm, c->workspace_bytes, buffers, stream)
                        : run_plan(&c->problem->graph, c->plan, buffers, stream);
}

static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    const library *l = ((const candidate *)offer)->problem->library;
    return run_trial(&(trial){.library = l, .launch = launch, .offer = offer, .buffers = buffers}, rough);
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = forget,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .has_namesake = has_namesake,
                                         .namesake = namesake,
                                         .build = build,
                                         .try_out = try_out,
                                         .pack_filter = pack_filter,
                                         .launch = launch};
