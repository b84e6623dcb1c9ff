/* An open peer, as the loader and the search share it. */
#ifndef CVK_CLI_PEERS_LIBRARY_H
#define CVK_CLI_PEERS_LIBRARY_H

#include "module.h"

struct peer_library {
    const peer_kind *kind;
    const peer_module *module;
    cvk_context *context;
    void *state;
};

/* Passes on the status of a call into the module, and its message. */
static inline cvk_status peer_relay(const peer_library *peer, cvk_status status) {
    return status == CVK_OK ? CVK_OK : PEER_FAIL(status, "%s", peer->module->last_error());
}

/* The same for a call into convkit. */
static inline cvk_status peer_relay_convkit(cvk_status status) {
    return status == CVK_OK ? CVK_OK : PEER_FAIL(status, "%s", cvk_last_error());
}

/* A plan whose memory cannot be had is one that does not run here. */
static inline cvk_status peer_allocate(cvk_context *context, uint64_t bytes, void **memory) {
    const cvk_status status = peer_relay_convkit(cvk_alloc(context, bytes, memory));
    return status == CVK_NO_MEMORY ? CVK_UNSUPPORTED : status;
}

extern const peer_module peer_copy_module;

/* Gives the module a problem. Leaves *described NULL on failure. */
cvk_status peer_describe(const peer_library *peer, const peer_shape *shape, void **described);

/* Gives the module the values of the problem's epilogue, if it has one. */
cvk_status peer_send_epilogue(const peer_library *peer, void *described, const peer_shape *shape,
                              const peer_buffers *buffers);

/* The module's offer of that name, or CVK_UNSUPPORTED and the reason. */
cvk_status peer_offer_namesake(const peer_library *peer, void *described, int32_t operation, const char *family,
                               peer_offer *offer);

#endif
