#include "case_list.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool passes_filters(const options *settings, const conv_case *item) {
    bool matches = settings->matches.count == 0;
    for (int i = 0; i < settings->matches.count; i++)
        matches |= fnmatch(settings->matches.items[i], item->name, FNM_CASEFOLD) == 0;
    return matches && (!settings->ranks || settings->ranks >> item->shape.rank & 1);
}

/* Moves the selected cases to the front, and returns their number. */
static size_t select_cases(const options *settings, conv_case *cases, size_t count) {
    size_t kept = 0, passed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!passes_filters(settings, &cases[i])) continue;
        if (!settings->shard_count || passed++ % settings->shard_count == settings->shard - 1) cases[kept++] = cases[i];
    }
    return kept;
}

static bool only_rearranges(const choice_list *operations) {
    for (int i = 0; i < operations->count; i++)
        if (!is_rearrangement(operations->items[i].values[0])) return false;
    return operations->count > 0;
}

static fusion without_epilogue(fusion words) {
    add_fusion_words(&words, "none", &(message){""});
    return words;
}

/* --fuse replaces a case's epilogue, and --per-sample-filter adds to it. */
static fusion overridden_words(const options *settings) {
    const fusion epilogue = ~without_epilogue(~(fusion)0);
    return settings->names_epilogue ? settings->fused | epilogue : settings->fused;
}

case_list load_cases(const options *settings, const text_format *format) {
    reader in = {.format = format,
                 .batch = (int64_t)settings->batch,
                 .ignores_k = only_rearranges(&settings->aspects[ASPECT_OP]),
                 .overridden_words = overridden_words(settings)};
    for (aspect which = 0; which < ASPECT_COUNT; which++) in.is_overridden[which] = settings->aspects[which].count;
    for (int i = 0; i < settings->source_count && !reader_is_full(&in); i++) read_source(&in, settings->sources[i]);
    free(in.slots);
    report_hidden_errors(&in);
    if (reader_is_full(&in)) {
        complain("%s: more than the limit of %d cases; split the list", in.source, MAX_CASES);
        in.errors++;
        in.count = 0;
    }
    case_list list = {.settings = settings, .cases = in.cases, .has_bad_input = in.errors > 0};
    list.variant_count = list.count = select_cases(settings, in.cases, in.count);
    for (aspect which = 0; which < ASPECT_COUNT; which++)
        if (settings->aspects[which].count) list.variant_count *= (size_t)settings->aspects[which].count;
    if (in.count && !list.count) complain("--match, --rank and --shard leave none of the %zu cases", in.count);
    if (!in.count && !in.errors) complain("the input holds no cases");
    return list;
}

void free_cases(case_list *list) { free(list->cases); }

conv_case case_variant(const case_list *list, size_t index) {
    conv_case item = list->cases[index % list->count];
    index /= list->count;
    for (int which = ASPECT_COUNT - 1; which >= 0; which--) {
        const choice_list *listed = &list->settings->aspects[which];
        if (!listed->count) continue;
        item.aspects[which] = listed->items[index % (size_t)listed->count];
        index /= (size_t)listed->count;
    }
    const choice *operation = &item.aspects[ASPECT_OP];
    item.fused = (item.fused & ~overridden_words(list->settings)) | list->settings->fused;
    if (operation->given && operation->values[0] != CVK_FORWARD) item.fused = 0;
    return item;
}

int exit_status(const case_list *list, bool succeeded) {
    return list->has_bad_input ? EXIT_USAGE : succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
