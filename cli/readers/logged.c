#include "readers/logged.h"

#include <string.h>

/* With one channel or one pixel, NCHW and NHWC are the same bytes, and a log may name either. */
static bool order_matters(int64_t channels, const int64_t *sizes, int64_t rank) {
    bool has_pixels = false;
    for (int axis = 0; axis < rank; axis++) has_pixels |= sizes[axis] > 1;
    return channels > 1 && has_pixels;
}

void set_layouts(conv_case *item, const int32_t layouts[TENSOR_COUNT]) {
    const cvk_problem *shape = &item->shape;
    int32_t leader = layouts[TENSOR_X] ? layouts[TENSOR_X] : layouts[TENSOR_Y];
    int64_t output[3];
    if (!leader || shape->groups < 1 || cvk_output_shape(shape, output) != CVK_OK) return;
    const int64_t channels[] = {shape->c, shape->c / shape->groups, shape->k};
    const int64_t *const sizes[] = {shape->input, shape->filter, output};
    int32_t own[TENSOR_COUNT];
    for (int i = 0; i < TENSOR_COUNT; i++) {
        const bool is_plain = layouts[i] == CVK_NCHW || layouts[i] == CVK_NHWC;
        own[i] = is_plain && !order_matters(channels[i], sizes[i], shape->rank) ? 0 : layouts[i];
    }
    if (!own[TENSOR_X] && own[TENSOR_Y]) leader = own[TENSOR_Y];
    item->aspects[ASPECT_LAYOUT].given = true;
    for (int i = 0; i < TENSOR_COUNT; i++) item->aspects[ASPECT_LAYOUT].values[i] = own[i] ? own[i] : leader;
}

bool fuse_step(fusion *to, const char *word) {
    message why;
    return word && add_fusion_words(to, word, &why) && (strstr(word, "bias") || strstr(word, "residual"));
}

const char *bias_word(int32_t bias_type, int32_t filter_type) {
    const bool is_wider = bias_type == CVK_F32 && filter_type && filter_type != CVK_F32 && filter_type != CVK_TF32;
    return is_wider ? "float_bias" : "bias";
}

const char *residual_word(double factor) { return factor == 0 ? NULL : factor == 1 ? "residual" : "residual_scale"; }
