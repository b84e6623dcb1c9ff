#include "extras.h"

#include "check/check.h"
#include "names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STRIDES = 5 };
enum { IMPLIED_SCALES = CVK_SCALE | CVK_RESIDUAL_SCALE | CVK_OUTPUT_SCALE };

static const struct {
    const char *name;
    uint32_t adds, drops, flags; /* the first two are features */
} switches[] = {
    {"bias_gradient", .adds = CVK_BIAS_GRADIENT},
    {"accumulate", .adds = CVK_ACCUMULATE},
    {"x_zero_point_only", .drops = CVK_Y_ZERO_POINT},
    {"y_zero_point_only", .drops = CVK_X_ZERO_POINT},
    {"named_scales_only", .drops = IMPLIED_SCALES},
    {"packed_filter", .flags = CVK_PACKED_FILTER},
    {"unaligned", .flags = CVK_UNALIGNED},
};

static const char *const stride_names[] = {"x_strides", "w_strides", "y_strides"};

/* ---- Text ---- */

static bool parse_strides(extras *to, int tensor, char *text, message *why) {
    int *count = &to->stride_counts[tensor];
    for (*count = 0; text && *count < MOST_STRIDES; ++*count) {
        char *number = strsep(&text, "x"), *end;
        to->strides[tensor][*count] = strtoll(number, &end, 10);
        if (end == number || *end)
            return refuse(why, "%s: '%.60s' is not a whole number", stride_names[tensor], number);
    }
    return (!text && *count > 2) ||
           refuse(why, "%s takes 3 to 5 numbers joined by x: N, C and each spatial axis", stride_names[tensor]);
}

static bool parse_clamp(extras *to, char *text, message *why) {
    for (int i = 0; i < 2; i++) {
        char *end;
        to->clamp[i] = strtod(text, &end);
        if (end == text || *end != (i ? '\0' : ':')) return refuse(why, "clamp takes LEAST:MOST, such as -1:1");
        text = end + 1;
    }
    return to->has_clamp = true;
}

static bool parse_bias_type(extras *to, const char *text, message *why) {
    choice type;
    if (!parse_choice(ASPECT_TYPE, text, &type, why)) return false;
    to->bias_type = type.values[0];
    return true;
}

bool add_extra(extras *to, char *text, message *why) {
    const char *name = lower(text);
    strsep(&text, "=");
    for (int i = 0; !text && i < COUNT_OF(switches); i++)
        if (!strcmp(name, switches[i].name)) return to->switches |= 1U << i;
    for (int i = 0; text && i < COUNT_OF(stride_names); i++)
        if (!strcmp(name, stride_names[i])) return parse_strides(to, i, text, why);
    if (text && !strcmp(name, "clamp")) return parse_clamp(to, text, why);
    if (text && !strcmp(name, "bias_type")) return parse_bias_type(to, text, why);
    refuse(why, "unknown word '%.60s'; valid: ", name);
    for (int i = 0; i < COUNT_OF(switches); i++) append(why, "%s, ", switches[i].name);
    for (int i = 0; i < COUNT_OF(stride_names); i++) append(why, "%s=NxCx..., ", stride_names[i]);
    append(why, "bias_type=TYPE, clamp=LEAST:MOST");
    return false;
}

static void append_word(message *to, const char *word) { append(to, "%s%s", *to->text ? "," : "", word); }

message extras_text(const extras *with) {
    message text = {""};
    for (int i = 0; i < COUNT_OF(switches); i++)
        if (with->switches >> i & 1) append_word(&text, switches[i].name);
    for (int tensor = 0; tensor < COUNT_OF(stride_names); tensor++) {
        if (with->stride_counts[tensor]) append_word(&text, stride_names[tensor]);
        for (int i = 0; i < with->stride_counts[tensor]; i++)
            append(&text, "%c%" PRId64, i ? 'x' : '=', with->strides[tensor][i]);
    }
    if (with->bias_type) {
        append_word(&text, "bias_type=");
        append(&text, "%s", choice_text(ASPECT_TYPE, uniform_choice(with->bias_type)).text);
    }
    if (with->has_clamp) {
        append_word(&text, "clamp=");
        append(&text, "%.17g:%.17g", with->clamp[0], with->clamp[1]);
    }
    return text;
}

