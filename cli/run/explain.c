#include "run/explain.h"

#include "run/table.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    size_t count;
    cvk_plan_info best; /* but for its strings */
    message recipe;
} offers;

static void count_offer(void *user, const cvk_plan_info *info) {
    offers *found = user;
    if (found->count++) return;
    found->best = *info;
    append(&found->recipe, "%s", info->recipe);
}

static void note_family(void *user, const cvk_plan_info *info) { add_word(user, info->algorithm, &(message){""}); }

static word_list families_tried(const session *run, const trial *done, cvk_plan_options request, uint32_t flags) {
    word_list tried = {0};
    request.flags |= flags;
    cvk_list_plans(run->device.context, &done->problem, &request, note_family, &tried);
    return tried;
}

static void print_family(const session *run, const trial *done, const cvk_plan_options *request, const char *remark) {
    FILE *out = run->notices;
    offers found = {0};
    fprintf(out, "    %-20s ", request->algorithm);
    if (cvk_list_plans(run->device.context, &done->problem, request, count_offer, &found) != CVK_OK) {
        fputs("refused: ", out);
        put_printable(out, cvk_last_error());
        fputc('\n', out);
        return;
    }
    const double microseconds = 1e6 * found.best.estimated_seconds;
    fprintf(out, "estimate %.*f us, workspace %" PRIu64 " B, best of %zu: %s%s\n", decimals_for(microseconds),
            microseconds, found.best.workspace_bytes, found.count, found.recipe.text, remark);
}

void print_explanation(const session *run, const trial *done) {
    static const char *const origins[] = {"by estimate", "by measuring", "as stored"};
    cvk_plan_options request = plan_request(run, done, "default");
    request.flags = (request.flags & ~(uint32_t)CVK_MEASURE) | CVK_IGNORE_STORED;
    const word_list families = families_of(done->problem.operation);
    const word_list usual = families_tried(run, done, request, 0),
                    tuned = families_tried(run, done, request, CVK_MEASURE);
    if (!run->table) fprintf(run->notices, "%s, %s\n", done->item.name, variant_text(done).text);
    for (int i = 0; i < families.count; i++) {
        request.algorithm = families.items[i];
        print_family(run, done, &request,
                     is_excluded(run->settings, request.algorithm) ? " (excluded)"
                     : has_word(&usual, request.algorithm)         ? ""
                     : has_word(&tuned, request.algorithm)         ? " (only if tuned or named)"
                                                                   : " (only if named)");
    }
    for (const contender *which = done->contenders; which < done->contenders + done->contender_count; which++) {
        const entry *ours = fastest_entry(done, which);
        if (ours->recipe)
            fprintf(run->notices, "    %s ran %s, %s\n", contender_text(which).text, ours->recipe,
                    ours->request.recipe ? "as asked" : origins[ours->origin]);
    }
}
