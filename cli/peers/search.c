/* Chooses among a peer's offers. The first pick is the first that runs, unless another favourite beats it. For the
 * fastest, one rough call of each offer gives a shortlist, and cvk_time ranks that. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

enum { SHORTLIST = 16, REPEATS = 3 };
static const uint64_t MAX_WORKSPACE = UINT64_C(8) << 30;
/* A rough time errs by a share and by a few microseconds. The first pick gets more benefit of the doubt. */
static const double CLOSE_RATIO = 1.25, CLOSE_SECONDS = 4e-6, FIRST_PICK_RATIO = 3;
static const double SLOW_SECONDS = 0.05, HOPELESS_SECONDS = 1, HOPELESS_RATIO = 20;
static const double SINGLE_CALL_SECONDS = 20e-3; /* past this, cvk_time would only repeat the rough call */

typedef enum { LISTED, BUILT, DROPPED } stage;

typedef struct candidate {
    peer_plan plan; /* first, so that a plan leads back to its candidate */
    peer_offer offer;
    peer_search *search;
    struct candidate *next;
    stage stage;
    uint64_t workspace_limit;
    double rough_seconds; /* infinite until measured */
    char *packed_filters; /* one for each buffer set, while a choice is being made */
} candidate;

struct peer_search {
    peer_library *peer;
    void *problem;
    peer_shape shape;
    uint64_t workspace_limit; /* the caller's */
    candidate *candidates;    /* in the peer's order */
    candidate *namesakes;     /* which take no part in the other choices */
    bool listed_all;
    candidate *first_pick, *fastest;
    double best_rough_seconds;
    char refusal[PEER_MESSAGE_BYTES]; /* the first reason given for having no plan */
    void *workspace;                  /* shared by the candidates, while a choice is being made */
    uint64_t workspace_bytes;
    int32_t buffer_sets;
    peer_buffers buffers[];
};

/* ---- Listing and trying ---- */

/* Notes a refusal, which a search survives, and passes any other status on. */
static cvk_status absorb_refusal(peer_search *search, cvk_status status) {
    if (status != CVK_UNSUPPORTED) return status;
    if (!search->refusal[0]) snprintf(search->refusal, sizeof search->refusal, "%s", peer_last_error());
    return CVK_OK;
}

static candidate *find_listed(const peer_search *search, const char *recipe) {
    candidate *c = search->candidates;
    while (c && strcmp(c->offer.recipe, recipe) != 0) c = c->next;
    return c;
}

/* Takes over the offer, even on failure. */
static cvk_status adopt(peer_search *search, const peer_offer *offer, candidate **made) {
    candidate *c = *made = malloc(sizeof *c);
    if (!c) {
        search->peer->module->discard(offer->state);
        return PEER_OUT_OF_MEMORY();
    }
    *c = (candidate){
        .offer = *offer, .search = search, .workspace_limit = search->workspace_limit, .rough_seconds = INFINITY};
    c->plan.output = search->shape.features & CVK_FILTER_PER_SAMPLE ? PEER_SHARED_FILTER_RESULT : PEER_RESULT;
    c->plan.recipe = c->offer.recipe;
    return CVK_OK;
}

/* If `link` ends the list, hangs the peer's next new offer on it. It stays NULL when none is left. */
static cvk_status extend(peer_search *search, candidate **link) {
    const peer_library *peer = search->peer;
    while (!*link && !search->listed_all) {
        peer_offer offer = {0};
        const cvk_status status = peer_relay(peer, peer->module->next_offer(search->problem, &offer));
        search->listed_all = status == CVK_UNSUPPORTED;
        if (status != CVK_OK) return absorb_refusal(search, status);

        candidate *twin = find_listed(search, offer.recipe);
        if (twin) {
            twin->offer.is_favourite |= offer.is_favourite;
            peer->module->discard(offer.state);
        } else {
            PEER_TRY(adopt(search, &offer, link));
            if (search->workspace_limit > MAX_WORKSPACE) (*link)->workspace_limit = MAX_WORKSPACE;
        }
    }
    return CVK_OK;
}