/* ---- Problems ---- */

void apply_extras(const extras *with, fusion fused, cvk_problem *problem) {
    const uint32_t named_scales = fusion_features(fused) & IMPLIED_SCALES;
    for (int i = 0; i < COUNT_OF(switches); i++) {
        if (!(with->switches >> i & 1)) continue;
        if (problem->operation == CVK_BACKWARD_FILTER) problem->features |= switches[i].adds;
        problem->features &= ~switches[i].drops | named_scales;
    }
    cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    for (int i = 0; i < COUNT_OF(tensors); i++) {
        if (!with->stride_counts[i]) continue;
        tensors[i]->layout = CVK_STRIDED;
        memcpy(tensors[i]->strides, with->strides[i], sizeof with->strides[i]);
    }
    if (with->bias_type && problem->features & (CVK_BIAS | CVK_BIAS_GRADIENT)) problem->bias_type = with->bias_type;
    if (with->has_clamp && problem->activation == CVK_CLAMP) memcpy(problem->clamp, with->clamp, sizeof with->clamp);
}

uint32_t extra_plan_flags(const extras *with, int32_t operation) {
    uint32_t flags = 0;
    for (int i = 0; i < COUNT_OF(switches); i++)
        if (with->switches >> i & 1) flags |= switches[i].flags;
    return operation <= CVK_BACKWARD_DATA ? flags : flags & ~(uint32_t)CVK_PACKED_FILTER;
}

void add_extras_between(extras *to, const cvk_problem *plain, const cvk_problem *wanted, uint32_t flags) {
    const uint32_t added = wanted->features & ~plain->features, dropped = plain->features & ~wanted->features;
    for (int i = 0; i < COUNT_OF(switches); i++)
        if (switches[i].adds & added || switches[i].drops & dropped || switches[i].flags & flags)
            to->switches |= 1U << i;
    const cvk_tensor *tensors[] = {&wanted->x, &wanted->w, &wanted->y};
    for (int i = 0; i < COUNT_OF(tensors); i++) {
        if (tensors[i]->layout != CVK_STRIDED) continue;
        to->stride_counts[i] = (int)wanted->rank + 2;
        memcpy(to->strides[i], tensors[i]->strides, sizeof to->strides[i]);
    }
    if (wanted->bias_type != plain->bias_type) to->bias_type = wanted->bias_type;
    if (wanted->clamp[0] == plain->clamp[0] && wanted->clamp[1] == plain->clamp[1]) return;
    to->has_clamp = true;
    memcpy(to->clamp, wanted->clamp, sizeof to->clamp);
}

/* ---- Guards ---- */

static const struct {
    const char *name;
    uint32_t bits;
} guard_words[] = {{"nans", CHECK_GUARD_NANS},       {"offsets", CHECK_GUARD_OFFSETS}, {"pages", CHECK_GUARD_PAGES},
                   {"repeats", CHECK_GUARD_REPEATS}, {"all", CHECK_GUARD_ALL},         {"none", 0}};

enum { SINGLE_GUARDS = COUNT_OF(guard_words) - 2 };

bool add_guard(uint32_t *guards, const char *text, message *why) {
    refuse(why, "unknown guard '%.60s'; valid:", text);
    for (int i = 0; i < COUNT_OF(guard_words); i++) {
        append(why, "%s %s", i ? "," : "", guard_words[i].name);
        if (!spells(text, strlen(text), guard_words[i].name)) continue;
        *guards = guard_words[i].bits ? *guards | guard_words[i].bits : 0;
        return true;
    }
    return false;
}

message guards_text(uint32_t guards) {
    message text = {""};
    for (int i = 0; i < SINGLE_GUARDS; i++)
        if (guards & guard_words[i].bits) append_word(&text, guard_words[i].name);
    return text;
}
