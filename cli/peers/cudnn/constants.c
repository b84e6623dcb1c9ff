#include "constants.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "check/numbers.h"
#include "forms.h"
#include "legacy.h"

static double value_of(const peer_shape *shape, const peer_epilogue *epilogue, int which, int64_t channel) {
    const bool is_hswish = shape->activation == CVK_HSWISH;
    switch (which) {
    case CONSTANT_SCALES: return epilogue->scales[channel];
    case CONSTANT_BIAS:
    case CONSTANT_CLASSIC_BIAS: return epilogue->bias[channel];
    case CONSTANT_RESIDUAL_SCALE: return epilogue->residual_scale;
    case CONSTANT_OUTPUT_SCALE: return epilogue->output_scale / (is_hswish ? 6 : 1);
    case CONSTANT_LOW: return is_hswish ? 0 : fmax(shape->clamp[0], -FLT_MAX);
    case CONSTANT_HIGH: return is_hswish ? 6 : fmin(shape->clamp[1], FLT_MAX);
    default: return 3;
    }
}

static void encode(const peer_shape *shape, const peer_epilogue *epilogue, int which, char *elements) {
    const int32_t type = which == CONSTANT_CLASSIC_BIAS ? classic_bias_type(shape) : peer_real_type(shape);
    for (int64_t k = 0; k < count_constants(shape); k++) {
        const double rounded = check_round(type, value_of(shape, epilogue, which, k % shape->y.sizes[1]));
        check_encode(type, &rounded, 1, elements + k * check_format_of(type)->bytes);
    }
}

cvk_status load_constants(const library *l, const peer_shape *shape, const peer_epilogue *epilogue, constants *c) {
    c->alphas[0] = epilogue->scales[0];
    c->alphas[1] = epilogue->residual_scale;
    c->pitch = peer_align(count_constants(shape) * sizeof(double));
    const uint64_t bytes = CONSTANTS * c->pitch;
    PEER_TRY(select_device(&l->gpu));
    if (!c->memory) PEER_TRY(check_cuda(cudaMalloc((void **)&c->memory, bytes), "allocating the epilogue"));
    char *staged = calloc(1, bytes);
    if (!staged) return PEER_OUT_OF_MEMORY();
    for (int which = 0; which < CONSTANTS; which++) encode(shape, epilogue, which, staged + c->pitch * which);
    const cudaError_t error = cudaMemcpy(c->memory, staged, bytes, cudaMemcpyHostToDevice);
    free(staged);
    PEER_TRY(check_cuda(error, "sending the epilogue"));
    if (is_reordered(&shape->w))
        PEER_TRY(legacy_reorder_bias(l, shape, constant_memory(c, CONSTANT_BIAS),
                                     constant_memory(c, CONSTANT_CLASSIC_BIAS)));
    return check_cuda(cudaStreamSynchronize(NULL), "sending the epilogue");
}

void destroy_constants(const constants *c) {
    if (c->memory) cudaFree(c->memory);
}
