/* Lists a peer's offers, and gives each the memory that it needs to run. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "candidates.h"

static const uint64_t MAX_WORKSPACE = UINT64_C(8) << 30;
static const double SLOW_SECONDS = 0.05;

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

cvk_status peer_adopt(peer_search *search, const peer_offer *offer, candidate **made) {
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

cvk_status peer_extend(peer_search *search, candidate **link) {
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
            PEER_TRY(peer_adopt(search, &offer, link));
            if (search->workspace_limit > MAX_WORKSPACE) (*link)->workspace_limit = MAX_WORKSPACE;
        }
    }
    return CVK_OK;
}

peer_buffers peer_buffers_for(const candidate *c, int32_t set) {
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

void peer_release_memory(peer_search *search) {
    release_filters(search->candidates);
    release_filters(search->namesakes);
    cvk_free(search->peer->context, search->workspace);
    search->workspace = NULL;
    search->workspace_bytes = 0;
}

cvk_status peer_build_and_run(candidate *c, peer_rough_time *rough) {
    const peer_library *peer = c->search->peer;
    if (c->stage == LISTED) PEER_TRY(peer_relay(peer, peer->module->build(c->offer.state, &c->plan)));
    c->stage = BUILT;
    PEER_TRY(reserve_workspace(c));
    PEER_TRY(pack_filters(c));
    const peer_buffers buffers = peer_buffers_for(c, 0);
    return peer_relay(peer, peer->module->try_out(c->offer.state, &buffers, rough));
}

cvk_status peer_try_out(candidate *c, bool timed) {
    if (c->stage == DROPPED) return CVK_OK;
    peer_search *search = c->search;
    peer_rough_time rough = {.limit = fmax(SLOW_SECONDS, PEER_HOPELESS_RATIO * search->best_rough_seconds),
                             .seconds = INFINITY};
    const cvk_status status = peer_build_and_run(c, timed ? &rough : NULL);
    if (status == CVK_OK) {
        c->rough_seconds = rough.seconds;
        search->best_rough_seconds = fmin(search->best_rough_seconds, rough.seconds);
    } else {
        c->stage = DROPPED;
    }
    return absorb_refusal(search, status);
}

void peer_discard_all(candidate *list) {
    for (candidate *c = list, *next; c; c = next) {
        next = c->next;
        c->search->peer->module->discard(c->offer.state);
        free(c);
    }
}
