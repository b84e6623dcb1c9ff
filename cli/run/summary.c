#include "run/summary.h"

#include "run/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Below this, a copy's time says more about launches and caches than about bandwidth. */
enum { LARGE_MB = 10 };

/* Peer time over ours, in the cases that both sides ran. */
typedef struct {
    double *ratios;
    size_t count;
    double logs, our_seconds, peer_seconds;
    double worst;
    char worst_name[MAX_NAME_BYTES + 1];
} speed_ups;

typedef struct summary_group {
    message variant, algorithm;
    const session_peer *peer; /* NULL without one */
    const char *rival;        /* what the algorithm meets there; NULL if nothing */
    bool rearranges;
    size_t cases, our_runs, peer_runs;
    double seconds, floor_logs, rate_logs; /* summed over our runs */
    speed_ups all, large;
} group;

static group *find_group(summary *totals, const trial *done, message algorithm) {
    const message variant = variant_text(done);
    for (group *known = totals->groups; known < totals->groups + totals->count; known++)
        if (!strcmp(known->variant.text, variant.text) && !strcmp(known->algorithm.text, algorithm.text)) return known;
    totals->groups = grow(totals->groups, totals->count, sizeof *totals->groups);
    totals->groups[totals->count] = (group){.variant = variant,
                                            .algorithm = algorithm,
                                            .peer = done->peer,
                                            .rearranges = is_rearrangement(done->problem.operation)};
    return &totals->groups[totals->count++];
}

static void add_speed_up(speed_ups *to, const trial *done, double our_seconds, double peer_seconds) {
    const double ratio = peer_seconds / our_seconds;
    to->ratios = grow(to->ratios, to->count, sizeof *to->ratios);
    to->ratios[to->count++] = ratio;
    to->logs += log(ratio);
    to->our_seconds += our_seconds;
    to->peer_seconds += peer_seconds;
    if (to->count > 1 && ratio >= to->worst) return;
    to->worst = ratio;
    memcpy(to->worst_name, done->item.name, sizeof to->worst_name);
}

/* Either entry may be NULL. */
static void add_match(group *figures, const trial *done, const entry *ours, const entry *rival) {
    const double our_seconds = ours ? ours->result.seconds : 0, peer_seconds = rival ? rival->result.seconds : 0;
    figures->cases++;
    figures->peer_runs += peer_seconds > 0;
    if (our_seconds <= 0) return;
    figures->our_runs++;
    figures->seconds += our_seconds;
    figures->floor_logs += log(our_seconds / done->roofline.floor_seconds);
    figures->rate_logs += log(done->roofline.bytes / our_seconds);
    if (peer_seconds <= 0) return;
    add_speed_up(&figures->all, done, our_seconds, peer_seconds);
    if (figures->rearranges && done->roofline.bytes > 1e6 * LARGE_MB)
        add_speed_up(&figures->large, done, our_seconds, peer_seconds);
}

static const char *rival_text(const entry *rival) {
    return is_family(rival->algorithm) ? "namesake" : is_tuned(rival->algorithm) ? "fastest plan" : "first pick";
}

void summary_add(summary *totals, const session *run, const trial *done) {
    for (const contender *which = done->contenders; which < done->contenders + done->contender_count; which++) {
        const entry *rival = trial_rival(done, which->algorithm);
        group *figures = find_group(totals, done, contender_text(which));
        if (rival) figures->rival = rival_text(rival);
        add_match(figures, done, fastest_entry(done, which), rival);
    }
    if (!compares_families(run->settings) || is_rearrangement(done->problem.operation)) return;
    group *best = find_group(totals, done, (message){"fastest"});
    if (done->peer) best->rival = "fastest";
    add_match(best, done, fastest_of_side(done, false), fastest_of_side(done, true));
}

static double geometric_mean(double logs, size_t count) { return exp(logs / (double)count); }

