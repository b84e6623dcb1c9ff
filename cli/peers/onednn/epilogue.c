#include "epilogue.h"

#include <stdlib.h>

#include "plan.h"

typedef struct {
    int name;
    void *values;
    int64_t count;
    dnnl_data_type_t type;
    bool is_broadcast; /* it has y's axes, and not one */
} argument;

static cvk_status add_argument(epilogue *e, argument a, const_dnnl_memory_desc_t *layout) {
    static const dnnl_format_tag_t plain[] = {dnnl_abc, dnnl_abcd, dnnl_abcde};
    const int rank = (int)e->shape->rank;
    const dnnl_dims_t sizes = {1, a.count, 1, 1, 1}, length = {a.count};
    dnnl_memory_desc_t made;
    PEER_TRY(check_dnnl(a.is_broadcast
                            ? dnnl_memory_desc_create_with_tag(&made, rank + 2, sizes, a.type, plain[rank - 1])
                            : dnnl_memory_desc_create_with_tag(&made, 1, length, a.type, dnnl_a),
                        "a layout in the epilogue"));
    dnnl_memory_t memory = NULL;
    const dnnl_status_t status = dnnl_memory_create(&memory, made, e->engine, a.values);
    dnnl_memory_desc_destroy(made);
    PEER_TRY(check_dnnl(status, "a tensor in the epilogue"));
    e->arguments[e->count++] = (dnnl_exec_arg_t){a.name, memory};
    return layout ? check_dnnl(dnnl_memory_get_memory_desc(memory, layout), "to describe a layout") : CVK_OK;
}

static int next_post_op_argument(const epilogue *e) {
    return DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(e->post_ops)) | DNNL_ARG_SRC_1;
}

static cvk_status append_binary(epilogue *e, dnnl_alg_kind_t kind, float *values, int64_t count) {
    const_dnnl_memory_desc_t layout;
    PEER_TRY(add_argument(e, (argument){next_post_op_argument(e), values, count, dnnl_f32, true}, &layout));
    return check_dnnl(dnnl_post_ops_append_binary(e->post_ops, kind, layout), "a binary post-op");
}

static cvk_status append_activation(const epilogue *e) {
    const struct {
        dnnl_alg_kind_t kind;
        double alpha, beta;
    } curves[] = {[CVK_RELU] = {dnnl_eltwise_relu, 0, 0},
                  [CVK_CLAMP] = {dnnl_eltwise_clip, e->shape->clamp[0], e->shape->clamp[1]},
                  [CVK_HSWISH] = {dnnl_eltwise_hardswish, 1.0 / 6, 0.5},
                  [CVK_SILU] = {dnnl_eltwise_swish, 1, 0},
                  [CVK_GELU] = {dnnl_eltwise_gelu_erf, 0, 0}},
      *curve = &curves[e->shape->activation];
    if (e->shape->activation == CVK_IDENTITY) return CVK_OK;
    return check_dnnl(dnnl_post_ops_append_eltwise(e->post_ops, curve->kind, (float)curve->alpha, (float)curve->beta),
                      "the activation");
}

/* A binary post-op takes no scale or zero point. So the terms before the residual are divided by its scale, which
 * follows the addition, and its zero point goes into the bias. Floats take a scale only as a post-op, after the
 * convolution's own bias. */
