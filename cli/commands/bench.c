#include "commands/commands.h"

#include "run/summary.h"
#include "run/table.h"

typedef struct {
    table lines;
    summary totals;
} bench_view;

/* The first entry, if none was timed. */
static const entry *fastest_entry(const trial *done, const contender *which) {
    const entry *best = &done->entries[which->first];
    for (size_t i = 1; i < which->count; i++) {
        const entry *other = &done->entries[which->first + i];
        if (other->result.seconds > 0 && (best->result.seconds <= 0 || other->result.seconds < best->result.seconds))
            best = other;
    }
    return best;
}

/* About four digits, without an exponent. */
static void print_figure(FILE *out, int width, double value) {
    fprintf(out, "%*.*f ", width, value < 1 ? 3 : value < 100 ? 2 : value < 1000, value);
}

static void print_figures(FILE *out, const trial *done, const entry *ours, const entry *rival) {
    const double seconds = ours->result.seconds;
    print_figure(out, 7, 1e6 * seconds);
    print_figure(out, 7, 1e-12 * done->roofline.flops / seconds);
    print_figure(out, 6, seconds / done->roofline.floor_seconds);
    if (rival && rival->result.seconds > 0) {
        print_figure(out, 7, 1e6 * rival->result.seconds);
        fprintf(out, "%8.2f ", rival->result.seconds / seconds);
    } else if (rival) {
        fprintf(out, "%16s ", status_name(rival->result.status));
    }
    fprintf(out, "%5.2f %s", ours->result.error, ours->kernel);
}

static void print_line(bench_view *view, const session *run, const trial *done, const contender *which) {
    const entry *ours = fastest_entry(done, which);
    view->lines.headings =
        run->peer ? "time us TFLOP/s /floor peer us speed-up error kernel" : "time us TFLOP/s /floor error kernel";
    begin_line(&view->lines, run, done, which);
    if (ours->result.seconds > 0) {
        print_figures(run->table, done, ours, trial_rival(done, which->algorithm));
        if (which->count > 1) fprintf(run->table, " (fastest of %zu)", which->count);
        fputc('\n', run->table);
    } else {
        print_outcome(run->table, ours);
    }
    print_stopped_kernels(run->table, done, which);
}

static void show_trial(void *state, const session *run, const trial *done) {
    bench_view *view = state;
    for (const contender *which = done->contenders; which < done->contenders + done->contender_count; which++) {
        summary_add(&view->totals, done, which, fastest_entry(done, which));
        if (run->table) print_line(view, run, done, which);
    }
}

static void show_summary(void *state, const session *run) { summary_print(&((bench_view *)state)->totals, run); }

int bench_command(const options *settings) {
    bench_view view = {0};
    const session_view hooks = {
        .is_timed = true, .state = &view, .show_trial = show_trial, .show_summary = show_summary};
    int status = run_session(settings, &hooks);
    summary_free(&view.totals);
    return status;
}