static int compare_doubles(const void *a, const void *b) {
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(speed_ups *of) {
    qsort(of->ratios, of->count, sizeof *of->ratios, compare_doubles);
    return (of->ratios[(of->count - 1) / 2] + of->ratios[of->count / 2]) / 2;
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

static void print_speed_ups(FILE *out, group *figures) {
    speed_ups *all = &figures->all, *large = &figures->large;
    if (figures->rearranges)
        fputs("  speed-up over a copy", out);
    else
        fprintf(out, "  speed-up over %s's %s", figures->peer->name, figures->rival);
    fprintf(out, ": geometric mean %.3f, median %.3f, summed times %.3f\n  worst %.3f (%s)\n",
            geometric_mean(all->logs, all->count), median(all), all->peer_seconds / all->our_seconds, all->worst,
            all->worst_name);
    if (large->count)
        fprintf(out, "  on the %zu case%s of over %d MB: geometric mean %.3f, worst %.3f (%s)\n", large->count,
                plural(large->count), LARGE_MB, geometric_mean(large->logs, large->count), large->worst,
                large->worst_name);
}

static void print_block(FILE *out, group *figures) {
    const size_t runs = figures->our_runs;
    fprintf(out, "\n%s %s: %zu case%s; convkit could not run %zu", figures->variant.text, figures->algorithm.text,
            figures->cases, plural(figures->cases), figures->cases - runs);
    if (figures->peer) fprintf(out, ", %s could not run %zu", figures->peer->name, figures->cases - figures->peer_runs);
    fputc('\n', out);
    if (!runs) return;
    fprintf(out, "  convkit: %.4g ms in all, ", 1e3 * figures->seconds);
    if (figures->rearranges) fprintf(out, "%.4g GB/s, ", 1e-9 * geometric_mean(figures->rate_logs, runs));
    fprintf(out, "%.2f times the floor (geometric mean)\n", geometric_mean(figures->floor_logs, runs));
    if (figures->peer && figures->all.count) print_speed_ups(out, figures);
}

static void print_row_heading(FILE *out, const group *figures) {
    fprintf(out, "\n%s: %zu case%s", figures->variant.text, figures->cases, plural(figures->cases));
    if (figures->peer) fprintf(out, "; speed-ups over %s, on the cases that both ran", figures->peer->name);
    fprintf(out, "\n  %-20s   ran ms in all  /floor%s\n", "algo",
            figures->peer ? "  peer's         ran  geometric mean  median  summed   worst" : "");
}

static void print_row(FILE *out, group *figures) {
    speed_ups *all = &figures->all;
    const double milliseconds = 1e3 * figures->seconds;
    fprintf(out, "  %-20s %5zu", figures->algorithm.text, figures->our_runs);
    if (figures->our_runs)
        fprintf(out, " %9.*f %7.2f", decimals_for(milliseconds), milliseconds,
                geometric_mean(figures->floor_logs, figures->our_runs));
    else
        fprintf(out, " %9s %7s", "-", "-");
    if (figures->rival) fprintf(out, "  %-12s %5zu", figures->rival, figures->peer_runs);
    if (all->count)
        fprintf(out, " %15.3f %7.3f %7.3f %7.3f (%s)", geometric_mean(all->logs, all->count), median(all),
                all->peer_seconds / all->our_seconds, all->worst, all->worst_name);
    fputc('\n', out);
}

void summary_print(summary *totals, const session *run) {
    for (group *figures = totals->groups; figures < totals->groups + totals->count; figures++) {
        if (!compares_families(run->settings) || figures->rearranges) {
            print_block(run->notices, figures);
            continue;
        }
        if (figures == totals->groups || strcmp(figures->variant.text, figures[-1].variant.text) != 0)
            print_row_heading(run->notices, figures);
        print_row(run->notices, figures);
    }
}

void summary_free(summary *totals) {
    for (size_t i = 0; i < totals->count; i++) {
        free(totals->groups[i].all.ratios);
        free(totals->groups[i].large.ratios);
    }
    free(totals->groups);
}
