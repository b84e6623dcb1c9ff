/* The drop-in for cudnn-benchmark. A row of its table is three trials, one for each pass, with an entry for each
 * column. */
#include "benchmark/arguments.h"
#include "benchmark/columns.h"
#include "output.h"
#include "run/ahead.h"
#include "run/repeat.h"
#include "run/table.h"
#include "run/trouble.h"
#include "signals.h"

#include <stdlib.h>

typedef struct {
    session run;
    bool is_timed; /* the session always is, so that both modes ask for the same plans */
    FILE *out;
    size_t counts[STATUS_COUNT];
} benchmark;

static void size_convkit(const session *run, const trial *work, entry *which) {
    const cvk_status status = probe_plan(run->device.context, &work->problem, &which->request, &which->workspace_bytes);
    if (status != CVK_OK) entry_refuse(which, status, cvk_last_error());
}

static void size_peer(const session *run, const trial *work, entry *which) {
    const options *settings = run->settings;
    if (peer_namesake_workspace(which->peer->library, &work->problem, which->algorithm, &which->workspace_bytes) !=
        CVK_OK)
        entry_fail(which, STATUS_UNSUPPORTED, peer_last_error());
    else if (settings->has_workspace_limit && which->workspace_bytes > settings->workspace_limit)
        entry_fail(which, STATUS_UNSUPPORTED, "the workspace is over the limit");
}

/* As in the original, what has a size is supported: whatever stops it after that is a failure. */
static void size_and_run(const benchmark *job, trial *work) {
    bool has_size[MAX_LIST] = {0};
    for (size_t i = 0; i < work->entry_count; i++) {
        entry *which = &work->entries[i];
        if (entry_is_live(which)) (which->peer ? size_peer : size_convkit)(&job->run, work, which);
        has_size[i] = entry_is_live(which);
    }
    if (job->is_timed) trial_run(&job->run, work);
    for (size_t i = 0; i < work->entry_count; i++)
        if (has_size[i] && work->entries[i].result.status == STATUS_UNSUPPORTED)
            work->entries[i].result.status = STATUS_FAILED;
}

/* The row is written whole, so that a run that is interrupted leaves a sound table. */
static bool run_row(benchmark *job, conv_case item) {
    const options *settings = job->run.settings;
    const choice_list *passes = &settings->aspects[ASPECT_OP];
    char *text = NULL;
    size_t bytes;
    FILE *row = must(open_memstream(&text, &bytes));
    put_case_cells(row, &item);
    for (int pass = 0; pass < passes->count; pass++) {
        item.aspects[ASPECT_OP] = passes->items[pass];
        trial *work = trial_create(&job->run, item);
        size_and_run(job, work);
        for (size_t i = 0; i < work->entry_count; i++) {
            put_algorithm_cells(row, &work->entries[i], job->is_timed);
            job->counts[work->entries[i].result.status]++;
        }
        const entry *culprit = find_device_loss(&job->run, work);
        if (culprit)
            report_device_loss(work, culprit);
        else
            print_faults(&job->run, work);
        trial_destroy(work);
        if (!culprit) continue;
        fclose(row);
        free(text);
        return false;
    }
    fclose(row);
    hold_signals();
    fprintf(job->out, "%s\n", (char *)must(text));
    const bool written = flush_output(job->out, settings->output);
    release_signals();
    free(text);
    return written;
}

static bool run_rows(benchmark *job) {
    const session *run = &job->run;
    const choice_list *layouts = &run->settings->aspects[ASPECT_LAYOUT];
    const size_t formats = (size_t)layouts->count, rows = run->cases.count * formats;
    print_heading(run);
    put_table_header(job->out, job->is_timed);
    if (!flush_output(job->out, run->settings->output)) return false;
    if (job->is_timed) work_ahead(run);
    for (size_t i = 0; i < rows; i++) {
        conv_case item = case_variant(&run->cases, i / formats);
        item.aspects[ASPECT_LAYOUT] = layouts->items[i % formats];
        show_progress("[%zu/%zu] %s", i + 1, rows, item.name);
        const bool written = run_row(job, item);
        clear_progress();
        warn_of_cache(run);
        if (!written) return false;
    }
    print_counts(run->notices, run->is_peer_only ? run->peers.items[0].name : "convkit", job->counts);
    return !job->counts[STATUS_WRONG] && !job->counts[STATUS_FAILED];
}

/* The output is opened last, so that a run that cannot start adds nothing to it. */
static int run_benchmark(benchmark *job) {
    session *run = &job->run;
    const char *path = run->settings->output;
    if (run->cases.has_bad_input || !run->cases.count) return EXIT_USAGE;
    const int status = session_open(run);
    if (status != EXIT_SUCCESS) return status;
    run->is_peer_only = run->peers.count;
    if (run->is_peer_only && !run->peers.items[0].has_namesakes) {
        complain("--peer: %s has none of the table's algorithms; only cudnn does", run->peers.items[0].name);
        return EXIT_USAGE;
    }
    job->out = open_output(path, "a", run->settings);
    if (!job->out) return EXIT_USAGE;
    run->notices = job->out == stdout ? stderr : stdout;
    const bool succeeded = run_rows(job);
    return close_output(job->out, path) && succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_command(options *settings) {
    if (settings->help) {
        print_usage(stdout);
        puts("\nOptions (defaults are in brackets):");
        print_option_help(FOR_BENCHMARK);
        return EXIT_SUCCESS;
    }
    benchmark job = {.run = {.settings = settings, .is_timed = true, .list_algorithms = column_families}};
    if (!read_arguments(settings, &job.is_timed)) return EXIT_USAGE;
    job.run.cases = load_cases(settings, &cudnn_benchmark_format);
    const int status = run_benchmark(&job);
    session_close(&job.run);
    return status;
}

int main(int argc, char **argv) {
    use_utf8();
    catch_signals();
    options settings;
    const int status = parse_options(argc, argv, FOR_BENCHMARK, &settings) ? run_command(&settings) : EXIT_USAGE;
    free(settings.command_line);
    return flush_output(stdout, "-") || status ? status : EXIT_FAILURE;
}
