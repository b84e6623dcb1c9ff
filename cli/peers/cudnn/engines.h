/* The engine configurations that heuristic lists A, B and fallback give for a graph, less those too imprecise. */
#ifndef CVK_CLI_PEERS_CUDNN_ENGINES_H
#define CVK_CLI_PEERS_CUDNN_ENGINES_H

#include "graph.h"

enum { LISTS = 3, LIST_LENGTH = 256 };

typedef struct {
    descriptor heuristic, configs[LIST_LENGTH];
    int64_t count, taken;
} engine_list;

/* Starts as zeros. */
typedef struct {
    engine_list lists[LISTS];
    int fetched; /* a list is fetched when those before it run out */
    bool barred_any;
    bool last_compiles; /* the last engine given is compiled at run time */
} engine_walk;

/* Fills in the offer's engine and recipe; the configuration belongs to the walk. CVK_UNSUPPORTED after the last. */
cvk_status next_engine(const graph *g, engine_walk *walk, peer_offer *offer, descriptor *config);
void destroy_walk(engine_walk *walk);

#endif
