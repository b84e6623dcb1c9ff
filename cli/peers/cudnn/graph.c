#include "graph.h"

#include <math.h>

#include "forms.h"

/* A tensor's id is its part's index, plus one as 0 is no id. */
static int64_t id_of(int part) { return part + 1; }

/* cuDNN counts a vectorised tensor's channels and strides in vectors. */
static cvk_status make_tensor(graph *g, int part, const peer_tensor *tensor, int64_t rank) {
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
                               {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &(int64_t){id_of(part)}},
                               {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){PEER_ALIGNMENT}}};
    attribute *more = attributes + 5;
    const int64_t channel_axis = 1;
    if (tensor->lanes > 1) {
        *more++ = (attribute){CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, 1, &tensor->lanes};
        *more++ = (attribute){CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, CUDNN_TYPE_INT64, 1, &channel_axis};
    }
    if (part == GRAPH_W && is_reordered(tensor))
        *more = (attribute){CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE, 1, &reordering};
    if (part == GRAPH_SUMS) *more = (attribute){CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual};
    return make_descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, "a tensor", attributes, &g->parts[part]);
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

/* With a beta of 0, a plan that adds with atomics clears its output itself, inside the timed call. */
static cvk_status make_convolution(const peer_shape *shape, descriptor parts[GRAPH_PARTS]) {
    const int32_t operation = shape->operation;
    const cudnnBackendAttributeType_t type = shape->x.type == CVK_F64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const factor alpha = factor_for(shape, 1), beta = factor_for(shape, 0);
    const attribute attributes[] = {
        {passes[operation].x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_X]},
        {passes[operation].w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_W]},
        {passes[operation].y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[shape->is_scaled ? GRAPH_SUMS : GRAPH_Y]},
        {passes[operation].geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_GEOMETRY]},
        {passes[operation].alpha, type, 1, &alpha},
        {passes[operation].beta, type, 1, &beta},
        {0}};
    return make_descriptor(passes[operation].type, "the convolution", attributes, &parts[GRAPH_CONVOLUTION]);
}

/* A graph's alpha is fixed when it is made, and its fusing engines take none, so the scale is a tensor of one value. */
static cvk_status make_scaling(const peer_shape *shape, graph *g) {
    if (shape->x.lanes > 1 || shape->w.lanes > 1 || shape->y.lanes > 1)
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's graphs are not driven with a scale on NCHW_VECT_C");
    peer_tensor sums = shape->y;
    sums.type = CVK_I32;
    const peer_tensor scale = {.type = CVK_F32, .sizes = {1, 1, 1, 1, 1}, .strides = {1, 1, 1, 1, 1}, .lanes = 1};
    PEER_TRY(make_tensor(g, GRAPH_SUMS, &sums, shape->rank));
    PEER_TRY(make_tensor(g, GRAPH_SCALE, &scale, shape->rank));
    PEER_TRY(check_cuda(cudaMalloc(&g->device_scale, sizeof g->scale), "allocating the scale"));
    g->scale = NAN;

    const attribute product[] = {
        {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &(cudnnPointwiseMode_t){CUDNN_POINTWISE_MUL}},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT}},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, "a product", product, &g->parts[GRAPH_PRODUCT]));
    const attribute scaling[] = {
        {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->parts[GRAPH_PRODUCT]},
        {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->parts[GRAPH_SUMS]},
        {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->parts[GRAPH_SCALE]},
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &g->parts[GRAPH_Y]},
        {0}};
    return make_descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, "the scaling", scaling,
                           &g->parts[GRAPH_SCALING]);
}

cvk_status make_graph(const library *l, const peer_shape *shape, graph *g) {
    g->library = l;
    g->shape = shape;
    PEER_TRY(use_stream(l, l->stream));
    PEER_TRY(make_tensor(g, GRAPH_X, &shape->x, shape->rank));
    PEER_TRY(make_tensor(g, GRAPH_W, &shape->w, shape->rank));
    PEER_TRY(make_tensor(g, GRAPH_Y, &shape->y, shape->rank));
    PEER_TRY(make_geometry(shape, &g->parts[GRAPH_GEOMETRY]));
    if (shape->is_scaled) PEER_TRY(make_scaling(shape, g));
    PEER_TRY(make_convolution(shape, g->parts));
    const attribute attributes[] = {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1 + shape->is_scaled,
                                     &g->parts[GRAPH_CONVOLUTION]},
                                    {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &l->handle},
                                    {0}};
    return make_descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, "the graph", attributes, &g->parts[GRAPH_WHOLE]);
}

void destroy_graph(graph *g) {
    destroy_descriptors(GRAPH_PARTS, g->parts);
    if (g->device_scale) cudaFree(g->device_scale);
}

cvk_status make_plan(const graph *g, descriptor config, descriptor *plan, uint64_t *workspace_bytes) {
    PEER_TRY(use_stream(g->library, g->library->stream));
    const attribute attributes[] = {
        {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &g->library->handle},
        {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &config},
        {0}};
    PEER_TRY(make_descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, "a plan", attributes, plan));
    int64_t bytes = 0;
    PEER_TRY(CALL_CUDNN(cudnnBackendGetAttribute, *plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                        NULL, &bytes));
    *workspace_bytes = (uint64_t)bytes;
    return CVK_OK;
}

/* Only a change is sent, so it falls in a timing's warm-up and not in its samples. */
static cvk_status send_scale(graph *g, float scale, cudaStream_t stream) {
    if (g->scale == scale) return CVK_OK;
    g->scale = scale;
    return check_cuda(cudaMemcpyAsync(g->device_scale, &g->scale, sizeof scale, cudaMemcpyHostToDevice, stream),
                      "sending the scale");
}

cvk_status run_plan(graph *g, descriptor plan, const peer_buffers *buffers, cudaStream_t stream) {
    PEER_TRY(use_stream(g->library, stream));
    if (g->shape->is_scaled) PEER_TRY(send_scale(g, (float)buffers->scale, stream));
    const int64_t count = PEER_TENSORS + g->shape->is_scaled;
    int64_t ids[GRAPH_SCALE + 1];
    const void *pointers[GRAPH_SCALE + 1];
    for (int part = 0; part < count; part++) {
        ids[part] = id_of(part);
        pointers[part] = part == GRAPH_SCALE ? g->device_scale : peer_tensor_memory(g->shape->operation, buffers, part);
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
