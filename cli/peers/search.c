/* The calls of peers.h on a search and its plans. */
#include "candidates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

void peer_search_destroy(peer_search *search) {
    if (!search) return;
    peer_discard_all(search->candidates);
    peer_discard_all(search->namesakes);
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
        const cvk_status status = choice == PEER_FASTEST ? peer_find_fastest(search) : peer_find_first_pick(search);
        peer_release_memory(search);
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
    PEER_TRY(peer_adopt(search, &offer, &c));
    c->next = search->namesakes;
    search->namesakes = c;
    const cvk_status status = peer_build_and_run(c, NULL);
    peer_release_memory(search);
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
