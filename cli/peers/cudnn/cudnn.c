/* cuDNN 9. The offers are the graph API's engine configurations, then the legacy API's algorithms: the heuristics may
 * leave out an FFT or Winograd that is the fastest, and some integer problems have no graph. An epilogue is offered
 * fused in both APIs, and as a separate pass only if none of those plans runs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forms.h"
#include "plan.h"

static const char *version(void) {
    static char text[64];
    const size_t number = cudnnGetVersion();
    snprintf(text, sizeof text, "%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100);
    return text;
}

static source *add_source(problem *p, graph_form form) {
    source *s = &p->sources[p->source_count++];
    start_source(p, form, form == FORM_BARE && peer_has_epilogue(&p->shape) ? &p->bare_shape : &p->shape, s);
    s->is_separate = s->graph.shape == &p->bare_shape;
    return s;
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    problem *p = *described = calloc(1, sizeof *p);
    if (!p) return PEER_OUT_OF_MEMORY();
    p->library = state;
    PEER_TRY(adapt_shape(shape, &p->shape));
    if (peer_has_epilogue(shape)) {
        p->bare_shape = without_epilogue(&p->shape);
        start_source(p, FORM_PASS, &p->shape, &p->pass_source);
        /* With channel scales, the classic form has only fallback engines. */
        const bool chain_leads = shape->features & CVK_CHANNEL_SCALES;
        add_source(p, chain_leads ? FORM_CHAIN : FORM_CLASSIC);
        add_source(p, chain_leads ? FORM_CLASSIC : FORM_CHAIN);
        add_source(p, FORM_CLASSIC)->is_legacy = true;
    }
    add_source(p, FORM_BARE);
    add_source(p, FORM_BARE)->is_legacy = true;
    return CVK_OK;
}

static void forget(void *described) {
    problem *p = described;
    select_device(&p->library->gpu);
    destroy_descriptors(1, &p->pass);
    destroy_source(&p->pass_source);
    for (int i = 0; i < p->source_count; i++) destroy_source(&p->sources[i]);
    destroy_constants(&p->constants);
    for (int i = 0; i < MAX_COMPILED && p->compilers[i]; i++) cudnnDestroy(p->compilers[i]);
    free(p);
}

static cvk_status load_epilogue(void *described, const peer_epilogue *epilogue) {
    problem *p = described;
    return load_constants(p->library, &p->shape, epilogue, &p->constants);
}

/* ---- Offers ---- */

/* Puts the manner of the epilogue ahead of the offer's recipe. */
static cvk_status hand_over(const candidate *made, peer_offer *offer) {
    candidate *c = offer->state = malloc(sizeof *c);
    if (!c) return PEER_OUT_OF_MEMORY();
    problem *p = made->problem;
    *c = *made;
    c->next = p->candidates;
    p->candidates = c;
    memcpy(c->engine, offer->recipe, sizeof c->engine);
    const source *s = c->source;
    const char *manner = s->is_separate ? "separate " : s->form == FORM_BARE ? "" : "fused ";
    snprintf(offer->recipe, sizeof offer->recipe, "%s%s%.200s", manner, s->form == FORM_CHAIN ? "chain " : "",
             c->engine);
    offer->engine = offer->engine * MAX_SOURCES + (s - p->sources); /* each source numbers its own */
    return CVK_OK;
}

/* The classic form may name a residual that is not there, which only the precompiled engines know to leave unread. The
 * fallback list's engines are the slowest to compile and to run, so they count only where nothing is precompiled. */
static bool is_worth_compiling(const problem *p, const source *s) {
    if (s->form == FORM_CLASSIC) return false;
    int compiled = 0;
    bool has_precompiled = false;
    for (const candidate *c = p->candidates; c; c = c->next) {
        compiled += c->compiles && c->source == s;
        has_precompiled |= !c->compiles && c->plan && c->source != s;
    }
    return s->form == FORM_BARE || (compiled < MAX_COMPILED && !(has_precompiled && s->engines.fetched == LISTS));
}

static cvk_status offer_engine(problem *p, source *s, peer_offer *offer) {
    if (!s->graph.whole) PEER_TRY(make_graph(&s->graph, s->form));
    candidate made = {.problem = p, .source = s};
    do {
        PEER_TRY(next_engine(&s->graph, &s->engines, offer, &made.config));
        made.compiles = s->engines.last_compiles;
    } while (made.compiles && !is_worth_compiling(p, s));
    made.compiles &= s->form != FORM_BARE; /* those are built one by one, as the search reaches them */
    return hand_over(&made, offer);
}

static cvk_status offer_algorithm(problem *p, source *s, const legacy_algorithm *algorithm, peer_offer *offer) {
    size_t bytes;
    PEER_TRY(legacy_workspace(&s->legacy, algorithm, &bytes));
    offer->engine = algorithm->number;
    snprintf(offer->recipe, sizeof offer->recipe, "%s", algorithm->name);
    return hand_over(&(candidate){.problem = p, .source = s, .algorithm = algorithm, .workspace_bytes = bytes}, offer);
}

static cvk_status offer_next_algorithm(problem *p, source *s, peer_offer *offer) {
    char first_refusal[PEER_MESSAGE_BYTES] = "";
    for (const legacy_algorithm *next; (next = legacy_algorithm_at(p->shape.operation, s->algorithms_listed));) {
        s->algorithms_listed++;
        const cvk_status status = offer_algorithm(p, s, next, offer);
        if (status != CVK_UNSUPPORTED) return status;
        if (!first_refusal[0]) snprintf(first_refusal, sizeof first_refusal, "%s", peer_last_error());
    }
    return PEER_FAIL(CVK_UNSUPPORTED, "%s", first_refusal);
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    problem *p = described;
    for (; p->current < p->source_count; p->current++) {
        source *s = &p->sources[p->current];
        if (s->is_separate && p->has_fused_plan) break;
        cvk_status status = s->is_separate ? require_pass(p) : CVK_OK;
        if (status == CVK_OK) status = s->is_legacy ? offer_next_algorithm(p, s, offer) : offer_engine(p, s, offer);
        if (status != CVK_UNSUPPORTED) return status;
        const size_t used = strlen(p->refusals);
        if (!strstr(p->refusals, peer_last_error()))
            snprintf(p->refusals + used, sizeof p->refusals - used, "%s%s", used ? "; " : "", peer_last_error());
        if (s->is_separate && !p->pass) break;
    }
    return PEER_FAIL(CVK_UNSUPPORTED, "%s", p->refusals);
}

static bool has_namesake(int32_t operation, const char *family) { return legacy_namesake(operation, family) != NULL; }

/* Fused if the algorithm can be. */
static cvk_status namesake(void *described, const char *family, peer_offer *offer) {
    problem *p = described;
    cvk_status status = CVK_UNSUPPORTED;
    for (source *s = p->sources; status == CVK_UNSUPPORTED && s < p->sources + p->source_count; s++) {
        if (!s->is_legacy) continue;
        if (s->is_separate) {
            char refusal[PEER_MESSAGE_BYTES];
            snprintf(refusal, sizeof refusal, "%s", peer_last_error());
            if (require_pass(p) != CVK_OK) return PEER_FAIL(CVK_UNSUPPORTED, "%s; %s", refusal, peer_last_error());
        }
        status = offer_algorithm(p, s, legacy_namesake(p->shape.operation, family), offer);
    }
    return status;
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = forget,
                                         .load_epilogue = load_epilogue,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .has_namesake = has_namesake,
                                         .namesake = namesake,
                                         .build = build,
                                         .try_out = try_out,
                                         .pack_filter = pack_filter,
                                         .launch = launch};
