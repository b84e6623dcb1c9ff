#include "run/trouble.h"

void warn_of_cache(const session *run) {
    static bool has_warned;
    cvk_context_info info = {.size = sizeof info};
    if (has_warned || cvk_context_describe(run->device.context, &info) != CVK_OK || !*info.cache_note) return;
    complain("kernel cache: %s", info.cache_note);
    has_warned = true;
}

/* Each stage takes the entries in order, and planning, which may run kernels, comes first. */
static const entry *first_to_fail(const trial *done) {
    const entry *first = NULL;
    for (const entry *which = done->entries; which < done->entries + done->entry_count; which++)
        if (which->result.status == STATUS_FAILED && (!first || (first->recipe && !which->recipe))) first = which;
    return first;
}

const entry *find_device_loss(const session *run, trial *done) {
    const entry *culprit = first_to_fail(done);
    if (!culprit || cvk_wait(run->device.context, NULL) == CVK_OK) return NULL;
    for (entry *which = done->entries; which < done->entries + done->entry_count; which++)
        if (which != culprit && which->result.status == STATUS_FAILED)
            refuse(&which->result.note, "the GPU was lost in %s %s", library_of(culprit), culprit->algorithm);
    return culprit;
}

void report_device_loss(const trial *done, const entry *culprit) {
    const bool was_searching = culprit->peer && is_tuned(culprit->algorithm);
    fflush(stdout);
    complain("%s: the GPU was lost in %s %s%s%s: %s. The run stops, and keeps its results so far. To go on, run the "
             "later cases anew, without this one%s",
             done->item.name, library_of(culprit), culprit->algorithm, culprit->recipe ? ", recipe " : "",
             culprit->recipe ? culprit->recipe : "", culprit->result.note.text,
             was_searching   ? " or with --algo default"
             : culprit->peer ? " or with --peer none"
                             : "");
}
