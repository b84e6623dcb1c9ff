#include "commands/commands.h"

#include "compare/pairs.h"
#include "run/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    bool is_listed, is_regression;
} verdicts[VERDICT_COUNT] = {
    [VERDICT_BROKEN] = {"broken", true, true},
    [VERDICT_VANISHED] = {"vanished", true, true},
    [VERDICT_SLOWER] = {"slower", true, true},
    [VERDICT_FASTER] = {"faster", true, false},
    [VERDICT_MENDED] = {"mended", true, false},
    [VERDICT_NEW] = {"new", true, false},
    [VERDICT_STILL_FAULTY] = {"still faulty", true, false},
    [VERDICT_DROPPED] = {"dropped", true, false},
    [VERDICT_NOISY] = {"within noise", false, false},
    [VERDICT_SAME] = {"unchanged", false, false},
};

typedef struct {
    size_t counts[VERDICT_COUNT];
    size_t regressions;
    size_t compared;   /* in both files, and ok in at least one */
    size_t timed;      /* in both files */
    size_t half_timed; /* ok in both files, but timed in one */
    double logs;
} tally;

static void print_source(const char *label, const result_set *set) {
    printf("%s: ", label);
    put_printable(stdout, set->path);
    printf(", %zu row%s", set->count, set->count == 1 ? "" : "s");
    for (int i = 0; i < set->models.count; i++) printf("%s %s", i ? " and" : " on", set->models.items[i]);
    putchar('\n');
}

static bool devices_differ(const result_set *old, const result_set *new, const pair_list *pairs) {
    for (const pair *which = pairs->items; which < pairs->items + pairs->count; which++)
        if (which->old.row && strcmp(which->old.row->device, which->row->device) != 0) return true;
    if (!old->models.count || !new->models.count) return false;
    for (int i = 0; i < old->models.count; i++)
        if (!has_word(&new->models, old->models.items[i])) return true;
    return old->models.count != new->models.count;
}

static double size_of_change(const pair *which) { return time_ratio(which) > 0 ? fabs(log(time_ratio(which))) : 0; }

/* convkit's rows come first, and under each verdict the largest changes. */
static int by_report_order(const void *left, const void *right) {
    const pair *a = left, *b = right;
    if (a->row->is_peer != b->row->is_peer) return a->row->is_peer - b->row->is_peer;
    if (a->verdict != b->verdict) return (int)a->verdict - (int)b->verdict;
    if (size_of_change(a) != size_of_change(b)) return size_of_change(a) < size_of_change(b) ? 1 : -1;
    const int order = strcmp(a->row->name, b->row->name);
    return order ? order : strcmp(a->row->key, b->row->key);
}

static void print_side(const side *which) {
    if (which->time_us > 0)
        printf("%.*f us", decimals_for(which->time_us), which->time_us);
    else
        fputs(which->row ? status_name(which->row->status) : "absent", stdout);
}

static void print_pair(const pair *which) {
    const result_row *row = which->row;
    printf("  %s%s%s", row->name, *row->name ? " " : "", row->key);
    if (which->by_device) printf(" on %s", row->device);
    if (which->by_kernel && *row->kernel) printf(" with %s", row->kernel);
    fputs(": ", stdout);
    print_side(&which->old);
    fputs(" -> ", stdout);
    print_side(&which->new);
    if (time_ratio(which) > 0) {
        printf(" (%+.1f%%, noise %.1f%%)", 100 * (time_ratio(which) - 1),
               100 * (which->old.spread + which->new.spread));
        if (strcmp(which->old.row->kernel, row->kernel) != 0) printf("; %s -> %s", which->old.row->kernel, row->kernel);
    } else if (row->status != STATUS_OK && *row->note) {
        printf("; %s", row->note);
    }
    putchar('\n');
}

static void count_pair(tally *total, const pair *which) {
    const int ok_sides = (which->old.row && which->old.row->status == STATUS_OK) +
                         (which->new.row && which->new.row->status == STATUS_OK);
    total->counts[which->verdict]++;
    total->regressions += verdicts[which->verdict].is_regression;
    total->compared += which->old.row && which->new.row &&ok_sides;
    total->half_timed += ok_sides == 2 && (which->old.time_us > 0) != (which->new.time_us > 0);
    if (time_ratio(which) <= 0) return;
    total->timed++;
    total->logs += log(time_ratio(which));
}

static void print_tally(const char *whose, const tally *total) {
    message counts = {""};
    for (verdict which = 0; which < VERDICT_COUNT; which++)
        if (total->counts[which])
            append(&counts, "%s%zu %s", *counts.text ? ", " : "", total->counts[which], verdicts[which].name);
    if (!*counts.text) return;
    printf("\n%s: %s\n", whose, counts.text);
    if (total->timed)
        printf("  new time over old: geometric mean %.3f of %zu\n", exp(total->logs / (double)total->timed),
               total->timed);
    if (total->half_timed) printf("  timed on one side only, so compared by status: %zu\n", total->half_timed);
}

/* Returns the exit status. */
static int report(pair_list *pairs, double tolerance) {
    tally ours = {0}, peers = {0};
    qsort(pairs->items, pairs->count, sizeof *pairs->items, by_report_order);
    for (const pair *which = pairs->items; which < pairs->items + pairs->count; which++) {
        tally *total = which->row->is_peer ? &peers : &ours;
        count_pair(total, which);
        if (!verdicts[which->verdict].is_listed) continue;
        if (total->counts[which->verdict] == 1)
            printf("\n%s%s\n", verdicts[which->verdict].name, which->row->is_peer ? " (peers)" : "");
        print_pair(which);
    }
    print_tally("convkit", &ours);
    print_tally("peers", &peers);
    if (ours.compared)
        printf("\n%zu regression%s at a tolerance of %g%%\n", ours.regressions, ours.regressions == 1 ? "" : "s",
               tolerance);
    fflush(stdout);
    if (!ours.compared) complain("nothing could be compared: no convkit row is on both sides and ok on either");
    return ours.compared && !ours.regressions ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int compare_sets(const result_set *old, const result_set *new, double tolerance) {
    pair_list pairs = pair_rows(old, new, tolerance / 100);
    print_source("old", old);
    print_source("new", new);
    if (devices_differ(old, new, &pairs)) puts("Note: the devices differ, so times may move for that reason alone");
    const int status = report(&pairs, tolerance);
    free(pairs.items);
    return status;
}

int compare_command(const options *settings) {
    if (settings->source_count != 2) {
        complain("compare needs two results files or folders, OLD and NEW, but got %d", settings->source_count);
        return EXIT_USAGE;
    }
    result_set old = read_results(settings->sources[0]), new = read_results(settings->sources[1]);
    const bool is_readable = !old.has_bad_input && !new.has_bad_input;
    const int status = is_readable ? compare_sets(&old, &new, settings->tolerance) : EXIT_USAGE;
    free_results(&old);
    free_results(&new);
    return status;
}
