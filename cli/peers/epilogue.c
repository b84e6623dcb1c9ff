/* Brings an epilogue to the one form that every peer is given: a float scale and a float bias for each channel. */
#include <stdlib.h>

#include "check/numbers.h"
#include "library.h"

static cvk_status read_values(cvk_context *context, int32_t type, const void *memory, int64_t count, double *values) {
    const uint64_t bytes = (uint64_t)count * check_format_of(type)->bytes;
    void *elements = malloc(bytes);
    if (!elements) return PEER_OUT_OF_MEMORY();
    cvk_status status = peer_relay_convkit(cvk_copy(context, elements, memory, bytes, NULL));
    if (status == CVK_OK) status = peer_relay_convkit(cvk_wait(context, NULL));
    if (status == CVK_OK) check_decode(type, elements, count, values);
    free(elements);
    return status;
}

static double scalar(const peer_shape *shape, uint32_t feature, double value) {
    return shape->stated_features & feature ? check_round(peer_real_type(shape), value) : 1;
}

static cvk_status read_epilogue(cvk_context *context, const peer_shape *shape, const peer_buffers *buffers,
                                peer_epilogue *e) {
    const int64_t channels = shape->y.sizes[1];
    const bool per_channel = shape->features & CVK_CHANNEL_SCALES;
    if (per_channel)
        PEER_TRY(read_values(context, peer_real_type(shape), buffers->channel_scales, channels, e->scales));
    if (shape->features & CVK_BIAS) PEER_TRY(read_values(context, shape->bias_type, buffers->bias, channels, e->bias));

    const double scale = scalar(shape, CVK_SCALE, buffers->scale);
    const double output_scale = scalar(shape, CVK_OUTPUT_SCALE, buffers->output_scale);
    const double folded = shape->features & CVK_OUTPUT_SCALE ? 1 : output_scale;
    if (folded < 0 && shape->activation == CVK_RELU)
        return PEER_FAIL(CVK_UNSUPPORTED, "no peer is driven with a negative output scale after ReLU");
    e->output_scale = shape->features & CVK_OUTPUT_SCALE ? output_scale : 1;
    e->residual_scale =
        shape->features & CVK_RESIDUAL ? folded * scalar(shape, CVK_RESIDUAL_SCALE, buffers->residual_scale) : 0;
    for (int64_t k = 0; k < channels; k++) {
        e->scales[k] = folded * scale * (per_channel ? e->scales[k] : 1);
        e->bias[k] *= peer_is_integer(shape->bias_type) ? e->scales[k] : folded;
    }
    if (shape->features & CVK_X_ZERO_POINT) e->x_zero_point = buffers->x_zero_point;
    if (shape->features & CVK_Y_ZERO_POINT) e->y_zero_point = buffers->y_zero_point;
    return CVK_OK;
}

cvk_status peer_send_epilogue(const peer_library *peer, void *described, const peer_shape *shape,
                              const peer_buffers *buffers) {
    if (!peer->module->load_epilogue || !peer_has_epilogue(shape)) return CVK_OK;
    const size_t channels = (size_t)shape->y.sizes[1];
    double *values = calloc(2 * channels, sizeof *values);
    if (!values) return PEER_OUT_OF_MEMORY();
    peer_epilogue epilogue = {.scales = values, .bias = values + channels};
    cvk_status status = read_epilogue(peer->context, shape, buffers, &epilogue);
    if (status == CVK_OK) status = peer_relay(peer, peer->module->load_epilogue(described, &epilogue));
    free(values);
    return status;
}
