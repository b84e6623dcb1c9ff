/* Each side in its best layout: for every case, the shortest time that a side has in any of the run's layouts. */
#ifndef CLI_RUN_BEST_LAYOUTS_H
#define CLI_RUN_BEST_LAYOUTS_H

#include "run/figures.h"

typedef struct {
    group_list groups; /* one for each op, type and algorithm */
    struct layout_match *matches;
    size_t count;
} best_layouts;

void best_layouts_add(best_layouts *all, const trial *done, message algorithm, const match *result);

/* Fills the groups, after the last match. One in which no case met a second layout stays without cases. */
void best_layouts_finish(best_layouts *all);
void best_layouts_free(best_layouts *all);

#endif
