#include "commands/commands.h"

#include "run/summary.h"
#include "run/table.h"

#include <string.h>

typedef struct {
    table lines;
    summary totals;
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

static double seconds_of(const entry *which) { return which ? which->result.seconds : 0; }

/* Side by side, a star marks each side's fastest, and the workspace follows. */
static void add_time(line *to, const table *lines, const trial *done, const entry *which, const char *heading) {
    const double seconds = seconds_of(which);
    add_figure(to, heading, seconds > 0, 1e6 * seconds);
    if (!lines->is_grouped) return;
    add_cell(to, " ", seconds > 0 && seconds == seconds_of(fastest_of_side(done, which->is_peer)) ? "*" : "");
    add_cell(to, "workspace", which && which->recipe ? bytes_text(which->workspace_bytes).text : "-");
}

static line figures_of(const table *lines, const trial *done, const entry *ours, const entry *rival) {
    const double seconds = seconds_of(ours), peer_seconds = seconds_of(rival);
    const cvk_roofline *work = &done->roofline;
    const bool timed = seconds > 0, rearranges = is_rearrangement(done->problem.operation);
    line result = {{""}, {""}};
    add_time(&result, lines, done, ours, "time us");
    if (rearranges) {
        add_figure(&result, "     MB", timed, 1e-6 * work->bytes);
        add_figure(&result, "   GB/s", timed, 1e-9 * work->bytes / seconds);
        if (done->peer) add_figure(&result, "copy GB/s", peer_seconds > 0, 1e-9 * work->bytes / peer_seconds);
    } else {
        add_figure(&result, "TFLOP/s", timed, 1e-12 * work->flops / seconds);
        add_figure(&result, "/floor", timed, seconds / work->floor_seconds);
        if (done->peer) add_time(&result, lines, done, rival, "peer us");
    }
    if (done->peer) add_figure(&result, "speed-up", timed && peer_seconds > 0, peer_seconds / seconds);
    add_figure(&result, "error", timed, ours->result.error);
    append(&result.headings, "kernel");
    return result;
}

static void print_line(table *lines, const session *run, const trial *done, const contender *which) {
    const entry *ours = fastest_entry(done, which), *rival = trial_rival(done, which->algorithm);
    const line figures = figures_of(lines, done, ours, rival);
    FILE *out = run->table;
    lines->headings = figures.headings;
    begin_line(lines, run, done, which);
    if (seconds_of(ours) > 0 || seconds_of(rival) > 0) fputs(figures.cells.text, out);
    if (seconds_of(ours) > 0)
        fputs(ours->kernel, out);
    else
        put_outcome(out, ours);
    if (which->count > 1 && seconds_of(ours) > 0) fprintf(out, " (fastest of %zu)", which->count);
    fputc('\n', out);
    if (rival && rival->result.status != STATUS_OK && strcmp(rival->result.note.text, ours->result.note.text) != 0) {
        fprintf(out, "    %s ", done->peer->name);
        print_outcome(out, rival);
    }
    print_stopped_kernels(out, done, which);
}

static void show_trial(void *state, const session *run, const trial *done) {
    bench_view *view = state;
    summary_add(&view->totals, run, done);
    for (size_t i = 0; run->table && i < done->contender_count; i++)
        print_line(&view->lines, run, done, &done->contenders[i]);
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
