/* oneDNN's words for types, layouts and post-ops, and what they make of a case. */
#include "readers/onednn.h"

#include <stdlib.h>
#include <string.h>

message excerpt(const char *text, size_t length) {
    message word = {""};
    append(&word, "%.*s", length < 60 ? (int)length : 60, text);
    return word;
}

bool parse_onednn_type(const char *text, int32_t *type, message *why) {
    choice parsed;
    if (!parse_choice(ASPECT_TYPE, text, &parsed, why)) return false;
    *type = parsed.values[0];
    return true;
}

int32_t onednn_layout(const char *tag) {
    static const struct {
        int32_t layout;
        const char *tags;
    } known[] = {
        {CVK_NHWC, "axb acb acdb acdeb nwc nhwc ndhwc owi ohwi odhwi abdc abdec abdefc gowi gohwi godhwi"},
        {CVK_NCHW, "abx abc abcd abcde abcdef ncw nchw ncdhw oiw oihw oidhw goiw goihw goidhw"},
        {CVK_NCHW_VECT_C4, "aBx4b aBc4b aBcd4b aBcde4b nCw4c nChw4c nCdhw4c"},
        {CVK_NCHW_VECT_C32, "aBx32b aBc32b aBcd32b aBcde32b nCw32c nChw32c nCdhw32c"},
    };
    for (int i = 0; i < COUNT_OF(known); i++)
        if (is_among(tag, known[i].tags)) return known[i].layout;
    return 0;
}

/* A post-op is its kind and then arguments, joined by colons. */
enum { KIND, ALPHA, BETA, PART_COUNT, MASK = BETA };

static const char *binary_add_word(const char *mask) {
    enum { CHANNELS = 2 }; /* a bit for each axis along which the operand varies */
    const long bits = strtol(mask, NULL, 10);
    if (bits == CHANNELS || !strcasecmp(mask, "per_oc") || !strcasecmp(mask, "per_dim_1")) return "bias";
    return (bits & CHANNELS && bits > 2L * CHANNELS) || !strcasecmp(mask, "per_tensor") ? "residual" : NULL;
}

static const char *post_op_word(char *step) {
    static const struct {
        const char *kind, *word;
        bool takes_any;
        double alpha, beta;
    } activations[] = {
        {"relu", "relu", false, 0, 0},          {"clip", "relu6", false, 0, 6},   {"clip_v2", "relu6", false, 0, 6},
        {"bounded_relu", "relu6", false, 6, 0}, {"brelu", "relu6", false, 6, 0},  {"hardswish", "hswish", true, 0, 0},
        {"swish", "silu", false, 1, 0},         {"gelu_erf", "gelu", true, 0, 0},
    };
    const char *parts[PART_COUNT];
    for (int i = 0; i < PART_COUNT; i++) parts[i] = step ? strsep(&step, ":") : "";
    const char *kind = parts[KIND];
    if (!strncasecmp(kind, "eltwise_", 8) || !strncasecmp(kind, "binary_", 7)) kind = strchr(kind, '_') + 1;
    const double alpha = strtod(parts[ALPHA], NULL), beta = strtod(parts[BETA], NULL);
    if (!strcasecmp(kind, "sum")) return residual_word(*parts[ALPHA] ? alpha : 1);
    if (!strcasecmp(kind, "add")) return binary_add_word(parts[MASK]);
    for (int i = 0; i < COUNT_OF(activations); i++)
        if (!strcasecmp(kind, activations[i].kind) &&
            (activations[i].takes_any || (alpha == activations[i].alpha && beta == activations[i].beta)))
            return activations[i].word;
    return NULL;
}

fusion onednn_post_ops(const char *chain) {
    static const char joints[] = "+;'"; /* old versions write 'sum;eltwise_relu;' */
    char *copy = must(strndup(chain, strcspn(chain, " "))), *rest;
    fusion fused = 0;
    char *step = strtok_r(copy, joints, &rest);
    while (step && fuse_step(&fused, post_op_word(step))) step = strtok_r(NULL, joints, &rest);
    free(copy);
    return fused;
}

static void exchange_ends(int32_t values[TENSOR_COUNT]) {
    const int32_t first = values[TENSOR_X];
    values[TENSOR_X] = values[TENSOR_Y];
    values[TENSOR_Y] = first;
}

static void untranspose_settings(onednn_settings *settings) {
    const int32_t pass = settings->pass.given ? settings->pass.values[0] : CVK_FORWARD;
    if (pass != CVK_BACKWARD_FILTER)
        settings->pass = uniform_choice(pass == CVK_FORWARD ? CVK_BACKWARD_DATA : CVK_FORWARD);
    exchange_ends(settings->types);
    exchange_ends(settings->layouts);
    settings->layouts[TENSOR_W] = 0; /* its tag has the two kinds of channels the other way round */
}

bool import_onednn_case(reader *in, conv_case item, const onednn_settings *settings) {
    onednn_settings own = *settings;
    if (own.is_deconvolution) untranspose_settings(&own);
    item.aspects[ASPECT_OP] = own.pass;
    item.aspects[ASPECT_TYPE].given = own.types[TENSOR_X] || own.allows_tf32;
    for (int i = 0; i < TENSOR_COUNT; i++) {
        const bool is_tf32 = own.allows_tf32 && (!own.types[i] || own.types[i] == CVK_F32);
        item.aspects[ASPECT_TYPE].values[i] = is_tf32 ? CVK_TF32 : own.types[i];
    }
    set_layouts(&item, own.layouts);
    if (!own.is_deconvolution && own.pass.values[0] == CVK_FORWARD) {
        item.fused = own.post_ops;
        if (own.bias_type) fuse_step(&item.fused, bias_word(own.bias_type, own.types[TENSOR_W]));
    }
    return import_case(in, &item);
}
