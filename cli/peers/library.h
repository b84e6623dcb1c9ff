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

#endif
