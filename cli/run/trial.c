/* Plan, check, time: an entry that fails one stage never reaches the next. */
#include "run/stages.h"

#include "check/check.h"

#include <math.h>

static const char *launch_peer(void *user, const check_buffers *buffers) {
    const entry *which = user;
    const peer_buffers memory = {
        .a = buffers->a, .b = buffers->b, .out = buffers->out, .workspace = buffers->workspace};
    return peer_launch(which->peer_plan, &memory, NULL) == CVK_OK ? NULL : peer_last_error();
}

static const char *pack_for_peer(void *user, const void *filter, void *packed) {
    const entry *which = user;
    return !packed || peer_pack_filter(which->peer_plan, filter, packed) == CVK_OK ? NULL : peer_last_error();
}

static check_subject subject_of(const session *run, const trial *work, entry *which) {
    if (!which->is_peer) return check_plan_subject(which->plan);
    return (check_subject){.launch = launch_peer,
                           .prepare_filter = pack_for_peer,
                           .user = which,
                           .workspace_bytes = which->workspace_bytes,
                           .packed_filter_bytes = which->packed_filter_bytes,
                           .uses_matrix_units = run->device.info.is_gpu && work->problem.x.type != CVK_F32,
                           .is_peer = true};
}

static checker *create_checker(const session *run, trial *work, uint64_t seed) {
    check_result failure;
    checker *check = check_create(run->device.context, &work->problem, seed, &failure);
    if (!check) trial_fail(work, failure.note);
    return check;
}

/* Destroys the checker. */
static void check_entries(const session *run, trial *work, checker *check) {
    for (entry *which = work->entries; check && which < work->entries + work->entry_count; which++) {
        if (!entry_is_live(which)) continue;
        const check_subject subject = subject_of(run, work, which);
        const check_result result = check_run(check, &subject);
        which->result.error = fmax(which->result.error, result.error); /* passes over a NaN */
        if (result.status != CHECK_OK)
            entry_fail(which, result.status == CHECK_WRONG ? STATUS_WRONG : STATUS_FAILED, result.note);
    }
    check_destroy(check);
}

static bool prepare_buffers(const session *run, trial *work, buffer_sets *buffers) {
    message why;
    bool ready = true;
    work->roofline.size = sizeof work->roofline;
    if (run->is_timed && cvk_problem_roofline(run->device.context, &work->problem, &work->roofline) != CVK_OK)
        ready = refuse(&why, "%s", cvk_last_error());
    if (ready && (run->is_timed || run->peer)) ready = buffers_create(run, work, buffers, &why);
    if (!ready) trial_fail(work, why.text);
    return ready;
}

void trial_run(const session *run, trial *work) {
    const options *settings = run->settings;
    buffer_sets buffers = {0};
    /* Memory comes first, so that no time goes into planning a case that does not fit. */
    checker *check = prepare_buffers(run, work, &buffers) ? create_checker(run, work, settings->seed) : NULL;
    if (check) {
        plan_entries(run, work, &buffers);
        check_entries(run, work, check);
        if (run->is_timed) time_entries(run, work, &buffers);
        for (uint64_t i = 1; !run->is_timed && i < settings->repeats; i++)
            check_entries(run, work, create_checker(run, work, settings->seed + i));
    }
    buffers_free(&buffers);
    for (size_t i = 0; i < work->entry_count; i++)
        if (work->entries[i].twin) work->entries[i].result = work->entries[i].twin->result;
}
