#include "forms.h"

static void prepend(int64_t *values, int64_t value) {
    values[1] = values[0];
    values[0] = value;
}

static void lift_to_2d(peer_shape *shape) {
    shape->rank = 2;
    prepend(shape->stride, 1);
    prepend(shape->dilation, 1);
    prepend(shape->pad_begin, 0);
    prepend(shape->pad_end, 0);
    peer_tensor *const tensors[] = {&shape->x, &shape->w, &shape->y};
    for (int i = 0; i < PEER_TENSORS; i++) {
        prepend(&tensors[i]->strides[2], tensors[i]->strides[2] * tensors[i]->sizes[2]);
        prepend(&tensors[i]->sizes[2], 1);
    }
}

static cvk_status check_layout(const peer_tensor *tensor, int64_t rank) {
    if (tensor->layout == CVK_GNHWC) return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN has no GNHWC for more than one group");
    if (tensor->lanes == 1) return CVK_OK;
    if (tensor->type != CVK_I8 && (tensor->type != CVK_U8 || tensor->lanes != 4))
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN has NCHW_VECT_C only for i8 by 4 or 32 and u8 by 4");
    if (rank == 3) return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN has no 3D convolution on NCHW_VECT_C");
    return peer_require_whole_blocks(tensor);
}

cvk_status adapt_shape(const peer_shape *shape, peer_shape *adapted) {
    if (peer_is_integer(shape->x.type) && (shape->x.type == CVK_I32 || shape->w.type != CVK_I8))
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's integer convolutions take i8 or u8 inputs and i8 filters");
    /* Its graph API accepts such a result, and fills it with something else. */
    if (shape->y.type == CVK_I32) return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's integer convolutions have no i32 results");
    if (shape->features & (CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT))
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's convolutions have no zero points");
    PEER_TRY(check_layout(&shape->x, shape->rank));
    PEER_TRY(check_layout(&shape->w, shape->rank));
    PEER_TRY(check_layout(&shape->y, shape->rank));
    if (shape->x.lanes != shape->w.lanes || (shape->y.lanes > 1 && shape->y.lanes != shape->x.lanes))
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN needs the same NCHW_VECT_C for x and w, and no other for y");
    *adapted = *shape;
    if (shape->rank == 1) lift_to_2d(adapted);
    return CVK_OK;
}

peer_shape without_epilogue(const peer_shape *shape) {
    peer_shape bare = *shape;
    bare.features = 0;
    bare.activation = CVK_IDENTITY;
    if (peer_is_integer(shape->x.type)) bare.y.type = CVK_F32;
    return bare;
}

peer_tensor describe_channels(const peer_shape *shape, bool per_channel) {
    const peer_tensor *y = &shape->y;
    const int64_t count = per_channel ? y->sizes[1] : 1, lanes = per_channel ? y->lanes : 1;
    const int64_t pixel = y->layout != CVK_NCHW && y->strides[1] == 1 ? count : lanes;
    return (peer_tensor){.type = peer_real_type(shape),
                         .layout = y->layout,
                         .sizes = {1, count, 1, 1, 1},
                         .strides = {count, lanes, pixel, pixel, pixel},
                         .lanes = lanes};
}

cvk_status require_classic_activation(const peer_shape *shape) {
    if (shape->activation == CVK_IDENTITY || shape->activation == CVK_RELU) return CVK_OK;
    return PEER_FAIL(CVK_UNSUPPORTED, "its precompiled kernels fuse no activation but ReLU");
}

int32_t classic_bias_type(const peer_shape *shape) { return peer_is_integer(shape->x.type) ? CVK_F32 : shape->y.type; }

cudnnDataType_t element_type(int32_t type) {
    switch (type) {
    case CVK_F16: return CUDNN_DATA_HALF;
    case CVK_BF16: return CUDNN_DATA_BFLOAT16;
    case CVK_F64: return CUDNN_DATA_DOUBLE;
    case CVK_I8: return CUDNN_DATA_INT8;
    case CVK_U8: return CUDNN_DATA_UINT8;
    case CVK_I32: return CUDNN_DATA_INT32;
    default: return CUDNN_DATA_FLOAT;
    }
}

cudnnDataType_t sum_type(const peer_shape *shape) {
    if (peer_is_integer(shape->x.type)) return CUDNN_DATA_INT32;
    return shape->x.type == CVK_F64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

bool needs_full_f32(const peer_shape *shape) {
    const int32_t a = shape->operation == CVK_BACKWARD_DATA ? shape->y.type : shape->x.type;
    const int32_t b = shape->operation == CVK_BACKWARD_FILTER ? shape->y.type : shape->w.type;
    const bool reads_float = element_type(a) == CUDNN_DATA_FLOAT || element_type(b) == CUDNN_DATA_FLOAT;
    return reads_float && (a != CVK_TF32 || b != CVK_TF32);
}

factor factor_for(const peer_shape *shape, double value) {
    return shape->x.type == CVK_F64 ? (factor){.wide = value} : (factor){.narrow = (float)value};
}
