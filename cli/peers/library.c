/* What can be asked of an open peer without buffers. */
#include "library.h"

cvk_status peer_describe(const peer_library *peer, const peer_shape *shape, void **described) {
    *described = NULL;
    if (peer_is_convolution(shape->operation) == peer->kind->is_copy)
        return PEER_FAIL(CVK_UNSUPPORTED, "%s is %s peer for im2col and col2im", peer->kind->name,
                         peer->kind->is_copy ? "only a" : "no");
    const cvk_status status = peer_relay(peer, peer->module->describe(peer->state, shape, described));
    if (status != CVK_OK && *described) {
        peer->module->forget(*described);
        *described = NULL;
    }
    return status;
}

bool peer_has_namesake(const peer_library *peer, int32_t operation, const char *family) {
    return peer->module->has_namesake && peer->module->has_namesake(operation, family);
}

cvk_status peer_offer_namesake(const peer_library *peer, void *described, int32_t operation, const char *family,
                               peer_offer *offer) {
    if (!peer_has_namesake(peer, operation, family))
        return PEER_FAIL(CVK_UNSUPPORTED, "%s has no algorithm like %s for this operation", peer->kind->name, family);
    return peer_relay(peer, peer->module->namesake(described, family, offer));
}

cvk_status peer_namesake_workspace(peer_library *peer, const cvk_problem *problem, const char *family,
                                   uint64_t *bytes) {
    void *described;
    peer_shape shape;
    PEER_TRY(peer_shape_of(problem, &shape));
    PEER_TRY(peer_describe(peer, &shape, &described));
    peer_offer offer = {0};
    peer_plan plan = {0};
    cvk_status status = peer_offer_namesake(peer, described, problem->operation, family, &offer);
    if (status == CVK_OK) {
        status = peer_relay(peer, peer->module->build(offer.state, &plan));
        peer->module->discard(offer.state);
    }
    peer->module->forget(described);
    *bytes = plan.workspace_bytes;
    return status;
}
