#include "compare/pairs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const result_row *row;
    bool is_new;
    bool by_device, by_kernel; /* the same throughout a key */
} member;

static int by_key(const member *a, const member *b) { return strcmp(a->row->key, b->row->key); }

/* Puts the rows that one run has for one case next to each other. */
static int by_origin(const void *left, const void *right) {
    const member *a = left, *b = right;
    int order = by_key(a, b);
    if (!order) order = a->is_new - b->is_new;
    if (!order) order = (a->row->run > b->row->run) - (a->row->run < b->row->run);
    return order ? order : strcmp(a->row->name, b->row->name);
}

static int by_identity(const member *a, const member *b) {
    const int order = a->by_device ? strcmp(a->row->device, b->row->device) : 0;
    return order || !a->by_kernel ? order : strcmp(a->row->kernel, b->row->kernel);
}

static int by_identity_side_and_time(const void *left, const void *right) {
    const member *a = left, *b = right;
    int order = by_identity(a, b);
    if (!order) order = a->is_new - b->is_new;
    return order ? order : (a->row->time_us > b->row->time_us) - (a->row->time_us < b->row->time_us);
}

static member *end_of_equals(member *first, const member *end, int (*compare)(const member *a, const member *b)) {
    member *next = first + 1;
    while (next < end && compare(first, next) == 0) next++;
    return next;
}

/* Only --kernel gives one case several kernels in one run. Otherwise another kernel is just the plan's new choice. */
static void find_distinctions(member *first, const member *end) {
    bool by_device = false, by_kernel = false;
    for (const member *at = first + 1; at < end; at++) {
        by_device |= at[-1].is_new == at->is_new && strcmp(at[-1].row->device, at->row->device) != 0;
        by_kernel |= by_origin(at - 1, at) == 0 && strcmp(at[-1].row->kernel, at->row->kernel) != 0;
    }
    for (member *at = first; at < end; at++) at->by_device = by_device, at->by_kernel = by_kernel;
}

static int severity(const result_row *row) { return is_fault(row->status) ? 2 : row->status == STATUS_OK; }

/* The members are sorted by time. */
static side merge_repeats(const member *first, const member *end) {
    side merged = {0};
    size_t timed = 0;
    for (const member *at = first; at < end; at++) {
        if (!merged.row || severity(at->row) > severity(merged.row)) merged.row = at->row;
        merged.spread = fmax(merged.spread, at->row->spread);
        timed += at->row->time_us > 0;
    }
    const member *fastest = end - timed;
    if (timed && merged.row->status == STATUS_OK)
        merged.time_us = (fastest[(timed - 1) / 2].row->time_us + fastest[timed / 2].row->time_us) / 2;
    return merged;
}

double time_ratio(const pair *which) { return which->old.time_us > 0 ? which->new.time_us / which->old.time_us : 0; }

static verdict judge_times(const pair *which, double tolerance) {
    const double ratio = time_ratio(which), rounding = 1e-9; /* 105 over 100 is within 5% */
    const double change = ratio > 0 ? fmax(ratio, 1 / ratio) - 1 - rounding : 0;
    if (change <= tolerance) return VERDICT_SAME;
    if (change <= which->old.spread + which->new.spread) return VERDICT_NOISY;
    return ratio > 1 ? VERDICT_SLOWER : VERDICT_FASTER;
}

static verdict judge(const pair *which, double tolerance) {
    const result_row *old = which->old.row, *new = which->new.row;
    const bool was_ok = old && old->status == STATUS_OK, was_faulty = old && is_fault(old->status);
    if (!new) return was_ok ? VERDICT_VANISHED : VERDICT_DROPPED;
    if (is_fault(new->status)) return was_faulty ? VERDICT_STILL_FAULTY : VERDICT_BROKEN;
    if (!old) return VERDICT_NEW;
    if (new->status == STATUS_OK) return was_ok ? judge_times(which, tolerance) : VERDICT_MENDED;
    return was_ok ? VERDICT_BROKEN : was_faulty ? VERDICT_MENDED : VERDICT_SAME;
}

static void pair_key(pair_list *pairs, member *first, member *end, double tolerance) {
    find_distinctions(first, end);
    qsort(first, (size_t)(end - first), sizeof *first, by_identity_side_and_time);
    for (member *next; first < end; first = next) {
        next = end_of_equals(first, end, by_identity);
        const member *first_new = first;
        while (first_new < next && !first_new->is_new) first_new++;
        pair *added = &pairs->items[pairs->count++];
        *added = (pair){.old = merge_repeats(first, first_new),
                        .new = merge_repeats(first_new, next),
                        .by_device = first->by_device,
                        .by_kernel = first->by_kernel};
        added->row = added->new.row ? added->new.row : added->old.row;
        added->verdict = judge(added, tolerance);
    }
}

pair_list pair_rows(const result_set *old, const result_set *new, double tolerance) {
    const size_t count = old->count + new->count;
    member *members = must(calloc(count, sizeof *members)), *end = members + count;
    pair_list pairs = {.items = must(calloc(count, sizeof *pairs.items))};
    for (size_t i = 0; i < old->count; i++) members[i] = (member){.row = &old->rows[i]};
    for (size_t i = 0; i < new->count; i++) members[old->count + i] = (member){.row = &new->rows[i], .is_new = true};
    qsort(members, count, sizeof *members, by_origin);
    for (member *first = members, *next; first < end; first = next) {
        next = end_of_equals(first, end, by_key);
        pair_key(&pairs, first, next, tolerance);
    }
    free(members);
    return pairs;
}
