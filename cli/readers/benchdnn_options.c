#include "readers/benchdnn_options.h"

#include <string.h>

/* In the order of benchdnn's loops, outermost first. */
typedef enum { DIRECTION, TYPES, BIAS_TYPE, X_TAG, W_TAG, Y_TAG, POST_OPS, MATH, BATCH, OPTION_COUNT } option;
_Static_assert((int)OPTION_COUNT == BENCHDNN_OPTION_COUNT, "a list for each option");

static option find_option(const char *name, size_t length) {
    static const char *const names[OPTION_COUNT] = {"dir",           "dt",          "bia-dt", "stag", "wtag", "dtag",
                                                    "attr-post-ops", "attr-fpmath", "mb"};
    if (spells(name, length, "cfg")) return TYPES;
    option which = DIRECTION;
    while (which < OPTION_COUNT && !spells(name, length, names[which])) which++;
    return which;
}

bool is_benchdnn_option(const char *name, size_t length) { return find_option(name, length) != OPTION_COUNT; }

void reset_benchdnn_options(benchdnn_options *options) {
    for (option which = DIRECTION; which < OPTION_COUNT; which++) options->lists[which].is_given = false;
}

static bool parse_direction(const char *text, onednn_settings *settings, message *why) {
    static const struct {
        const char *name;
        int32_t pass, bias_type;
    } known[] = {{"FWD_B", CVK_FORWARD, CVK_F32},   {"FWD_D", CVK_FORWARD, 0},
                 {"FWD_I", CVK_FORWARD, 0},         {"BWD_D", CVK_BACKWARD_DATA, 0},
                 {"BWD_W", CVK_BACKWARD_FILTER, 0}, {"BWD_WB", CVK_BACKWARD_FILTER, 0}};
    refuse(why, "unknown direction '%.60s'; valid:", text);
    for (int i = 0; i < COUNT_OF(known); i++) {
        append(why, "%s %s", i ? "," : "", known[i].name);
        if (strcasecmp(text, known[i].name) != 0) continue;
        settings->pass = uniform_choice(known[i].pass);
        settings->bias_type = known[i].bias_type;
    }
    return settings->pass.given;
}

/* One type or three: u8:s8:f32 in --dt, and u8s8f32 or f32_wino in the older --cfg. */
static bool parse_types(const char *text, int32_t types[TENSOR_COUNT], message *why) {
    const bool is_run_together = !strchr(text, ':');
    const char *at = text;
    int count = 0;
    for (; count < TENSOR_COUNT && *at && strcmp(at, "_wino") != 0 && strcmp(at, "_full") != 0; count++) {
        size_t length = strcspn(at, is_run_together ? "0123456789" : ":");
        length += strspn(at + length, "0123456789");
        if (!strncmp(at + length, "_e", 2)) length = strlen(at); /* for the message: f8_e5m2 is one name */
        if (!parse_onednn_type(excerpt(at, length).text, &types[count], why)) return false;
        at += length + (at[length] == ':');
    }
    if (count == 1) types[TENSOR_W] = types[TENSOR_Y] = types[TENSOR_X];
    return (count != 2 && count && (!*at || *at == '_')) || refuse(why, "'%.60s' must be one type or three", text);
}

static bool parse_value(option which, const char *text, benchdnn_value *value, message *why) {
    onednn_settings *settings = &value->settings;
    if (!*text) return true; /* the default */
    switch (which) {
    case DIRECTION: return parse_direction(text, settings, why);
    case TYPES: return parse_types(text, settings->types, why);
    case BIAS_TYPE: return !strcasecmp(text, "undef") || parse_onednn_type(text, &settings->bias_type, why);
    case POST_OPS: settings->post_ops = onednn_post_ops(text); return true;
    case MATH: settings->allows_tf32 = spells(text, strcspn(text, ":"), "tf32"); return true;
    case BATCH:
        return parse_whole_number(text, "the batch", &value->batch, why) &&
               (value->batch >= 0 || refuse(why, "the batch cannot be negative"));
    default: settings->layouts[which - X_TAG] = onednn_layout(text); return true;
    }
}

void set_benchdnn_option(reader *in, benchdnn_options *options, const char *name, char *values) {
    const option which = find_option(name, strlen(name));
    if (which == OPTION_COUNT) return;
    int *count = &options->lists[which].count;
    options->lists[which].is_given = true;
    for (*count = 0; values && *count < MAX_OPTION_VALUES;) {
        benchdnn_value value = {0};
        message why;
        if (parse_value(which, strsep(&values, ","), &value, &why))
            options->lists[which].values[(*count)++] = value;
        else
            reader_error(in, "--%s: %s", name, why.text);
    }
    if (values) reader_error(in, "--%s has more than the limit of %d values", name, MAX_OPTION_VALUES);
}

int64_t count_combinations(const benchdnn_options *options) {
    int64_t count = 1;
    for (option which = DIRECTION; which < OPTION_COUNT; which++)
        if (options->lists[which].is_given) count *= options->lists[which].count;
    return count;
}

/* What is set already stays. */
static void merge(benchdnn_value *to, const benchdnn_value *from) {
    onednn_settings *settings = &to->settings;
    to->batch |= from->batch;
    if (!settings->pass.given) settings->pass = from->settings.pass;
    if (!settings->bias_type) settings->bias_type = from->settings.bias_type;
    settings->allows_tf32 |= from->settings.allows_tf32;
    settings->post_ops |= from->settings.post_ops;
    for (int i = 0; i < TENSOR_COUNT; i++) {
        settings->types[i] |= from->settings.types[i];
        settings->layouts[i] |= from->settings.layouts[i];
    }
}

benchdnn_value combination_at(const benchdnn_options *options, int64_t index) {
    benchdnn_value all = {0};
    for (int which = OPTION_COUNT - 1; which >= 0; which--) {
        if (!options->lists[which].is_given) continue;
        merge(&all, &options->lists[which].values[index % options->lists[which].count]);
        index /= options->lists[which].count;
    }
    return all;
}