static peer_buffers buffers_for(const candidate *c, int32_t set) {
    peer_buffers buffers = c->search->buffers[set];
    buffers.workspace = c->search->workspace;
    if (c->packed_filters) buffers.b = c->packed_filters + (uint64_t)set * peer_align(c->plan.packed_filter_bytes);
    return buffers;
}

static cvk_status reserve_workspace(const candidate *c) {
    peer_search *search = c->search;
    const uint64_t bytes = c->plan.workspace_bytes;
    if (bytes > c->workspace_limit)
        return PEER_FAIL(CVK_UNSUPPORTED, "%s needs %llu bytes of workspace, over the limit of %llu", c->offer.recipe,
                         (unsigned long long)bytes, (unsigned long long)c->workspace_limit);
    if (bytes <= search->workspace_bytes) return CVK_OK;
    void *larger;
    PEER_TRY(peer_allocate(search->peer->context, bytes, &larger));
    cvk_free(search->peer->context, search->workspace);
    search->workspace = larger;
    search->workspace_bytes = bytes;
    return CVK_OK;
}

static cvk_status pack_filters(candidate *c) {
    const peer_search *search = c->search;
    const uint64_t pitch = peer_align(c->plan.packed_filter_bytes);
    if (!pitch || c->packed_filters) return CVK_OK;
    void *memory;
    PEER_TRY(peer_allocate(search->peer->context, pitch * (uint64_t)search->buffer_sets, &memory));
    c->packed_filters = memory;
    for (int32_t set = 0; set < search->buffer_sets; set++)
        PEER_TRY(peer_pack_filter(&c->plan, search->buffers[set].b, c->packed_filters + (uint64_t)set * pitch));
    return CVK_OK;
}

static void release_filters(candidate *list) {
    for (candidate *c = list; c; c = c->next) {
        cvk_free(c->search->peer->context, c->packed_filters);
        c->packed_filters = NULL;
    }
}

static void release_memory(peer_search *search) {
    release_filters(search->candidates);
    release_filters(search->namesakes);
    cvk_free(search->peer->context, search->workspace);
    search->workspace = NULL;
    search->workspace_bytes = 0;
}

static cvk_status build_and_run(candidate *c, peer_rough_time *rough) {
    const peer_library *peer = c->search->peer;
    if (c->stage == LISTED) PEER_TRY(peer_relay(peer, peer->module->build(c->offer.state, &c->plan)));
    c->stage = BUILT;
    PEER_TRY(reserve_workspace(c));
    PEER_TRY(pack_filters(c));
    const peer_buffers buffers = buffers_for(c, 0);
    return peer_relay(peer, peer->module->try_out(c->offer.state, &buffers, rough));
}

/* Leaves the candidate BUILT and ready to launch, or DROPPED. */
static cvk_status try_out(candidate *c, bool timed) {
    if (c->stage == DROPPED) return CVK_OK;
    peer_search *search = c->search;
    peer_rough_time rough = {.limit = fmax(SLOW_SECONDS, HOPELESS_RATIO * search->best_rough_seconds),
                             .seconds = INFINITY};
    const cvk_status status = build_and_run(c, timed ? &rough : NULL);
    if (status == CVK_OK) {
        c->rough_seconds = rough.seconds;
        search->best_rough_seconds = fmin(search->best_rough_seconds, rough.seconds);
    } else {
        c->stage = DROPPED;
    }
    return absorb_refusal(search, status);
}

static cvk_status no_plan(const peer_search *search) {
    return PEER_FAIL(CVK_UNSUPPORTED, "%s has no plan: %s", search->peer->kind->name, search->refusal);
}

static cvk_status find_first_to_run(peer_search *search) {
    for (candidate **link = &search->candidates; !search->first_pick; link = &(*link)->next) {
        PEER_TRY(extend(search, link));
        if (!*link) return no_plan(search);
        PEER_TRY(try_out(*link, false));
        if ((*link)->stage == BUILT) search->first_pick = *link;
    }
    return CVK_OK;
}

/* ---- Measuring ---- */

static bool engine_is_hopeless(const peer_search *search, int64_t engine) {
    const double limit = fmax(HOPELESS_SECONDS, HOPELESS_RATIO * search->best_rough_seconds);
    for (const candidate *c = search->candidates; c; c = c->next)
        if (c->offer.engine == engine && isfinite(c->rough_seconds) && c->rough_seconds > limit) return true;
    return false;
}

