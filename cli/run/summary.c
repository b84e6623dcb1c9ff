#include "run/summary.h"

#include "run/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct summary_group {
    message title;
    bool is_tuned;
    size_t cases, our_runs, peer_runs;
    double seconds, floor_logs; /* summed over our runs */
    /* Over the cases that both sides ran: */
    double *ratios; /* peer time over ours */
    size_t ratio_count;
    double our_seconds, peer_seconds;
    double worst_ratio;
    char worst_name[MAX_NAME_BYTES + 1];
} group;

static group *find_group(summary *totals, const trial *done, const contender *which) {
    message title = variant_text(done);
    append(&title, " %s", contender_text(which).text);
    for (size_t i = 0; i < totals->count; i++)
        if (strcmp(totals->groups[i].title.text, title.text) == 0) return &totals->groups[i];
    totals->groups = grow(totals->groups, totals->count, sizeof *totals->groups);
    totals->groups[totals->count] =
        (group){.title = title, .is_tuned = is_tuned(which->algorithm), .worst_ratio = INFINITY};
    return &totals->groups[totals->count++];
}

void summary_add(summary *totals, const trial *done, const contender *which, const entry *ours) {
    const entry *rival = trial_rival(done, which->algorithm);
    const double our_seconds = ours->result.seconds, peer_seconds = rival ? rival->result.seconds : 0;
    group *figures = find_group(totals, done, which);
    figures->cases++;
    figures->peer_runs += peer_seconds > 0;
    if (our_seconds <= 0) return;
    figures->our_runs++;
    figures->seconds += our_seconds;
    figures->floor_logs += log(our_seconds / done->roofline.floor_seconds);
    if (peer_seconds <= 0) return;
    const double ratio = peer_seconds / our_seconds;
    figures->ratios = grow(figures->ratios, figures->ratio_count, sizeof *figures->ratios);
    figures->ratios[figures->ratio_count++] = ratio;
    figures->our_seconds += our_seconds;
    figures->peer_seconds += peer_seconds;
    if (ratio >= figures->worst_ratio) return;
    figures->worst_ratio = ratio;
    memcpy(figures->worst_name, done->item.name, sizeof figures->worst_name);
}

static int compare_doubles(const void *a, const void *b) {
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void print_ratios(FILE *out, group *figures, const char *peer) {
    const size_t count = figures->ratio_count;
    double logs = 0;
    qsort(figures->ratios, count, sizeof *figures->ratios, compare_doubles);
    for (size_t i = 0; i < count; i++) logs += log(figures->ratios[i]);
    fprintf(out, "  speed-up over %s's %s: geometric mean %.3f, median %.3f, summed times %.3f\n", peer,
            figures->is_tuned ? "fastest plan" : "first pick", exp(logs / (double)count),
            (figures->ratios[(count - 1) / 2] + figures->ratios[count / 2]) / 2,
            figures->peer_seconds / figures->our_seconds);
    fprintf(out, "  worst %.3f (%s)\n", figures->worst_ratio, figures->worst_name);
}

void summary_print(summary *totals, const session *run) {
    FILE *out = run->notices;
    for (group *figures = totals->groups; figures < totals->groups + totals->count; figures++) {
        fprintf(out, "\n%s: %zu case%s; convkit could not run %zu", figures->title.text, figures->cases,
                figures->cases == 1 ? "" : "s", figures->cases - figures->our_runs);
        if (run->peer) fprintf(out, ", %s could not run %zu", run->peer_name, figures->cases - figures->peer_runs);
        fputc('\n', out);
        if (figures->our_runs)
            fprintf(out, "  convkit: %.4g ms in all, %.2f times the floor (geometric mean)\n", 1e3 * figures->seconds,
                    exp(figures->floor_logs / (double)figures->our_runs));
        if (figures->ratio_count) print_ratios(out, figures, run->peer_name);
    }
}

void summary_free(summary *totals) {
    for (size_t i = 0; i < totals->count; i++) free(totals->groups[i].ratios);
    free(totals->groups);
}
