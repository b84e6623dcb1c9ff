#include "run/best_layouts.h"

#include "run/table.h"

#include <stdlib.h>
#include <string.h>

/* A case is known by its name and shape, since a file may list it once for each layout. */
typedef struct layout_match {
    size_t group;
    char *name, *shape;
    choice layout;
    match result;
} layout_match;

void best_layouts_add(best_layouts *all, const trial *done, message algorithm, const match *result) {
    all->matches = grow(all->matches, all->count, sizeof *all->matches);
    layout_match *added = &all->matches[all->count++];
    *added = (layout_match){
        .group = find_group(&all->groups, done, variant_text_in(done, "(each side in its best layout)"), algorithm),
        .name = must(strdup(result->name)),
        .shape = must(strdup(case_argument(&done->item).text)),
        .layout = done->item.aspects[ASPECT_LAYOUT],
        .result = *result};
    added->result.name = added->name;
}

static int compare_cases(const void *a, const void *b) {
    const layout_match *left = a, *right = b;
    if (left->group != right->group) return left->group < right->group ? -1 : 1;
    const int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->shape, right->shape);
}

static bool beats(double seconds, double best) { return seconds > 0 && (best <= 0 || seconds < best); }

static void keep_best(match *best, const match *other) {
    if (beats(other->seconds, best->seconds)) {
        best->seconds = other->seconds;
        best->roofline = other->roofline;
    }
    for (int peer = 0; peer < MAX_PEERS; peer++)
        if (beats(other->rivals[peer].seconds, best->rivals[peer].seconds)) best->rivals[peer] = other->rivals[peer];
}

/* Adds the case that starts at `first` to its group, and returns where the next starts. */
static size_t add_case_best(best_layouts *all, size_t first, bool *has_layouts) {
    const layout_match *start = &all->matches[first];
    match best = start->result;
    size_t next = first + 1;
    for (; next < all->count && compare_cases(start, &all->matches[next]) == 0; next++) {
        keep_best(&best, &all->matches[next].result);
        has_layouts[start->group] |=
            memcmp(start->layout.values, all->matches[next].layout.values, sizeof start->layout.values) != 0;
    }
    add_match(&all->groups.items[start->group], &best);
    return next;
}

void best_layouts_finish(best_layouts *all) {
    if (!all->count) return;
    bool *has_layouts = must(calloc(all->groups.count, sizeof *has_layouts));
    qsort(all->matches, all->count, sizeof *all->matches, compare_cases);
    for (size_t next = 0; next < all->count;) next = add_case_best(all, next, has_layouts);
    for (size_t i = 0; i < all->groups.count; i++)
        if (!has_layouts[i]) all->groups.items[i].cases = 0;
    free(has_layouts);
}

void best_layouts_free(best_layouts *all) {
    for (size_t i = 0; i < all->count; i++) {
        free(all->matches[i].name);
        free(all->matches[i].shape);
    }
    free(all->matches);
    free_groups(&all->groups);
}
