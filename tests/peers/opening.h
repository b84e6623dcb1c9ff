#ifndef CVK_TESTS_PEERS_OPENING_H
#define CVK_TESTS_PEERS_OPENING_H

#include "expect.h"
#include "peers.h"

/* Skips the test if the peer or its kind of device is missing. */
static inline peer_library *open_or_skip(const peer_kind *kind, cvk_context **context) {
    const char *version, *missing = NULL;
    const cvk_context_options options = {.size = sizeof options, .device = kind->is_gpu ? "cuda" : "cpu"};
    if (peer_version(kind, &version) != CVK_OK)
        missing = peer_last_error();
    else if (cvk_context_create(&options, context) != CVK_OK)
        missing = cvk_last_error();
    if (missing) {
        printf("skipped: %s\n", missing);
        exit(TEST_SKIPPED);
    }
    printf("%s %s\n", kind->name, version);
    peer_library *peer;
    if (!EXPECT(peer_open(kind, *context, &peer) == CVK_OK, "%s", peer_last_error())) exit(EXIT_FAILURE);
    return peer;
}

#endif
