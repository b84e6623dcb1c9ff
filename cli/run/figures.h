/* The sums behind a benchmark's summary. */
#ifndef CLI_RUN_FIGURES_H
#define CLI_RUN_FIGURES_H

#include "run/trial.h"

/* Below this, a copy's time says more about launches and caches than about bandwidth. */
enum { LARGE_MB = 10 };

/* What one peer did in a match. The texts are static. */
typedef struct {
    const char *label;  /* what the algorithm meets there; NULL if nothing */
    const char *caveat; /* as in an entry */
    double seconds;     /* 0 if it did not run */
    bool is_separate;
} rival_time;

/* One case, as one of convkit's algorithms and each peer ran it. */
typedef struct {
    const char *name;
    double seconds; /* 0 if convkit did not run */
    cvk_roofline roofline;
    rival_time rivals[MAX_PEERS];
} match;

/* Peer time over ours, in the cases that both sides ran. */
typedef struct {
    double *ratios;
    size_t count;
    double logs, our_seconds, peer_seconds;
    double worst;
    char worst_name[MAX_NAME_BYTES + 1];
} speed_ups;

typedef struct {
    const char *label, *caveat;
    size_t runs, separate_runs;
    speed_ups all;
    speed_ups large; /* im2col and col2im: over LARGE_MB */
    speed_ups fused; /* without a separate pass */
} rival_figures;

/* The matches of one algorithm in one op, type and layout. */
typedef struct {
    message variant, algorithm;
    const peer_list *peers;
    bool rearranges;
    size_t cases, runs;
    double seconds, floor_logs, rate_logs; /* summed over our runs */
    rival_figures rivals[MAX_PEERS];
} group;

typedef struct {
    group *items;
    size_t count;
} group_list;

/* The index of the group with these two names, which is added if it is new. */
size_t find_group(group_list *list, const trial *done, message variant, message algorithm);
void add_match(group *figures, const match *result);
void free_groups(group_list *list);

#endif
