/* Plan, check, time: an entry that fails one stage never reaches the next. */
#include "run/repeat.h"
#include "run/stages.h"

#include <math.h>

static const char *launch_peer(void *user, const check_buffers *buffers) {
    const entry *which = user;
    const peer_buffers memory = peer_buffers_of(buffers);
    const bool queued = peer_load_epilogue(which->peer_plan, &memory) == CVK_OK &&
                        peer_launch(which->peer_plan, &memory, NULL) == CVK_OK;
    return queued ? NULL : peer_last_error();
}

static const char *pack_for_peer(void *user, const void *filter, void *packed) {
    const entry *which = user;
    return !packed || peer_pack_filter(which->peer_plan, filter, packed) == CVK_OK ? NULL : peer_last_error();
}

static check_subject subject_of(const session *run, const trial *work, entry *which) {
    if (!which->peer) return check_plan_subject(which->plan);
    return (check_subject){.launch = launch_peer,
                           .prepare_filter = pack_for_peer,
                           .user = which,
                           .workspace_bytes = which->workspace_bytes,
                           .packed_filter_bytes = which->packed_filter_bytes,
                           .uses_matrix_units = run->device.info.is_gpu && work->problem.x.type != CVK_F32 &&
                                                work->problem.x.type != CVK_F64,
                           .is_peer = true};
}

/* Whether the entry is still to be checked for this kind of output. */
static bool awaits_check(const entry *which, peer_output output) {
    return entry_is_live(which) && output == (which->peer ? which->peer_plan->output : PEER_RESULT);
}

static checker *create_checker(const session *run, trial *work, peer_output output, uint64_t seed) {
    cvk_problem problem = work->problem;
    if (output == PEER_SHARED_FILTER_RESULT) problem.features &= ~(uint32_t)CVK_FILTER_PER_SAMPLE;
    check_result failure;
    checker *check = check_create(run->device.context, &problem, seed, &failure);
    if (!check) trial_fail(work, failure.note);
    return check;
}

/* Destroys the checker. */
static void check_outputs(const session *run, trial *work, peer_output output, checker *check) {
    for (entry *which = work->entries; check && which < work->entries + work->entry_count; which++) {
        if (!awaits_check(which, output)) continue;
        check_subject subject = subject_of(run, work, which);
        if (!which->peer) subject.further_guards = work->terms.guards;
        blame_crashes_on(run, work, which);
        const check_result result = check_run(check, &subject);
        stop_blaming();
        which->result.error = fmax(which->result.error, result.error); /* passes over a NaN */
        if (result.status != CHECK_OK)
            entry_fail(which, result.status == CHECK_WRONG ? STATUS_WRONG : STATUS_FAILED, result.note);
    }
    check_destroy(check);
}

/* Takes over `check`, the problem's own checker for this seed. A peer that shares one filter needs another. */
static void check_entries(const session *run, trial *work, checker *check, uint64_t seed) {
    const peer_output shared = PEER_SHARED_FILTER_RESULT;
    check_outputs(run, work, PEER_RESULT, check);
    bool any_shares = false;
    for (size_t i = 0; i < work->entry_count; i++) any_shares |= awaits_check(&work->entries[i], shared);
    if (any_shares) check_outputs(run, work, shared, create_checker(run, work, shared, seed));
}

static bool find_roofline(const session *run, trial *work, message *why) {
    work->roofline.size = sizeof work->roofline;
    if (cvk_problem_roofline(run->device.context, &work->problem, &work->roofline) != CVK_OK)
        return refuse(why, "%s", cvk_last_error());
    /* ckProfiler's count, and what the copy beside it moves. */
    if (is_rearrangement(work->problem.operation))
        work->roofline.bytes = 2 * (double)check_tensor_bytes(&work->problem, CHECK_Y);
    return true;
}

static bool prepare_buffers(const session *run, trial *work, buffer_sets *buffers) {
    message why;
    bool ready = !run->is_timed || find_roofline(run, work, &why);
    if (ready && (run->is_timed || work->peers->count)) ready = buffers_create(run, work, buffers, &why);
    if (!ready) trial_fail(work, why.text);
    return ready;
}

/* The note of a row that passed is its own. */
static void follow_twin(entry *which) {
    const message note = which->result.note;
    which->result = which->twin->result;
    if (which->result.status == STATUS_OK) which->result.note = note;
}

void trial_run(const session *run, trial *work) {
    const options *settings = run->settings;
    const uint64_t seed = work->terms.seed;
    buffer_sets buffers = {0};
    plan_by_estimate(run, work);
    if (!trial_is_live(work)) return;
    /* Memory comes next, so that no time goes into measuring a case that does not fit. */
    checker *check = prepare_buffers(run, work, &buffers) ? create_checker(run, work, PEER_RESULT, seed) : NULL;
    if (check) {
        plan_entries(run, work, &buffers);
        check_entries(run, work, check, seed);
        if (run->is_timed) time_entries(run, work, &buffers);
        for (uint64_t i = 1; !run->is_timed && i < settings->repeats; i++)
            check_entries(run, work, create_checker(run, work, PEER_RESULT, seed + i), seed + i);
    }
    buffers_free(&buffers);
    for (size_t i = 0; i < work->entry_count; i++)
        if (work->entries[i].twin) follow_twin(&work->entries[i]);
}
