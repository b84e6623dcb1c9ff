#include "run/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t find_group(group_list *list, const trial *done, message variant, message algorithm) {
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i].variant.text, variant.text) &&
            !strcmp(list->items[i].algorithm.text, algorithm.text))
            return i;
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count] = (group){.variant = variant,
                                       .algorithm = algorithm,
                                       .peers = done->peers,
                                       .rearranges = is_rearrangement(done->problem.operation)};
    return list->count++;
}

static void add_speed_up(speed_ups *to, const match *result, double peer_seconds) {
    const double ratio = peer_seconds / result->seconds;
    to->ratios = grow(to->ratios, to->count, sizeof *to->ratios);
    to->ratios[to->count++] = ratio;
    to->logs += log(ratio);
    to->our_seconds += result->seconds;
    to->peer_seconds += peer_seconds;
    if (to->count > 1 && ratio >= to->worst) return;
    to->worst = ratio;
    snprintf(to->worst_name, sizeof to->worst_name, "%s", result->name);
}

static void add_rival(group *figures, const match *result, int peer) {
    const rival_time *rival = &result->rivals[peer];
    rival_figures *to = &figures->rivals[peer];
    if (rival->label) to->label = rival->label;
    if (rival->seconds <= 0) return;
    if (rival->caveat) to->caveat = rival->caveat;
    to->runs++;
    to->separate_runs += rival->is_separate;
    if (result->seconds <= 0) return;
    add_speed_up(&to->all, result, rival->seconds);
    if (!rival->is_separate) add_speed_up(&to->fused, result, rival->seconds);
    if (figures->rearranges && result->roofline.bytes > 1e6 * LARGE_MB)
        add_speed_up(&to->large, result, rival->seconds);
}

void add_match(group *figures, const match *result) {
    figures->cases++;
    for (int peer = 0; peer < figures->peers->count; peer++) add_rival(figures, result, peer);
    if (result->seconds <= 0) return;
    figures->runs++;
    figures->seconds += result->seconds;
    figures->floor_logs += log(result->seconds / result->roofline.floor_seconds);
    figures->rate_logs += log(result->roofline.bytes / result->seconds);
}

void free_groups(group_list *list) {
    for (group *figures = list->items; figures < list->items + list->count; figures++)
        for (rival_figures *rival = figures->rivals; rival < figures->rivals + MAX_PEERS; rival++) {
            free(rival->all.ratios);
            free(rival->large.ratios);
            free(rival->fused.ratios);
        }
    free(list->items);
}
