#include "run/summary.h"

#include "run/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *rival_label(const entry *rival) {
    return is_family(rival->algorithm) ? "namesake" : is_tuned(rival->algorithm) ? "fastest plan" : "first pick";
}

/* The entry may be NULL. */
static rival_time time_of(const entry *rival, const char *label) {
    if (!rival) return (rival_time){.label = label};
    return (rival_time){
        .label = label, .caveat = rival->caveat, .seconds = rival->result.seconds, .is_separate = is_separate(rival)};
}

static match match_of(const trial *done, const entry *ours) {
    return (match){.name = done->item.name, .seconds = seconds_of(ours), .roofline = done->roofline};
}

static void record(summary *totals, const trial *done, message algorithm, const match *result) {
    const size_t index = find_group(&totals->groups, done, variant_text(done), algorithm);
    add_match(&totals->groups.items[index], result);
    if (done->peers->count && !is_rearrangement(done->problem.operation))
        best_layouts_add(&totals->best, done, algorithm, result);
}

void summary_add(summary *totals, const session *run, const trial *done) {
    const peer_list *peers = done->peers;
    for (const contender *which = done->contenders; which < done->contenders + done->contender_count; which++) {
        match result = match_of(done, fastest_entry(done, which));
        for (int i = 0; i < peers->count; i++) {
            const entry *rival = trial_rival(done, &peers->items[i], which->algorithm);
            result.rivals[i] = time_of(rival, rival ? rival_label(rival) : NULL);
        }
        record(totals, done, contender_text(which), &result);
    }
    if (!compares_families(run->settings) || is_rearrangement(done->problem.operation)) return;
    match best = match_of(done, fastest_of_side(done, NULL));
    for (int i = 0; i < peers->count; i++) best.rivals[i] = time_of(fastest_of_side(done, &peers->items[i]), "fastest");
    record(totals, done, (message){"fastest"}, &best);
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

static void print_subset(FILE *out, const speed_ups *part, const char *which) {
    if (!part->count) return;
    fprintf(out, "  on the %zu case%s %s: geometric mean %.3f, worst %.3f (%s)\n", part->count, plural(part->count),
            which, geometric_mean(part->logs, part->count), part->worst, part->worst_name);
}

static void print_speed_ups(FILE *out, group *figures, int peer) {
    rival_figures *rival = &figures->rivals[peer];
    const char *name = figures->peers->items[peer].name;
    speed_ups *all = &rival->all;
    if (!all->count) return;
    if (figures->rearranges)
        fputs("  speed-up over a copy", out);
    else
        fprintf(out, "  speed-up over %s's %s", name, rival->label);
    fprintf(out, ": geometric mean %.3f, median %.3f, summed times %.3f\n  worst %.3f (%s)\n",
            geometric_mean(all->logs, all->count), median(all), all->peer_seconds / all->our_seconds, all->worst,
            all->worst_name);
    message large = {""};
    append(&large, "of over %d MB", LARGE_MB);
    print_subset(out, &rival->large, large.text);
    if (rival->separate_runs) {
        fprintf(out, "  %s ran a separate pass in place of a fused plan in %zu of its %zu case%s\n", name,
                rival->separate_runs, rival->runs, plural(rival->runs));
        print_subset(out, &rival->fused, "that it fused");
    }
    if (rival->caveat) fprintf(out, "  %s %s\n", name, rival->caveat);
}

static void print_block(FILE *out, group *figures) {
    const size_t runs = figures->runs;
    const peer_list *peers = figures->peers;
    fprintf(out, "\n%s %s: %zu case%s; convkit could not run %zu", figures->variant.text, figures->algorithm.text,
            figures->cases, plural(figures->cases), figures->cases - runs);
    for (int i = 0; i < peers->count; i++)
        fprintf(out, ", %s could not run %zu", peers->items[i].name, figures->cases - figures->rivals[i].runs);
    fputc('\n', out);
    if (!runs) return;
    fprintf(out, "  convkit: %.4g ms in all, ", 1e3 * figures->seconds);
    if (figures->rearranges) fprintf(out, "%.4g GB/s, ", 1e-9 * geometric_mean(figures->rate_logs, runs));
    fprintf(out, "%.2f times the floor (geometric mean)\n", geometric_mean(figures->floor_logs, runs));
    for (int i = 0; i < peers->count; i++) print_speed_ups(out, figures, i);
}

static void print_row(FILE *out, const group *figures, rival_figures *rival) {
    speed_ups *all = &rival->all;
    const double milliseconds = 1e3 * figures->seconds;
    fprintf(out, "  %-20s %5zu", figures->algorithm.text, figures->runs);
    if (figures->runs)
        fprintf(out, " %9.*f %7.2f", decimals_for(milliseconds), milliseconds,
                geometric_mean(figures->floor_logs, figures->runs));
    else
        fprintf(out, " %9s %7s", "-", "-");
    if (rival->label) fprintf(out, "  %-12s %5zu", rival->label, rival->runs);
    if (all->count)
        fprintf(out, " %15.3f %7.3f %7.3f %7.3f (%s)", geometric_mean(all->logs, all->count), median(all),
                all->peer_seconds / all->our_seconds, all->worst, all->worst_name);
    if (rival->separate_runs) fprintf(out, "; a separate pass in %zu", rival->separate_runs);
    fputc('\n', out);
}

/* The groups of one variant beside one peer, or beside none if `peer` is past the last. */
static void print_table(FILE *out, group *first, const group *end, int peer) {
    const char *name = peer < first->peers->count ? first->peers->items[peer].name : NULL, *caveat = NULL;
    fprintf(out, "\n%s: %zu case%s", first->variant.text, first->cases, plural(first->cases));
    if (name) fprintf(out, "; speed-ups over %s, on the cases that both ran", name);
    fprintf(out, "\n  %-20s   ran ms in all  /floor%s\n", "algo",
            name ? "  peer's         ran  geometric mean  median  summed   worst" : "");
    for (group *figures = first; figures < end; figures++) {
        print_row(out, figures, &figures->rivals[peer]);
        if (figures->rivals[peer].caveat) caveat = figures->rivals[peer].caveat;
    }
    if (name && caveat) fprintf(out, "  %s %s\n", name, caveat);
}

static void print_groups(const session *run, group_list *list) {
    for (size_t i = 0, end; i < list->count; i = end) {
        group *first = &list->items[i];
        end = i + 1;
        if (!first->cases) continue;
        if (!compares_families(run->settings) || first->rearranges) {
            print_block(run->notices, first);
            continue;
        }
        while (end < list->count && strcmp(list->items[end].variant.text, first->variant.text) == 0) end++;
        for (int peer = 0; !peer || peer < first->peers->count; peer++)
            print_table(run->notices, first, list->items + end, peer);
    }
}

void summary_print(summary *totals, const session *run) {
    print_groups(run, &totals->groups);
    best_layouts_finish(&totals->best);
    print_groups(run, &totals->best.groups);
}

void summary_free(summary *totals) {
    free_groups(&totals->groups);
    best_layouts_free(&totals->best);
}
