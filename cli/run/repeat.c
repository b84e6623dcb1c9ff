#include "run/repeat.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void put_flag(FILE *out, const char *name, const char *value) {
    fprintf(out, " --%s ", name);
    put_shell_word(out, value);
}

/* Tuning may choose differently next time, so the command has the recipe that it chose. */
static void put_repeat_command(FILE *out, const session *run, const trial *work, const entry *which) {
    const options *settings = run->settings;
    const trial_terms *terms = &work->terms;
    const char *recipe = which->peer ? NULL : which->recipe ? which->recipe : which->request.recipe;
    fprintf(out, "  repeat with: convkit %s %s", run->is_timed ? "bench" : "verify", case_argument(&work->item).text);
    put_flag(out, "device", run->device.info.device);
    for (aspect i = 0; i < ASPECT_COUNT; i++) put_flag(out, aspect_name(i), choice_text(i, work->item.aspects[i]).text);
    if (work->item.fused) put_flag(out, "fuse", fusion_text(work->item.fused).text);
    if (*extras_text(&terms->with).text) put_flag(out, "with", extras_text(&terms->with).text);
    if (terms->guards) put_flag(out, "guards", guards_text(terms->guards).text);
    put_flag(out, "algo", recipe ? recipe : which->algorithm);
    if (!recipe && which->request.kernel) put_flag(out, "kernel", which->request.kernel);
    if (!recipe && settings->excluded.count) put_flag(out, "algo", settings->exclusions.text);
    put_flag(out, "peer", which->peer ? which->peer->name : "none");
    if (terms->has_workspace_limit) fprintf(out, " --workspace-limit %" PRIu64, terms->workspace_limit);
    if (settings->repeats) fprintf(out, " --repeats %" PRIu64, settings->repeats);
    if (!run->device.info.is_gpu) fprintf(out, " --threads %d", run->device.info.threads);
    fprintf(out, " --seed %" PRIu64 "\n", terms->seed);
}

void print_faults(const session *run, const trial *work) {
    enum { MAX_REPORTS = 3 }; /* one lost device fails every kernel; the table and the results file list them all */
    int reports = 0;
    fflush(stdout);
    for (const entry *which = work->entries; which < work->entries + work->entry_count; which++) {
        if (!is_fault(which->result.status) || which->twin || reports++ >= MAX_REPORTS) continue;
        complain("%s: %s %s %s: %s", work->item.name, library_of(which), which->algorithm,
                 status_name(which->result.status), which->result.note.text);
        if (which->recipe && which->peer) fprintf(stderr, "  recipe: %s\n", which->recipe);
        put_repeat_command(stderr, run, work, which);
    }
}

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
static struct sigaction usual_actions[COUNT_OF(crash_signals)];
static char crash_report[4 * sizeof(message)];

void stop_blaming(void) {
    for (int i = 0; i < COUNT_OF(crash_signals); i++) sigaction(crash_signals[i], &usual_actions[i], NULL);
}

/* On return the instruction faults again, and meets the usual action. */
static void report_crash(int signal) {
    (void)signal;
    stop_blaming();
    if (write(STDERR_FILENO, crash_report, strlen(crash_report)) < 0) return;
}

void blame_crashes_on(const session *run, const trial *work, const entry *which) {
    FILE *out = must(fmemopen(crash_report, sizeof crash_report, "w"));
    fprintf(out, "convkit: %s: %s %s crashed\n", work->item.name, library_of(which), which->algorithm);
    put_repeat_command(out, run, work, which);
    fclose(out);
    for (int i = 0; i < COUNT_OF(crash_signals); i++)
        sigaction(crash_signals[i], &(struct sigaction){.sa_handler = report_crash}, &usual_actions[i]);
}
