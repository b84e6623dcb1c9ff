#include "fusion.h"

#include <string.h>

enum {
    BIAS,
    FLOAT_BIAS,
    RESIDUAL,
    RELU,
    RELU6,
    HSWISH,
    SILU,
    GELU,
    SCALE,
    CHANNEL_SCALES,
    RESIDUAL_SCALE,
    OUTPUT_SCALE,
    ZERO_POINTS,
    PER_SAMPLE_FILTER,
    WORD_COUNT
};

static const struct {
    const char *name;
    uint32_t features;
    int32_t activation;
} known[WORD_COUNT] = {
    [BIAS] = {.name = "bias", .features = CVK_BIAS},
    [FLOAT_BIAS] = {.name = "float_bias", .features = CVK_BIAS},
    [RESIDUAL] = {.name = "residual", .features = CVK_RESIDUAL},
    [RELU] = {.name = "relu", .activation = CVK_RELU},
    [RELU6] = {.name = "relu6", .activation = CVK_CLAMP},
    [HSWISH] = {.name = "hswish", .activation = CVK_HSWISH},
    [SILU] = {.name = "silu", .activation = CVK_SILU},
    [GELU] = {.name = "gelu", .activation = CVK_GELU},
    [SCALE] = {.name = "scale", .features = CVK_SCALE},
    [CHANNEL_SCALES] = {.name = "channel_scales", .features = CVK_CHANNEL_SCALES},
    [RESIDUAL_SCALE] = {.name = "residual_scale", .features = CVK_RESIDUAL_SCALE},
    [OUTPUT_SCALE] = {.name = "output_scale", .features = CVK_OUTPUT_SCALE},
    [ZERO_POINTS] = {.name = "zero_points", .features = CVK_X_ZERO_POINT},
    [PER_SAMPLE_FILTER] = {.name = "per_sample_filter", .features = CVK_FILTER_PER_SAMPLE},
};

static bool has(fusion words, int word) { return words >> word & 1; }

static bool add_word(fusion *to, int word, message *why) {
    for (int other = 0; known[word].activation && other < WORD_COUNT; other++)
        if (other != word && has(*to, other) && known[other].activation)
            return refuse(why, "%s and %s are both activations; choose one", known[other].name, known[word].name);
    *to |= 1U << word;
    /* One epilogue has one spelling. */
    if (has(*to, FLOAT_BIAS)) *to &= ~(1U << BIAS);
    if (has(*to, RESIDUAL_SCALE)) *to |= 1U << RESIDUAL;
    return true;
}

static bool add_name(fusion *to, const char *text, size_t length, message *why) {
    if (spells(text, length, "none")) {
        *to &= 1U << PER_SAMPLE_FILTER; /* which is no part of the epilogue */
        return true;
    }
    for (int word = 0; word < WORD_COUNT; word++)
        if (spells(text, length, known[word].name)) return add_word(to, word, why);
    refuse(why, "unknown word '%.*s'; valid: ", length < 60 ? (int)length : 60, text);
    for (int word = 0; word < WORD_COUNT; word++) append(why, "%s, ", known[word].name);
    append(why, "none");
    return false;
}

bool add_fusion_words(fusion *to, const char *text, message *why) {
    for (size_t length;; text += length + 1) {
        length = strcspn(text, "+");
        if (!add_name(to, text, length, why)) return false;
        if (!text[length]) return true;
    }
}

message fusion_text(fusion words) {
    message text = {""};
    for (int word = 0; word < WORD_COUNT; word++)
        if (has(words, word)) append(&text, "%s%s", *text.text ? "+" : "", known[word].name);
    return words ? text : (message){"none"};
}

static bool is_byte(int32_t type) { return type == CVK_I8 || type == CVK_U8; }
static bool is_integer(int32_t type) { return is_byte(type) || type == CVK_I32; }

/* ReLU commutes with a scale. Any other curve needs real values, which a second scale then quantises. */
static uint32_t quantising_scales(const cvk_problem *problem) {
    uint32_t scales = CVK_SCALE;
    if (problem->features & CVK_RESIDUAL) scales |= CVK_RESIDUAL_SCALE;
    if (problem->activation != CVK_IDENTITY && problem->activation != CVK_RELU) scales |= CVK_OUTPUT_SCALE;
    return scales;
}

uint32_t fusion_features(fusion words) {
    uint32_t features = 0;
    for (int word = 0; word < WORD_COUNT; word++)
        if (has(words, word)) features |= known[word].features;
    return features;
}

fusion fusion_of(const cvk_problem *problem) {
    fusion words = problem->features & CVK_Y_ZERO_POINT ? 1U << ZERO_POINTS : 0;
    for (int word = 0; word < WORD_COUNT; word++)
        if (known[word].features & problem->features ||
            (problem->activation && known[word].activation == problem->activation))
            words |= 1U << word;
    return words & ~(1U << FLOAT_BIAS);
}

void apply_fusion(fusion words, cvk_problem *problem) {
    problem->features |= fusion_features(words);
    for (int word = 0; word < WORD_COUNT; word++)
        if (has(words, word) && known[word].activation) problem->activation = known[word].activation;
    if (has(words, RELU6)) problem->clamp[1] = 6;
    if (has(words, FLOAT_BIAS)) problem->bias_type = problem->x.type == CVK_F64 ? CVK_F64 : CVK_F32;
    if (has(words, ZERO_POINTS) && is_integer(problem->y.type)) problem->features |= CVK_Y_ZERO_POINT;
    if (is_integer(problem->x.type) && is_byte(problem->y.type)) problem->features |= quantising_scales(problem);
}

bool fusion_suits_types(const cvk_problem *problem, message *why) {
    return !(problem->features & CVK_X_ZERO_POINT) || is_integer(problem->x.type) ||
           refuse(why, "zero points need integer operands");
}
