/* A search and its candidates, as the three files that choose a peer's plan share them. */
#ifndef CVK_CLI_PEERS_CANDIDATES_H
#define CVK_CLI_PEERS_CANDIDATES_H

#include "library.h"

/* A plan is hopeless if it takes this many times the best so far. */
enum { PEER_HOPELESS_RATIO = 20 };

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

/* ---- candidates.c ---- */

/* Takes over the offer, even on failure. */
cvk_status peer_adopt(peer_search *search, const peer_offer *offer, candidate **made);
void peer_discard_all(candidate *list);

/* If `link` ends the list, hangs the peer's next new offer on it. It stays NULL when none is left. */
cvk_status peer_extend(peer_search *search, candidate **link);

/* Runs the candidate once, and times it too unless `rough` is NULL. */
cvk_status peer_build_and_run(candidate *c, peer_rough_time *rough);

/* The same for a search, which survives a refusal. Leaves the candidate BUILT and ready to launch, or DROPPED. */
cvk_status peer_try_out(candidate *c, bool timed);

/* For a candidate that has run, until the search releases its workspace and packed filters. */
peer_buffers peer_buffers_for(const candidate *c, int32_t set);
void peer_release_memory(peer_search *search);

/* ---- race.c ---- */

cvk_status peer_find_first_pick(peer_search *search);
cvk_status peer_find_fastest(peer_search *search);

#endif
