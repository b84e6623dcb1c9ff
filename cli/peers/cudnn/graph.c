#include "graph.h"

#include "forms.h"

/* 0 is no id. */
static int64_t id_of(int node) { return node + 1; }

static bool is_in_memory(const graph *g, int node) {
    return node < NODE_SUMS || (node == NODE_SUMS && g->pattern.form == FORM_PASS);
}

/* Makes the node's tensor, unless it has one. cuDNN counts a vectorised tensor's channels and strides in vectors. */
static cvk_status make_tensor(graph *g, int node) {
    if (node == NO_NODE || g->nodes[node]) return CVK_OK;
    const peer_tensor described = describe_node(g->shape, g->pattern.form, node), *tensor = &described;
    const int64_t rank = g->shape->rank;
    const cudnnDataType_t type = element_type(tensor->type);
    int64_t sizes[5], strides[5];
    for (int64_t axis = 0; axis < rank + 2; axis++) {
        sizes[axis] = axis == 1 ? tensor->sizes[axis] / tensor->lanes : tensor->sizes[axis];
        strides[axis] = tensor->strides[axis] / tensor->lanes;
    }
    const cudnnBackendTensorReordering_t reordering = CUDNN_TENSOR_REORDERING_INT8x32;
    const bool is_virtual = true;
    attribute attributes[9] = {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                               {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank + 2, sizes},
                               {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank + 2, strides},
                               {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &(int64_t){id_of(node)}},
                               {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){PEER_ALIGNMENT}}};
    attribute *more = attributes + 5;
    const int64_t channel_axis = 1;
    if (tensor->lanes > 1) {
        *more++ = (attribute){CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, 1, &tensor->lanes};
        *more++ = (attribute){CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, CUDNN_TYPE_INT64, 1, &channel_axis};
    }
    if ((node == PEER_W || node == NODE_CONSTANTS + CONSTANT_CLASSIC_BIAS) && is_reordered(&g->shape->w))
        *more = (attribute){CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE, 1, &reordering};
    if (!is_in_memory(g, node)) *more = (attribute){CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual};
    return make_descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, "a tensor", attributes, &g->nodes[node]);
}

/* There is no attribute for groups: cuDNN divides x's channels by the filter's. */
static cvk_status make_geometry(const peer_shape *shape, descriptor *made) {
    const cudnnDataType_t sums = sum_type(shape);
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const attribute attributes[] = {
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &shape->rank},
        {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, shape->rank, shape->stride},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, shape->rank, shape->pad_begin},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, shape->rank, shape->pad_end},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, shape->rank, shape->dilation},
        {0}};
    return make_descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, "the strides or padding", attributes, made);
}