/* Fills `list`, quickest first, and returns its length. */
static int32_t shortlist(const peer_search *search, candidate *list[SHORTLIST + 1]) {
    int32_t count = 0;
    for (candidate *c = search->candidates; c; c = c->next) {
        if (c->stage != BUILT || !isfinite(c->rough_seconds)) continue;
        int32_t place = count;
        for (; place > 0 && list[place - 1]->rough_seconds > c->rough_seconds; place--) list[place] = list[place - 1];
        list[place] = c;
        if (count < SHORTLIST) count++;
    }
    if (!count) return 0;
    const double best_seconds = list[0]->rough_seconds;
    while (count > 1 && list[count - 1]->rough_seconds > CLOSE_RATIO * best_seconds + CLOSE_SECONDS) count--;
    const double first_seconds = search->first_pick->rough_seconds;
    if (first_seconds > list[count - 1]->rough_seconds && first_seconds < FIRST_PICK_RATIO * best_seconds)
        list[count++] = search->first_pick;
    return count;
}

static cvk_status launch_on_set(void *user, int32_t set, void *stream) {
    const candidate *c = user;
    const peer_buffers buffers = buffers_for(c, set);
    return peer_launch(&c->plan, &buffers, stream);
}

static cvk_status rank(peer_search *search, candidate *const *list, int32_t count, candidate **winner) {
    cvk_timing timings[SHORTLIST + 1], *jobs[SHORTLIST + 1] = {0};
    for (int32_t i = 0; i < count; i++) {
        timings[i] = (cvk_timing){
            .size = sizeof *timings, .buffer_sets = search->buffer_sets, .launch = launch_on_set, .user = list[i]};
        jobs[i] = &timings[i];
    }
    /* One plan that fails spoils a joint timing; timing each alone finds it. */
    cvk_context *context = search->peer->context;
    const bool jointly = cvk_time(context, count, jobs, REPEATS) == CVK_OK;
    double best_seconds = INFINITY;
    for (int32_t i = 0; i < count; i++) {
        if (!jointly && cvk_time(context, 1, &jobs[i], REPEATS) != CVK_OK) continue;
        if (timings[i].seconds < best_seconds) *winner = list[i];
        best_seconds = fmin(best_seconds, timings[i].seconds);
    }
    return isfinite(best_seconds) ? CVK_OK : PEER_FAIL(CVK_FAILED, "no plan could be timed: %s", cvk_last_error());
}

/* Finds the fastest of the first pick and the other offers. Alone, the first pick wins without being timed. */
static cvk_status race(peer_search *search, bool favourites_only, candidate **winner) {
    for (candidate *c = search->candidates; c; c = c->next) PEER_TRY(extend(search, &c->next));
    bool has_rival = false;
    for (const candidate *c = search->candidates; c; c = c->next)
        has_rival |= c != search->first_pick && c->stage != DROPPED && (!favourites_only || c->offer.is_favourite);
    if (!has_rival) {
        *winner = search->first_pick;
        return CVK_OK;
    }
    for (candidate *c = search->candidates; c; c = c->next) {
        const bool takes_part = !favourites_only || c->offer.is_favourite || c == search->first_pick;
        if (takes_part && !engine_is_hopeless(search, c->offer.engine)) PEER_TRY(try_out(c, true));
    }
    candidate *list[SHORTLIST + 1];
    const int32_t count = shortlist(search, list);
    if (!count) return no_plan(search);
    if (count > 1 && list[0]->rough_seconds <= SINGLE_CALL_SECONDS) return rank(search, list, count, winner);
    *winner = list[0];
    return CVK_OK;
}

static cvk_status find_first_pick(peer_search *search) {
    if (search->first_pick) return CVK_OK;
    PEER_TRY(find_first_to_run(search));
    return search->candidates->offer.is_favourite ? race(search, true, &search->first_pick) : CVK_OK;
}

static cvk_status find_fastest(peer_search *search) {
    PEER_TRY(find_first_pick(search));
    return race(search, false, &search->fastest);
}