static cvk_status describe_scale_and_bias(epilogue *e, dnnl_primitive_attr_t attributes) {
    const uint32_t features = e->shape->features;
    const bool is_scaled = features & (CVK_SCALE | CVK_CHANNEL_SCALES | CVK_RESIDUAL_SCALE);
    const bool has_bias = features & CVK_BIAS || (features & CVK_RESIDUAL && features & CVK_Y_ZERO_POINT);
    const bool per_channel = features & CVK_CHANNEL_SCALES;
    const int64_t channels = e->shape->y.sizes[1], scales = per_channel ? channels : 1;
    if (is_scaled && !peer_is_integer(e->shape->x.type)) {
        PEER_TRY(append_binary(e, dnnl_binary_mul, e->scales, scales));
        return has_bias ? append_binary(e, dnnl_binary_add, e->bias, channels) : CVK_OK;
    }
    if (is_scaled) {
        const int mask = !per_channel ? 0 : e->shape->groups > 1 ? 3 : 1;
        PEER_TRY(check_dnnl(dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, mask), "the scales"));
        PEER_TRY(add_argument(
            e, (argument){DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, e->scales, scales, dnnl_f32, false}, NULL));
    }
    return has_bias ? add_argument(e, (argument){DNNL_ARG_BIAS, e->bias, channels, dnnl_f32, false}, &e->bias_layout)
                    : CVK_OK;
}

static cvk_status describe_zero_point(epilogue *e, dnnl_primitive_attr_t attributes, int tensor, int32_t *value) {
    PEER_TRY(check_dnnl(dnnl_primitive_attr_set_zero_points_mask(attributes, tensor, 0), "a zero point"));
    return add_argument(e, (argument){DNNL_ARG_ATTR_ZERO_POINTS | tensor, value, 1, dnnl_s32, false}, NULL);
}

cvk_status describe_epilogue(epilogue *e, const_dnnl_memory_desc_t any_y, dnnl_primitive_attr_t attributes) {
    const uint32_t features = e->shape->features;
    const size_t bytes = peer_align(e->shape->y.sizes[1] * sizeof(float)); /* kernels may read a whole last vector */
    e->scales = calloc(1, bytes);
    e->bias = calloc(1, bytes);
    if (!e->scales || !e->bias) return PEER_OUT_OF_MEMORY();
    PEER_TRY(check_dnnl(dnnl_post_ops_create(&e->post_ops), "post-ops"));
    PEER_TRY(describe_scale_and_bias(e, attributes));
    if (features & CVK_RESIDUAL) {
        e->residual_argument = next_post_op_argument(e);
        PEER_TRY(check_dnnl(dnnl_post_ops_append_binary(e->post_ops, dnnl_binary_add, any_y), "the residual"));
    }
    if (features & CVK_RESIDUAL_SCALE) PEER_TRY(append_binary(e, dnnl_binary_mul, &e->residual_scale, 1));
    PEER_TRY(append_activation(e));
    if (features & CVK_OUTPUT_SCALE) PEER_TRY(append_binary(e, dnnl_binary_mul, &e->output_scale, 1));
    if (features & CVK_X_ZERO_POINT) PEER_TRY(describe_zero_point(e, attributes, DNNL_ARG_SRC, &e->x_zero_point));
    if (features & CVK_Y_ZERO_POINT) PEER_TRY(describe_zero_point(e, attributes, DNNL_ARG_DST, &e->y_zero_point));
    return check_dnnl(dnnl_primitive_attr_set_post_ops(attributes, e->post_ops), "the post-ops");
}

cvk_status fill_epilogue(epilogue *e, const peer_epilogue *values) {
    const double divisor = e->shape->features & CVK_RESIDUAL_SCALE ? values->residual_scale : 1;
    if (divisor == 0) return PEER_FAIL(CVK_UNSUPPORTED, "oneDNN is not driven with a residual scale of 0");
    for (int64_t k = 0; k < e->shape->y.sizes[1]; k++) {
        e->scales[k] = (float)(values->scales[k] / divisor);
        e->bias[k] = (float)((values->bias[k] - values->y_zero_point * values->residual_scale) / divisor);
    }
    e->residual_scale = (float)divisor;
    e->output_scale = (float)values->output_scale;
    e->x_zero_point = values->x_zero_point;
    e->y_zero_point = values->y_zero_point;
    return CVK_OK;
}

void destroy_epilogue(epilogue *e) {
    for (int i = 0; i < e->count; i++) dnnl_memory_destroy(e->arguments[i].memory);
    DESTROY_IF_MADE(dnnl_post_ops_destroy, e->post_ops);
    free(e->bias);
    free(e->scales);
}
