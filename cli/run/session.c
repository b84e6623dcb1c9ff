#include "run/session.h"

#include "output.h"
#include "run/ahead.h"
#include "run/explain.h"
#include "run/records.h"
#include "run/repeat.h"
#include "run/sequence.h"
#include "run/trouble.h"
#include "signals.h"
#include "version.h"

#include <stdlib.h>
#include <string.h>

static bool has_namesakes(const peer_library *library) {
    const word_list families = families_of(CVK_FORWARD);
    for (int i = 0; i < families.count; i++)
        if (peer_has_namesake(library, CVK_FORWARD, families.items[i])) return true;
    return false;
}

/* Returns an exit status. Only a peer that was asked for by name has to be there. */
static int open_peer(const session *run, const peer_kind *kind, peer_list *to) {
    const bool is_named = run->settings->names_peers;
    peer_library *library;
    cvk_status status = peer_open(kind, run->device.context, &library);
    if (status == CVK_OK) {
        session_peer *peer = &to->items[to->count++];
        *peer = (session_peer){
            .library = library, .name = kind->name, .is_copy = kind->is_copy, .has_namesakes = has_namesakes(library)};
        peer_version(kind, &peer->version);
        return EXIT_SUCCESS;
    }
    complain("%s: %s", is_named ? "--peer" : "running without a peer", peer_last_error());
    return !is_named ? EXIT_SUCCESS : status == CVK_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

/* A bit for each operation that the session runs. */
static unsigned operations_of(const session *run) {
    const choice_list *named = &run->settings->aspects[ASPECT_OP];
    unsigned operations = run->draws && !named->count ? ~0U : 0;
    for (int i = 0; i < named->count; i++) operations |= 1U << named->items[i].values[0];
    for (size_t i = 0; i < run->cases.variant_count; i++)
        operations |= 1U << case_variant(&run->cases, i).aspects[ASPECT_OP].values[0];
    return operations;
}

static int open_peers(session *run) {
    const unsigned operations = operations_of(run), rearrangements = 1U << CVK_IM2COL | 1U << CVK_COL2IM;
    const bool convolves = operations & ~rearrangements, copies = run->is_timed && operations & rearrangements;
    word_list names = run->settings->peers;
    if (!run->settings->names_peers && run->is_timed)
        names = (word_list){1, {peer_usual_kind(run->device.info.is_gpu)->name}};
    for (int i = 0; i < names.count; i++) {
        const peer_kind *kind = peer_kind_named(names.items[i]);
        if (kind->is_copy && !copies) {
            complain("--peer: copy serves only bench with im2col or col2im");
            return EXIT_USAGE;
        }
        const int status = convolves && !kind->is_copy ? open_peer(run, kind, &run->peers) : EXIT_SUCCESS;
        if (status != EXIT_SUCCESS) return status;
    }
    return names.count && copies ? open_peer(run, peer_copy_kind(), &run->copy) : EXIT_SUCCESS;
}

int session_open(session *run) {
    if (run->settings->fused && !(operations_of(run) & 1U << CVK_FORWARD)) {
        complain("--fuse and --per-sample-filter apply to the forward pass, and this run has none for %s",
                 fusion_text(run->settings->fused).text);
        return EXIT_USAGE;
    }
    const int status = open_chosen_device(run->settings, &run->device);
    return status == EXIT_SUCCESS ? open_peers(run) : status;
}

void session_close(session *run) {
    for (int i = 0; i < run->peers.count; i++) peer_close(run->peers.items[i].library);
    if (run->copy.count) peer_close(run->copy.items[0].library);
    if (run->device.context) cvk_context_destroy(run->device.context);
    free_cases(&run->cases);
    free(run->draws);
}

message peers_text(const session *run) {
    message text = {""};
    for (int i = 0; i < run->peers.count; i++)
        append(&text, "%s%s %s", i ? ", " : "", run->peers.items[i].name, run->peers.items[i].version);
    if (run->copy.count) append(&text, "%s%s", *text.text ? ", " : "", run->copy.items[0].name);
    return text;
}

void print_heading(const session *run) {
    const cvk_context_info *info = &run->device.info;
    const message peers = peers_text(run);
    fprintf(run->notices, "convkit %s on %s (%s)", version_text().text, info->device, device_text(&run->device).text);
    if (*peers.text) fprintf(run->notices, ", %s %s", run->is_peer_only ? "for" : "beside", peers.text);
    fputc('\n', run->notices);
    if (*info->note) {
        fputs("No GPU is used: ", run->notices);
        put_printable(run->notices, info->note);
        fputc('\n', run->notices);
    }
    fflush(run->notices);
}

typedef struct {
    size_t passes; /* convkit's own */
    size_t faults;
} tally;

static void count_outcomes(const trial *done, tally *total) {
    for (const entry *which = done->entries; which < done->entries + done->entry_count; which++) {
        total->passes += which->result.status == STATUS_OK && !which->peer;
        total->faults += is_fault(which->result.status);
    }
}

/* A lost device, or a results file that cannot be written, stops the run: what follows would be lost too. */
static bool run_trials(const session *run, const session_view *view, records *kept) {
    print_heading(run);
    if (!records_put_header(kept, run)) return false;
    work_ahead(run);
    tally total = {0};
    for (size_t i = 0; i < trial_count(run); i++) {
        trial *work = trial_at(run, i);
        if (!work) {
            complain("--random finds no further case that convkit supports with these options");
            total.faults++;
            break;
        }
        transcript_select((int)work->item.shape.rank);
        show_progress("[%zu/%zu] %s", i + 1, trial_count(run), work->item.name);
        trial_run(run, work);
        clear_progress();
        warn_of_cache(run);
        const entry *culprit = find_device_loss(run, work);
        hold_signals();
        const bool goes_on = records_put_rows(kept, run, work) && !culprit;
        release_signals();
        view->show_trial(view->state, run, work);
        if (run->settings->explains) print_explanation(run, work);
        if (culprit)
            report_device_loss(work, culprit);
        else
            print_faults(run, work);
        count_outcomes(work, &total);
        trial_destroy(work);
        transcript_select(EVERY_RANK);
        if (!goes_on || !flush_output(stdout, "-")) return false;
    }
    view->show_summary(view->state, run);
    fflush(run->notices);
    if (!total.passes && !total.faults) complain("nothing ran: convkit supports no case with these options");
    return total.passes && !total.faults;
}

static int run_on_device(session *run, const session_view *view, records *kept) {
    if (!records_open(kept, run)) return EXIT_USAGE;
    run->table = kept->output == stdout ? NULL : stdout;
    run->notices = kept->output == stdout ? stderr : stdout;
    return exit_status(&run->cases, run_trials(run, view, kept));
}

int run_session(const options *settings, const session_view *view) {
    records kept;
    if (!records_start(&kept, settings)) return EXIT_USAGE;
    session run = {.settings = settings, .is_timed = view->is_timed, .list_algorithms = algorithms_for};
    int status = sequence_open(&run) ? session_open(&run) : exit_status(&run.cases, false);
    if (status == EXIT_SUCCESS) status = run_on_device(&run, view, &kept);
    session_close(&run);
    return records_close(&kept) || status ? status : EXIT_FAILURE;
}
