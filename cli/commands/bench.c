#include "commands/commands.h"

#include "run/summary.h"
#include "run/table.h"

#include <string.h>

typedef struct {
    table lines;
    summary totals;
    const char *caveats[MAX_PEERS]; /* the last that was shown for each peer */
} bench_view;

/* One line of the table, as it is put together. */
typedef struct {
    message headings, cells;
} line;

/* The heading sets the width. */
static void add_cell(line *to, const char *heading, const char *text) {
    append(&to->cells, "%*s ", (int)strlen(heading), text);
    append(&to->headings, "%s ", heading);
}

static void add_figure(line *to, const char *heading, bool is_known, double value) {
    message text = {"-"};
    if (is_known) snprintf(text.text, sizeof text.text, "%.*f", decimals_for(value), value);
    add_cell(to, heading, text.text);
}

static message bytes_text(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    int unit = 0;
    while (size >= 999.5) size /= 1024, unit++;
    message text = {""};
    append(&text, "%.3g %s", size, units[unit]);
    return text;
}

/* Side by side, a star marks each side's fastest, and the workspace follows. */
static void add_time(line *to, const table *lines, const trial *done, const entry *which, const char *heading) {
    const double seconds = seconds_of(which);
    add_figure(to, heading, seconds > 0, 1e6 * seconds);
    if (!lines->is_grouped) return;
    add_cell(to, " ", seconds > 0 && seconds == seconds_of(fastest_of_side(done, which->peer)) ? "*" : "");
    add_cell(to, "workspace", which && which->recipe ? bytes_text(which->workspace_bytes).text : "-");
}

/* Several peers, or one whose work is not quite convkit's, have columns by name, and a rate each. */
static bool names_its_peers(const trial *done) {
    return done->peers->count > 1 || done->problem.features & CVK_FILTER_PER_SAMPLE;
}

static void add_rate(line *to, const trial *done, double seconds) {
    add_figure(to, names_its_peers(done) ? "   Tops" : "TFLOP/s", seconds > 0, 1e-12 * done->roofline.flops / seconds);
}

static void add_rival(line *to, const table *lines, const trial *done, const entry *rival, const char *name) {
    const double seconds = seconds_of(rival);
    if (is_rearrangement(done->problem.operation)) {
        add_figure(to, "copy GB/s", seconds > 0, 1e-9 * done->roofline.bytes / seconds);
        return;
    }
    message heading = {""};
    append(&heading, "%s us", names_its_peers(done) ? name : "peer");
    add_time(to, lines, done, rival, heading.text);
    if (names_its_peers(done)) add_rate(to, done, seconds);
}

static line figures_of(const table *lines, const trial *done, const entry *ours, const entry *const *rivals) {
    const double seconds = seconds_of(ours);
    const cvk_roofline *work = &done->roofline;
    const bool timed = seconds > 0;
    line result = {{""}, {""}};
    add_time(&result, lines, done, ours, "time us");
    if (is_rearrangement(done->problem.operation)) {
        add_figure(&result, "     MB", timed, 1e-6 * work->bytes);
        add_figure(&result, "   GB/s", timed, 1e-9 * work->bytes / seconds);
    } else {
        add_rate(&result, done, seconds);
        add_figure(&result, "/floor", timed, seconds / work->floor_seconds);
    }
    for (int i = 0; i < done->peers->count; i++) {
        add_rival(&result, lines, done, rivals[i], done->peers->items[i].name);
        add_figure(&result, "speed-up", timed && seconds_of(rivals[i]) > 0, seconds_of(rivals[i]) / seconds);
    }
    add_figure(&result, "error", timed, ours->result.error);
    append(&result.headings, "kernel");
    return result;
}

/* A reason that both sides share is given once. */
static void print_stopped_rival(FILE *out, const entry *rival, const entry *ours) {
    if (!rival || rival->result.status == STATUS_OK || !strcmp(rival->result.note.text, ours->result.note.text)) return;
    fprintf(out, "    %s ", rival->peer->name);
    print_outcome(out, rival);
}

static void print_line(table *lines, const session *run, const trial *done, const contender *which) {
    const int peer_count = done->peers->count;
    const entry *ours = fastest_entry(done, which), *rivals[MAX_PEERS] = {0};
    bool any_timed = seconds_of(ours) > 0;
    for (int i = 0; i < peer_count; i++) {
        rivals[i] = trial_rival(done, &done->peers->items[i], which->algorithm);
        any_timed |= seconds_of(rivals[i]) > 0;
    }
    const line figures = figures_of(lines, done, ours, rivals);
    FILE *out = run->table;
    lines->headings = figures.headings;
    begin_line(lines, run, done, which);
    if (any_timed) fputs(figures.cells.text, out);
    if (seconds_of(ours) > 0)
        fputs(ours->kernel, out);
    else
        put_outcome(out, ours);
    if (ours->result.status == STATUS_OK && *ours->result.note.text) fprintf(out, " (%s)", ours->result.note.text);
    if (which->count > 1 && seconds_of(ours) > 0) fprintf(out, " (fastest of %zu)", which->count);
    for (int i = 0; i < peer_count; i++)
        if (seconds_of(rivals[i]) > 0 && is_separate(rivals[i]))
            fprintf(out, " (%s: separate pass)", rivals[i]->peer->name);
    fputc('\n', out);
    for (int i = 0; i < peer_count; i++) print_stopped_rival(out, rivals[i], ours);
    print_stopped_kernels(out, done, which);
}

/* Above the first line that a caveat concerns, which is mostly right under the heading. */
static void print_new_caveats(bench_view *view, FILE *out, const trial *done) {
    for (const entry *which = done->entries; which < done->entries + done->entry_count; which++) {
        if (!which->caveat) continue;
        const char **shown = &view->caveats[which->peer - done->peers->items];
        if (*shown != which->caveat) fprintf(out, "Note: %s %s\n", which->peer->name, which->caveat);
        *shown = which->caveat;
    }
}

static void show_trial(void *state, const session *run, const trial *done) {
    bench_view *view = state;
    summary_add(&view->totals, run, done);
    if (!run->table) return;
    print_new_caveats(view, run->table, done);
    for (size_t i = 0; i < done->contender_count; i++) print_line(&view->lines, run, done, &done->contenders[i]);
}

static void show_summary(void *state, const session *run) { summary_print(&((bench_view *)state)->totals, run); }

int bench_command(const options *settings) {
    bench_view view = {.lines.is_grouped = compares_families(settings)};
    const session_view hooks = {
        .is_timed = true, .state = &view, .show_trial = show_trial, .show_summary = show_summary};
    int status = run_session(settings, &hooks);
    summary_free(&view.totals);
    return status;
}
