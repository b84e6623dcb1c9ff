#include "descriptors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cvk_status check_cudnn(cudnnStatus_t status, const char *what) {
    if (status == CUDNN_STATUS_SUCCESS) return CVK_OK;
    char detail[256] = "";
    cudnnGetLastErrorString(detail, sizeof detail - 1);
    return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN refused %s: %s%s%s", what, cudnnGetErrorString(status),
                     detail[0] ? ": " : "", detail);
}

cvk_status create_descriptors(cudnnBackendDescriptorType_t type, int64_t count, descriptor *made) {
    for (int64_t i = 0; i < count; i++)
        PEER_TRY(check_cudnn(cudnnBackendCreateDescriptor(type, &made[i]), "a descriptor"));
    return CVK_OK;
}

void destroy_descriptors(int64_t count, descriptor *descriptors) {
    while (count--) {
        if (descriptors[count]) cudnnBackendDestroyDescriptor(descriptors[count]);
        descriptors[count] = NULL;
    }
}

cvk_status make_descriptor(cudnnBackendDescriptorType_t type, const char *what, const attribute *attributes,
                           descriptor *made) {
    *made = NULL;
    cudnnStatus_t status = cudnnBackendCreateDescriptor(type, made);
    for (const attribute *a = attributes; a->count && status == CUDNN_STATUS_SUCCESS; a++)
        status = cudnnBackendSetAttribute(*made, a->name, a->type, a->count, a->values);
    if (status == CUDNN_STATUS_SUCCESS) status = cudnnBackendFinalize(*made);
    const cvk_status result = check_cudnn(status, what);
    if (result != CVK_OK) destroy_descriptors(1, made);
    return result;
}

/* ---- The graph of one convolution ---- */

static void prepend(int64_t *values, int64_t value) {
    values[1] = values[0];
    values[0] = value;
}

/* cuDNN has no 1D convolution, so such a problem gets a height of 1. */
static peer_shape lifted_to_2d(peer_shape shape) {
    shape.rank = 2;
    prepend(shape.stride, 1);
    prepend(shape.dilation, 1);
    prepend(shape.pad_begin, 0);
    prepend(shape.pad_end, 0);
    peer_tensor *const tensors[] = {&shape.x, &shape.w, &shape.y};
    for (int i = 0; i < 3; i++) {
        prepend(&tensors[i]->strides[2], tensors[i]->strides[2] * tensors[i]->sizes[2]);
        prepend(&tensors[i]->sizes[2], 1);
    }
    return shape;
}

static cvk_status make_tensor(const peer_tensor *tensor, int64_t rank, int64_t id, descriptor *made) {
    cudnnDataType_t type;
    switch (tensor->type) {
    case CVK_F32: type = CUDNN_DATA_FLOAT; break;
    case CVK_F16: type = CUDNN_DATA_HALF; break;
    case CVK_BF16: type = CUDNN_DATA_BFLOAT16; break;
    default: return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN is not driven in this type");
    }
    const attribute attributes[] = {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                                    {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank + 2, tensor->sizes},
                                    {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank + 2, tensor->strides},
                                    {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                                    {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){PEER_ALIGNMENT}},
                                    {0}};
    return make_descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, "a tensor", attributes, made);
}

/* There is no attribute for groups: cuDNN divides x's channels by the filter's. */
static cvk_status make_geometry(const peer_shape *shape, descriptor *made) {
    const cudnnDataType_t sums = CUDNN_DATA_FLOAT;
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
static cvk_status make_operation(int32_t operation, descriptor parts[GRAPH_PARTS]) {
    const attribute attributes[] = {
        {passes[operation].x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_X]},
        {passes[operation].w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_W]},
        {passes[operation].y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_Y]},
        {passes[operation].geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_GEOMETRY]},
        {passes[operation].alpha, CUDNN_TYPE_FLOAT, 1, &(float){1}},
        {passes[operation].beta, CUDNN_TYPE_FLOAT, 1, &(float){0}},
        {0}};
    return make_descriptor(passes[operation].type, "the convolution", attributes, &parts[GRAPH_OPERATION]);
}