/* ---- The interface ---- */

cvk_status peer_search_create(peer_library *peer, const peer_request *request, peer_search **search) {
    *search = NULL;
    if (request->buffer_sets < 1) return PEER_FAIL(CVK_INVALID, "buffer_sets must be at least 1");
    peer_shape shape;
    PEER_TRY(peer_shape_of(request->problem, &shape));
    shape.buffer_sets = request->buffer_sets;

    const size_t buffer_bytes = (size_t)request->buffer_sets * sizeof(peer_buffers);
    peer_search *made = calloc(1, sizeof *made + buffer_bytes);
    if (!made) return PEER_OUT_OF_MEMORY();
    made->peer = peer;
    made->shape = shape;
    made->best_rough_seconds = INFINITY;
    made->buffer_sets = request->buffer_sets;
    memcpy(made->buffers, request->buffers, buffer_bytes);
    if (!request->no_workspace)
        made->workspace_limit = request->workspace_limit ? request->workspace_limit : UINT64_MAX;

    const cvk_status status = peer_describe(peer, &shape, &made->problem);
    if (status == CVK_OK)
        *search = made;
    else
        peer_search_destroy(made);
    return status;
}

static void discard_all(candidate *list) {
    for (candidate *c = list, *next; c; c = next) {
        next = c->next;
        c->search->peer->module->discard(c->offer.state);
        free(c);
    }
}

void peer_search_destroy(peer_search *search) {
    if (!search) return;
    discard_all(search->candidates);
    discard_all(search->namesakes);
    if (search->problem) search->peer->module->forget(search->problem);
    free(search);
}

/* The caller may still be filling them. */
static cvk_status take_up_buffers(const peer_search *search) {
    PEER_TRY(peer_relay_convkit(cvk_wait(search->peer->context, NULL)));
    return peer_send_epilogue(search->peer, search->problem, &search->shape, search->buffers);
}

cvk_status peer_choose(peer_search *search, peer_choice choice, const peer_plan **plan) {
    *plan = NULL;
    candidate *const *chosen = choice == PEER_FASTEST ? &search->fastest : &search->first_pick;
    if (!*chosen) {
        PEER_TRY(take_up_buffers(search));
        const cvk_status status = choice == PEER_FASTEST ? find_fastest(search) : find_first_pick(search);
        release_memory(search);
        PEER_TRY(status);
    }
    *plan = &(*chosen)->plan;
    return CVK_OK;
}

cvk_status peer_choose_namesake(peer_search *search, const char *family, const peer_plan **plan) {
    *plan = NULL;
    PEER_TRY(take_up_buffers(search));
    peer_offer offer = {0};
    PEER_TRY(peer_offer_namesake(search->peer, search->problem, search->shape.operation, family, &offer));
    candidate *c;
    PEER_TRY(adopt(search, &offer, &c));
    c->next = search->namesakes;
    search->namesakes = c;
    const cvk_status status = build_and_run(c, NULL);
    release_memory(search);
    if (status == CVK_OK) *plan = &c->plan;
    return status;
}

cvk_status peer_pack_filter(const peer_plan *plan, const void *filter, void *packed) {
    if (!plan->packed_filter_bytes) return PEER_FAIL(CVK_INVALID, "this plan takes the filter as it is");
    const candidate *c = (const candidate *)plan;
    const peer_library *peer = c->search->peer;
    return peer_relay(peer, peer->module->pack_filter(c->offer.state, filter, packed));
}

cvk_status peer_load_epilogue(const peer_plan *plan, const peer_buffers *buffers) {
    const peer_search *search = ((const candidate *)plan)->search;
    return peer_send_epilogue(search->peer, search->problem, &search->shape, buffers);
}

cvk_status peer_launch(const peer_plan *plan, const peer_buffers *buffers, void *stream) {
    const candidate *c = (const candidate *)plan;
    const peer_library *peer = c->search->peer;
    const cvk_status status = peer_relay(peer, peer->module->launch(c->offer.state, buffers, stream));
    return status == CVK_UNSUPPORTED ? CVK_FAILED : status; /* the plan was accepted, so this is no refusal */
}
