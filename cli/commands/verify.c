#include "commands/commands.h"

#include "run/coverage.h"
#include "run/table.h"

#include <math.h>

typedef struct {
    size_t counts[STATUS_COUNT];
    double worst_error; /* NaN until there is one */
    message worst_place;
} tally;

typedef struct {
    table lines;
    coverage seen; /* with --random, in place of the table */
    tally ours, peers[MAX_PEERS];
} verify_view;

static void count_entry(tally *total, const trial *done, const entry *which) {
    total->counts[which->result.status]++;
    if (isnan(which->result.error) || which->result.error <= total->worst_error) return;
    total->worst_error = which->result.error;
    total->worst_place = (message){""};
    append(&total->worst_place, "%s, %s, %s", done->item.name, variant_text(done).text,
           which->peer ? which->algorithm : which->kernel);
}

static void print_line(verify_view *view, const session *run, const trial *done, const contender *which) {
    const entry *first = &done->entries[which->first];
    tally line = {.worst_error = NAN};
    for (size_t i = 0; i < which->count; i++) count_entry(&line, done, first + i);
    begin_line(&view->lines, run, done, which);
    if (which->count > 1) {
        if (!isnan(line.worst_error)) fprintf(run->table, "%5.2f ", line.worst_error);
        fprintf(run->table, "%zu of %zu kernels ok\n", line.counts[STATUS_OK], which->count);
        print_stopped_kernels(run->table, done, which);
    } else if (first->result.status == STATUS_OK) {
        fprintf(run->table, "%5.2f ok, %s\n", first->result.error, first->kernel);
    } else {
        print_outcome(run->table, first);
    }
}

static void print_peer_line(const session *run, const entry *which) {
    fprintf(run->table, "  %s %s ", which->peer->name, which->algorithm);
    if (which->result.status != STATUS_OK) {
        print_outcome(run->table, which);
        return;
    }
    fputs("ok", run->table);
    if (!isnan(which->result.error)) fprintf(run->table, ", error %.2f", which->result.error);
    if (is_separate(which)) fputs(", with a separate pass", run->table);
    if (which->caveat) fprintf(run->table, "; %s", which->caveat);
    fputc('\n', run->table);
}

static void show_trial(void *state, const session *run, const trial *done) {
    verify_view *view = state;
    if (run->draws) coverage_add(&view->seen, done);
    for (size_t i = 0; run->table && !run->draws && i < done->contender_count; i++)
        print_line(view, run, done, &done->contenders[i]);
    for (const entry *which = done->entries; which < done->entries + done->entry_count; which++) {
        count_entry(which->peer ? &view->peers[which->peer - done->peers->items] : &view->ours, done, which);
        if (run->table && which->peer) print_peer_line(run, which);
    }
}

static void print_tally(FILE *out, const char *library, const tally *total) {
    fputc('\n', out);
    print_counts(out, library, total->counts);
    if (!isnan(total->worst_error))
        fprintf(out, "  worst error over its bound: %.3f (%s)\n", total->worst_error, total->worst_place.text);
}

static void show_summary(void *state, const session *run) {
    verify_view *view = state;
    coverage_print(&view->seen, run->notices);
    print_tally(run->notices, "convkit", &view->ours);
    for (int i = 0; i < run->peers.count; i++) print_tally(run->notices, run->peers.items[i].name, &view->peers[i]);
}

int verify_command(const options *settings) {
    verify_view view = {.lines.headings = {"error result"}, .ours.worst_error = NAN};
    for (int i = 0; i < MAX_PEERS; i++) view.peers[i].worst_error = NAN;
    const int status =
        run_session(settings, &(session_view){.state = &view, .show_trial = show_trial, .show_summary = show_summary});
    coverage_free(&view.seen);
    return status;
}