cvk_status make_graph(cudnnHandle_t handle, const peer_shape *shape, descriptor parts[GRAPH_PARTS]) {
    const peer_shape lifted = shape->rank == 1 ? lifted_to_2d(*shape) : *shape;
    PEER_TRY(make_tensor(&lifted.x, lifted.rank, X_ID, &parts[GRAPH_X]));
    PEER_TRY(make_tensor(&lifted.w, lifted.rank, W_ID, &parts[GRAPH_W]));
    PEER_TRY(make_tensor(&lifted.y, lifted.rank, Y_ID, &parts[GRAPH_Y]));
    PEER_TRY(make_geometry(&lifted, &parts[GRAPH_GEOMETRY]));
    PEER_TRY(make_operation(shape->operation, parts));
    const attribute attributes[] = {
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &parts[GRAPH_OPERATION]},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle},
        {0}};
    return make_descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, "the graph", attributes, &parts[GRAPH_WHOLE]);
}

/* ---- Reading an engine configuration ---- */

static cvk_status get_one(descriptor from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                          void *value) {
    int64_t count = 0;
    return check_cudnn(cudnnBackendGetAttribute(from, name, type, 1, &count, value), "to describe an engine");
}

static cvk_status read_engine(descriptor config, descriptor *engine, int64_t *index, uint32_t *notes) {
    PEER_TRY(create_descriptors(CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1, engine));
    PEER_TRY(get_one(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, engine));
    PEER_TRY(get_one(*engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, index));

    cudnnBackendNumericalNote_t listed[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    PEER_TRY(check_cudnn(cudnnBackendGetAttribute(*engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &count, listed),
                         "to list an engine's numerical notes"));
    *notes = 0;
    for (int64_t i = 0; i < count && i < CUDNN_NUMERICAL_NOTE_TYPE_COUNT; i++)
        if (listed[i] < CUDNN_NUMERICAL_NOTE_TYPE_COUNT) *notes |= 1U << listed[i];
    return CVK_OK;
}

typedef struct {
    cudnnBackendKnobType_t type;
    int64_t value;
} knob;

static int by_type(const void *a, const void *b) { return (int)((const knob *)a)->type - (int)((const knob *)b)->type; }

/* Appends them to the recipe in order of type, so that equal settings give equal text. */
static cvk_status read_knobs(descriptor config, descriptor choices[CUDNN_KNOB_TYPE_COUNTS], char *recipe) {
    PEER_TRY(create_descriptors(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS, choices));
    int64_t count = 0;
    PEER_TRY(
        check_cudnn(cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                             CUDNN_KNOB_TYPE_COUNTS, &count, choices),
                    "to list an engine's knobs"));
    if (count > CUDNN_KNOB_TYPE_COUNTS) count = CUDNN_KNOB_TYPE_COUNTS;
    knob knobs[CUDNN_KNOB_TYPE_COUNTS] = {0};
    for (int64_t i = 0; i < count; i++) {
        PEER_TRY(get_one(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, &knobs[i].type));
        PEER_TRY(get_one(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, &knobs[i].value));
    }
    qsort(knobs, (size_t)count, sizeof *knobs, by_type);
    for (int64_t i = 0; i < count; i++) {
        const size_t used = strlen(recipe);
        snprintf(recipe + used, PEER_RECIPE_BYTES - used, "_k%d=%" PRId64, (int)knobs[i].type, knobs[i].value);
    }
    return CVK_OK;
}

cvk_status read_config(descriptor config, peer_offer *offer, uint32_t *notes) {
    descriptor engine = NULL, choices[CUDNN_KNOB_TYPE_COUNTS] = {0};
    cvk_status status = read_engine(config, &engine, &offer->engine, notes);
    if (status == CVK_OK) {
        snprintf(offer->recipe, sizeof offer->recipe, "eng%" PRId64, offer->engine);
        status = read_knobs(config, choices, offer->recipe);
    }
    destroy_descriptors(CUDNN_KNOB_TYPE_COUNTS, choices);
    destroy_descriptors(1, &engine);
    /* Passing over an offer in silence would handicap cuDNN. */
    return status == CVK_OK ? CVK_OK : CVK_FAILED;
}
