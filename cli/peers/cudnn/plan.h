/* A problem as the module holds it, and the plans for it. */
#ifndef CVK_CLI_PEERS_CUDNN_PLAN_H
#define CVK_CLI_PEERS_CUDNN_PLAN_H

#include "engines.h"
#include "legacy.h"

enum { MAX_SOURCES = 5, MAX_COMPILED = 16 };

/* Where offers come from: the engines of one form of graph, or the legacy API's algorithms. */
typedef struct {
    bool is_legacy;
    bool is_separate; /* it only convolves, and the problem's pass follows */
    graph_form form;
    graph graph; /* made for the first offer, as namesakes need none */
    engine_walk engines;
    legacy_call legacy;
    int algorithms_listed;
} source;

typedef struct candidate candidate;

typedef struct {
    const library *library;
    peer_shape shape, bare_shape;
    constants constants;
    source sources[MAX_SOURCES];
    int source_count, current;
    char refusals[PEER_MESSAGE_BYTES]; /* why each source ran out */
    candidate *candidates;             /* all that are not discarded, newest first */
    bool has_fused_plan;               /* one has run */
    source pass_source;
    descriptor pass; /* the plan of the separate pass, once one is needed */
    uint64_t pass_workspace_bytes;
    cudnnHandle_t compilers[MAX_COMPILED]; /* one for each thread that has compiled plans, then NULLs */
} problem;

struct candidate {
    problem *problem;
    candidate *next;
    source *source;
    source *remade; /* its own source, once the alphas have changed */
    char engine[PEER_RECIPE_BYTES];
    bool compiles;
    descriptor config; /* belongs to the source */
    descriptor plan;
    const legacy_algorithm *algorithm; /* if not NULL, in place of the two above */
    uint64_t workspace_bytes;          /* the convolution's */
    char refusal[PEER_MESSAGE_BYTES];  /* why it has no plan; empty until that is known */
};

void start_source(problem *p, graph_form form, const peer_shape *shape, source *s);
void destroy_source(source *s);

/* Plans the separate pass, unless that is done. */
cvk_status require_pass(problem *p);

/* The module's entries of the same names. */
cvk_status build(void *offer, peer_plan *plan);
cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough);
cvk_status pack_filter(void *offer, const void *filter, void *packed);
cvk_status launch(void *offer, const peer_buffers *buffers, void *stream);
void discard(void *offer);

#endif
