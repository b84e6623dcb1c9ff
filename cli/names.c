#include "names.h"

#include <string.h>

static const struct {
    aspect which;
    int32_t value;
    const char *name;
    const char *aliases[3];
} words[] = {
    {ASPECT_OP, CVK_FORWARD, "forward", {"fwd"}},
    {ASPECT_OP, CVK_BACKWARD_DATA, "backward_data", {"backward-data", "bwd_data", "dgrad"}},
    {ASPECT_OP, CVK_BACKWARD_FILTER, "backward_filter", {"backward-filter", "bwd_filter", "wgrad"}},
    {ASPECT_OP, CVK_IM2COL, "im2col", {"unfold"}},
    {ASPECT_OP, CVK_COL2IM, "col2im", {"fold"}},
    {ASPECT_TYPE, CVK_F64, "f64", {"fp64", "float64", "double"}},
    {ASPECT_TYPE, CVK_F32, "f32", {"fp32", "float32", "float"}},
    {ASPECT_TYPE, CVK_TF32, "tf32", {"tfloat32"}},
    {ASPECT_TYPE, CVK_F16, "f16", {"fp16", "float16", "half"}},
    {ASPECT_TYPE, CVK_BF16, "bf16", {"bfp16", "bfloat16"}},
    {ASPECT_TYPE, CVK_I8, "i8", {"int8", "s8"}},
    {ASPECT_TYPE, CVK_U8, "u8", {"uint8"}},
    {ASPECT_TYPE, CVK_I32, "i32", {"int32", "s32"}},
    {ASPECT_LAYOUT, CVK_NHWC, "nhwc", {"nwc", "ndhwc"}},
    {ASPECT_LAYOUT, CVK_NCHW, "nchw", {"ncw", "ncdhw"}},
    {ASPECT_LAYOUT, CVK_NCHW_VECT_C4, "nchw_vect_c4", {"nchw4"}},
    {ASPECT_LAYOUT, CVK_NCHW_VECT_C32, "nchw_vect_c32", {"nchw32"}},
    {ASPECT_LAYOUT, CVK_GNHWC, "gnhwc", {"gnwc", "gndhwc"}},
};

const char *aspect_name(aspect which) {
    static const char *const names[ASPECT_COUNT] = {"op", "type", "layout"};
    return names[which];
}

choice uniform_choice(int32_t value) { return (choice){true, {value, value, value}}; }

bool is_rearrangement(int32_t operation) { return operation == CVK_IM2COL || operation == CVK_COL2IM; }

/* What one name stands for. Unsigned activations meet signed weights, as in quantised networks. */
static choice single_choice(aspect which, int32_t value) {
    choice result = uniform_choice(value);
    if (which == ASPECT_TYPE && value == CVK_U8) result.values[1] = CVK_I8;
    return result;
}

choice choice_at(aspect which, int index) {
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (words[i].which != which || (which == ASPECT_OP && is_rearrangement(words[i].value))) continue;
        if (index-- == 0) return single_choice(which, words[i].value);
    }
    return (choice){0};
}

static bool parse_word(aspect which, const char *text, size_t length, int32_t *value, message *why) {
    message valid = {""};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (words[i].which != which) continue;
        bool found = spells(text, length, words[i].name);
        for (int j = 0; j < COUNT_OF(words[i].aliases); j++) found |= spells(text, length, words[i].aliases[j]);
        *value = words[i].value;
        if (found) return true;
        append(&valid, "%s%s", *valid.text ? ", " : "", words[i].name);
    }
    return refuse(why, "unknown %s '%.*s'; valid: %s", aspect_name(which), length < 60 ? (int)length : 60, text,
                  valid.text);
}

bool parse_choice(aspect which, const char *text, choice *result, message *why) {
    const char *separator = which == ASPECT_OP ? "" : "/", *part = text;
    int32_t values[3];
    for (int count = 1; count <= 3; count++) {
        size_t length = strcspn(part, separator);
        if (!parse_word(which, part, length, &values[count - 1], why)) return false;
        if (!part[length] && count != 2) {
            *result = count == 1 ? single_choice(which, values[0]) : (choice){true, {values[0], values[1], values[2]}};
            return true;
        }
        if (!part[length]) break;
        part += length + 1;
    }
    return refuse(why, "%s '%.60s' must be one name, or three as INPUT/FILTER/OUTPUT", aspect_name(which), text);
}

message choice_text(aspect which, choice value) {
    message text = {""};
    const bool has_name = memcmp(value.values, single_choice(which, value.values[0]).values, sizeof value.values) == 0;
    for (int tensor = 0; value.given && tensor < (has_name ? 1 : 3); tensor++)
        for (int i = 0; i < COUNT_OF(words); i++)
            if (words[i].which == which && words[i].value == value.values[tensor])
                append(&text, "%s%s", tensor ? "/" : "", words[i].name);
    return text;
}
