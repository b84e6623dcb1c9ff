#include "pattern.h"

#include "forms.h"

static int append(pattern *p, cudnnPointwiseMode_t mode, int a, int b) {
    p->steps[p->count] = (step){.mode = mode, .a = a, .b = b};
    return NODE_STEPS + p->count++;
}

static int scale_by(pattern *p, int node, int constant) {
    return append(p, CUDNN_POINTWISE_MUL, node, NODE_CONSTANTS + constant);
}

static int clamp(pattern *p, int node) {
    const int raised = append(p, CUDNN_POINTWISE_MAX, node, NODE_CONSTANTS + CONSTANT_LOW);
    return append(p, CUDNN_POINTWISE_MIN, raised, NODE_CONSTANTS + CONSTANT_HIGH);
}

/* Hard swish leaves its division by 6 to the output scale. */
static int activate(pattern *p, int32_t activation, int node) {
    switch (activation) {
    case CVK_RELU: return append(p, CUDNN_POINTWISE_RELU_FWD, node, NO_NODE);
    case CVK_CLAMP: return clamp(p, node);
    case CVK_SILU: return append(p, CUDNN_POINTWISE_SWISH_FWD, node, NO_NODE);
    case CVK_GELU: return append(p, CUDNN_POINTWISE_GELU_FWD, node, NO_NODE);
    case CVK_HSWISH: {
        const int gate = clamp(p, append(p, CUDNN_POINTWISE_ADD, node, NODE_CONSTANTS + CONSTANT_THREE));
        return append(p, CUDNN_POINTWISE_MUL, gate, node);
    }
    default: return node;
    }
}

static void make_chain(const peer_shape *shape, pattern *p) {
    const uint32_t features = shape->features;
    int node = NODE_SUMS;
    if (features & (CVK_SCALE | CVK_CHANNEL_SCALES)) node = scale_by(p, node, CONSTANT_SCALES);
    if (features & CVK_BIAS) node = append(p, CUDNN_POINTWISE_ADD, node, NODE_CONSTANTS + CONSTANT_BIAS);
    if (features & CVK_RESIDUAL) {
        const bool is_scaled = features & CVK_RESIDUAL_SCALE;
        const int residual = is_scaled ? scale_by(p, NODE_RESIDUAL, CONSTANT_RESIDUAL_SCALE) : NODE_RESIDUAL;
        node = append(p, CUDNN_POINTWISE_ADD, node, residual);
    }
    node = activate(p, shape->activation, node);
    if (features & CVK_OUTPUT_SCALE || shape->activation == CVK_HSWISH) scale_by(p, node, CONSTANT_OUTPUT_SCALE);
}

/* With a scale for each channel, the alphas are tensors. The residual is then read even to be multiplied by 0, which
 * only an integer is sure to survive. */
static cvk_status make_classic(const peer_shape *shape, pattern *p) {
    PEER_TRY(require_classic_activation(shape));
    int node;
    if (shape->features & CVK_CHANNEL_SCALES) {
        if (is_reordered(&shape->w) || !(shape->features & CVK_RESIDUAL || peer_is_integer(shape->y.type)))
            return PEER_FAIL(CVK_UNSUPPORTED, "its precompiled engines are not driven with these channel scales");
        const int sums = scale_by(p, NODE_SUMS, CONSTANT_SCALES);
        node = append(p, CUDNN_POINTWISE_ADD, sums, scale_by(p, NODE_RESIDUAL, CONSTANT_RESIDUAL_SCALE));
    } else {
        node = append(p, CUDNN_POINTWISE_ADD, NODE_SUMS, NODE_RESIDUAL);
        p->steps[0].takes_alphas = true;
    }
    activate(p, shape->activation, append(p, CUDNN_POINTWISE_ADD, node, NODE_CONSTANTS + CONSTANT_CLASSIC_BIAS));
    return CVK_OK;
}

cvk_status make_pattern(const peer_shape *shape, graph_form form, pattern *made) {
    *made = (pattern){.form = form};
    if (form == FORM_BARE) return CVK_OK;
    if (form == FORM_CLASSIC) return make_classic(shape, made);
    if (shape->x.lanes > 1) return PEER_FAIL(CVK_UNSUPPORTED, "its run-time fusion has no NCHW_VECT_C");
    make_chain(shape, made);
    return CVK_OK;
}

/* In y's layout, which is how cuDNN tells what a tensor is broadcast over. */
static peer_tensor describe_constant(const peer_shape *shape, graph_form form, int which) {
    const bool is_bias = which == CONSTANT_BIAS || which == CONSTANT_CLASSIC_BIAS;
    const bool is_alpha = which == CONSTANT_SCALES || (which == CONSTANT_RESIDUAL_SCALE && form == FORM_CLASSIC);
    peer_tensor tensor = describe_channels(shape, is_bias || (is_alpha && shape->features & CVK_CHANNEL_SCALES));
    if (which == CONSTANT_CLASSIC_BIAS) tensor.type = classic_bias_type(shape);
    return tensor;
}

static peer_tensor describe_as_stated(const peer_shape *shape, graph_form form, int node) {
    if (node == PEER_X) return shape->x;
    if (node == PEER_W) return shape->w;
    if (node >= NODE_CONSTANTS && node < NODE_SUMS) return describe_constant(shape, form, node - NODE_CONSTANTS);
    peer_tensor tensor = shape->y;
    if (node >= NODE_SUMS) tensor.type = peer_real_type(shape);
    if (node == NODE_SUMS && peer_is_integer(shape->x.type)) tensor.type = CVK_I32;
    return node == NODE_SUMS && form == FORM_PASS ? without_epilogue(shape).y : tensor;
}

/* A pass takes only NHWC, which NCHW is if each plane is called a sample and its pixels channels. */
static peer_tensor relabel(const peer_shape *shape, const peer_tensor *tensor) {
    int64_t pixels = 1;
    for (int64_t axis = 2; axis < 2 + shape->rank; axis++) pixels *= tensor->sizes[axis];
    const int64_t planes = tensor->sizes[1] == shape->y.sizes[1] ? count_constants(shape) : 1;
    return (peer_tensor){.type = tensor->type,
                         .layout = CVK_NHWC,
                         .sizes = {planes, pixels, 1, 1, 1},
                         .strides = {pixels, 1, pixels, pixels, pixels},
                         .lanes = 1};
}

peer_tensor describe_node(const peer_shape *shape, graph_form form, int node) {
    const peer_tensor tensor = describe_as_stated(shape, form, node);
    return form == FORM_PASS && shape->y.layout == CVK_NCHW ? relabel(shape, &tensor) : tensor;
}