static const struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, w, y, geometry, alpha, beta;
} passes[] = {
    [CVK_FORWARD] = {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                     .x = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                     .w = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                     .y = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                     .geometry = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                     .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                     .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    [CVK_BACKWARD_DATA] = {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                           .x = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                           .w = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                           .y = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                           .geometry = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                           .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                           .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    [CVK_BACKWARD_FILTER] = {.type = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                             .x = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                             .w = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                             .y = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                             .geometry = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                             .alpha = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                             .beta = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

static cudnnBackendAttributeType_t factor_type(const peer_shape *shape) {
    return shape->x.type == CVK_F64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
}

/* With a beta of 0, a plan that adds with atomics clears its output itself, inside the timed call. */
static cvk_status make_convolution(graph *g) {
    const peer_shape *shape = g->shape;
    const int y = g->pattern.count ? NODE_SUMS : PEER_Y;
    PEER_TRY(make_tensor(g, PEER_X));
    PEER_TRY(make_tensor(g, PEER_W));
    PEER_TRY(make_tensor(g, y));
    PEER_TRY(make_geometry(shape, &g->geometry));
    const int32_t operation = shape->operation;
    const cudnnBackendAttributeType_t type = factor_type(shape);
    const factor alpha = factor_for(shape, 1), beta = factor_for(shape, 0);
    const attribute attributes[] = {{passes[operation].x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[PEER_X]},
                                    {passes[operation].w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[PEER_W]},
                                    {passes[operation].y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[y]},
                                    {passes[operation].geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->geometry},
                                    {passes[operation].alpha, type, 1, &alpha},
                                    {passes[operation].beta, type, 1, &beta},
                                    {0}};
    return make_descriptor(passes[operation].type, "the convolution", attributes, &g->operations[0]);
}

static cvk_status make_step(graph *g, int index) {
    const step *s = &g->pattern.steps[index];
    const int result = index + 1 == g->pattern.count ? PEER_Y : NODE_STEPS + index;
    PEER_TRY(make_tensor(g, s->a));
    PEER_TRY(make_tensor(g, s->b));
    PEER_TRY(make_tensor(g, result));
    const cudnnDataType_t precision = element_type(peer_real_type(g->shape));
    const attribute mode[] = {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &s->mode},
                              {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &precision},
                              {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, "a pointwise mode", mode, &g->modes[index]));

    const factor alphas[] = {factor_for(g->shape, g->alphas[0]), factor_for(g->shape, g->alphas[1])};
    attribute attributes[7] = {
        {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->modes[index]},
        {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[s->a]},
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[result]}};
    if (s->b != NO_NODE)
        attributes[3] =
            (attribute){CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->nodes[s->b]};
    if (s->takes_alphas) {
        attributes[4] = (attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, factor_type(g->shape), 1, &alphas[0]};
        attributes[5] = (attribute){CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, factor_type(g->shape), 1, &alphas[1]};
    }
    return make_descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, "a step of the epilogue", attributes,
                           &g->operations[1 + index]);
}

cvk_status make_graph(graph *g, graph_form form) {
    PEER_TRY(make_pattern(g->shape, form, &g->pattern));
    PEER_TRY(use_stream(g->library, g->library->gpu.stream));
    for (int i = 0; i < 2; i++) g->alphas[i] = g->constants->alphas[i];
    const int first = form == FORM_PASS;
    if (!first) PEER_TRY(make_convolution(g));
    for (int i = 0; i < g->pattern.count; i++) PEER_TRY(make_step(g, i));
    const attribute attributes[] = {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                     1 + g->pattern.count - first, &g->operations[first]},
                                    {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &g->library->handle},
                                    {0}};
    return make_descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, "the graph", attributes, &g->whole);
}

void destroy_graph(graph *g) {
    destroy_descriptors(1, &g->whole);
    destroy_descriptors(1 + MAX_STEPS, g->operations);
    destroy_descriptors(MAX_STEPS, g->modes);
    destroy_descriptors(1, &g->geometry);
    destroy_descriptors(NODES, g->nodes);
}

bool is_stale(const graph *g) {
    const double *loaded = g->constants->alphas;
    return g->pattern.steps[0].takes_alphas && (g->alphas[0] != loaded[0] || g->alphas[1] != loaded[1]);
}

cvk_status make_plan(cudnnHandle_t handle, descriptor config, descriptor *plan, uint64_t *workspace_bytes) {
    const attribute attributes[] = {
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle},
        {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &config},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "a plan", attributes, plan));
    int64_t bytes = 0;
    PEER_TRY(CALL_CUDNN(cudnnBackendGetAttribute, *plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                        NULL, &bytes));
    *workspace_bytes = (uint64_t)bytes;
    return CVK_OK;
}

static const void *node_memory(const graph *g, const peer_buffers *buffers, int node) {
    if (node < PEER_TENSORS) return peer_tensor_memory(g->shape->operation, buffers, node);
    if (node == NODE_RESIDUAL) return residual_memory(g->shape, buffers);
    return node == NODE_SUMS ? buffers->a : constant_memory(g->constants, node - NODE_CONSTANTS);
}

cvk_status run_plan(const graph *g, descriptor plan, const peer_buffers *buffers, cudaStream_t stream) {
    PEER_TRY(use_stream(g->library, stream));
    int64_t count = 0, ids[NODES];
    const void *pointers[NODES];
    for (int node = 0; is_in_memory(g, node); node++) {
        if (!g->nodes[node]) continue;
        ids[count] = id_of(node);
        pointers[count++] = node_memory(g, buffers, node);
    }
    const attribute attributes[] = {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers},
                                    {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
                                    {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &buffers->workspace},
                                    {0}};
    descriptor pack;
    PEER_TRY(make_descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, "the buffers", attributes, &pack));
    const cvk_status status = CALL_CUDNN(cudnnBackendExecute, g->library->handle, plan, pack);
    destroy_descriptors(1, &pack);
    return status;
}
