#include "legacy.h"

#include <limits.h>
#include <string.h>

#include "forms.h"

/* ---- Algorithms ---- */

#define ALGORITHM(operation, family, name)                                                                             \
    { family, #name, operation, CUDNN_CONVOLUTION_##name }

static const legacy_algorithm algorithms[] = {
    ALGORITHM(CVK_FORWARD, "precomp_gemm", FWD_ALGO_IMPLICIT_PRECOMP_GEMM),
    ALGORITHM(CVK_FORWARD, "implicit_gemm", FWD_ALGO_IMPLICIT_GEMM),
    ALGORITHM(CVK_FORWARD, "gemm", FWD_ALGO_GEMM),
    ALGORITHM(CVK_FORWARD, "direct", FWD_ALGO_DIRECT),
    ALGORITHM(CVK_FORWARD, "winograd", FWD_ALGO_WINOGRAD),
    ALGORITHM(CVK_FORWARD, "winograd_nonfused", FWD_ALGO_WINOGRAD_NONFUSED),
    ALGORITHM(CVK_FORWARD, "fft_tiling", FWD_ALGO_FFT_TILING),
    ALGORITHM(CVK_FORWARD, "fft", FWD_ALGO_FFT),
    ALGORITHM(CVK_BACKWARD_DATA, "implicit_gemm", BWD_DATA_ALGO_1),
    ALGORITHM(CVK_BACKWARD_DATA, "gemm", BWD_DATA_ALGO_0),
    ALGORITHM(CVK_BACKWARD_DATA, "winograd", BWD_DATA_ALGO_WINOGRAD),
    ALGORITHM(CVK_BACKWARD_DATA, "winograd_nonfused", BWD_DATA_ALGO_WINOGRAD_NONFUSED),
    ALGORITHM(CVK_BACKWARD_DATA, "fft_tiling", BWD_DATA_ALGO_FFT_TILING),
    ALGORITHM(CVK_BACKWARD_DATA, "fft", BWD_DATA_ALGO_FFT),
    ALGORITHM(CVK_BACKWARD_FILTER, "implicit_gemm", BWD_FILTER_ALGO_1),
    ALGORITHM(CVK_BACKWARD_FILTER, "precomp_gemm_atomic", BWD_FILTER_ALGO_3),
    ALGORITHM(CVK_BACKWARD_FILTER, "implicit_gemm_atomic", BWD_FILTER_ALGO_0),
    ALGORITHM(CVK_BACKWARD_FILTER, "winograd_nonfused", BWD_FILTER_ALGO_WINOGRAD_NONFUSED),
    ALGORITHM(CVK_BACKWARD_FILTER, "fft_tiling", BWD_FILTER_ALGO_FFT_TILING),
    ALGORITHM(CVK_BACKWARD_FILTER, "fft", BWD_FILTER_ALGO_FFT),
};

const legacy_algorithm *legacy_algorithm_at(int32_t operation, int index) {
    for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++)
        if (algorithms[i].operation == operation && index-- == 0) return &algorithms[i];
    return NULL;
}

const legacy_algorithm *legacy_namesake(int32_t operation, const char *family) {
    const legacy_algorithm *found;
    for (int i = 0; (found = legacy_algorithm_at(operation, i)) && strcmp(found->family, family) != 0;) i++;
    return found;
}

/* ---- Descriptors ---- */

static cvk_status narrow(int64_t count, const int64_t *values, int *narrowed) {
    for (int64_t i = 0; i < count; i++) {
        if (values[i] > INT_MAX) return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API takes 32-bit sizes and strides");
        narrowed[i] = (int)values[i];
    }
    return CVK_OK;
}

static cudnnDataType_t vector_type(const peer_tensor *tensor) {
    if (tensor->lanes == 1) return element_type(tensor->type);
    if (tensor->lanes == 32) return CUDNN_DATA_INT8x32;
    return tensor->type == CVK_U8 ? CUDNN_DATA_UINT8x4 : CUDNN_DATA_INT8x4;
}

static cvk_status describe_tensor(const peer_tensor *tensor, int64_t rank, cudnnTensorDescriptor_t *made) {
    int sizes[5] = {0}, strides[5] = {0};
    PEER_TRY(narrow(rank + 2, tensor->sizes, sizes));
    PEER_TRY(narrow(rank + 2, tensor->strides, strides));
    if (!*made) PEER_TRY(CALL_CUDNN(cudnnCreateTensorDescriptor, made));
    const cudnnDataType_t type = vector_type(tensor);
    if (tensor->lanes == 1) return CALL_CUDNN(cudnnSetTensorNdDescriptor, *made, type, (int)rank + 2, sizes, strides);
    return CALL_CUDNN(cudnnSetTensor4dDescriptor, *made, CUDNN_TENSOR_NCHW_VECT_C, type, sizes[0], sizes[1], sizes[2],
                      sizes[3]);
}

/* The sizes are in the same order whatever the format. */
static cvk_status describe_filter(const peer_tensor *filter, int64_t rank, cudnnFilterDescriptor_t *made) {
    if (filter->layout == CVK_STRIDED) return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API has no strided filter");
    const cudnnTensorFormat_t format = filter->lanes > 1            ? CUDNN_TENSOR_NCHW_VECT_C
                                       : filter->layout == CVK_NHWC ? CUDNN_TENSOR_NHWC
                                                                    : CUDNN_TENSOR_NCHW;
    int sizes[5] = {0};
    PEER_TRY(narrow(rank + 2, filter->sizes, sizes));
    if (!*made) PEER_TRY(CALL_CUDNN(cudnnCreateFilterDescriptor, made));
    return CALL_CUDNN(cudnnSetFilterNdDescriptor, *made, vector_type(filter), format, (int)rank + 2, sizes);
}

/* The same padding at both ends gives the same sums wherever it gives as many of them. */
static cvk_status check_padding(const peer_shape *shape) {
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        const int64_t span = (shape->w.sizes[2 + axis] - 1) * shape->dilation[axis] + 1;
        const int64_t slack = shape->x.sizes[2 + axis] + 2 * shape->pad_begin[axis] - span;
        if (slack < 0 || slack / shape->stride[axis] + 1 != shape->y.sizes[2 + axis])
            return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API pads both ends of an axis alike");
    }
    return CVK_OK;
}

static cvk_status describe_geometry(const peer_shape *shape, cudnnConvolutionDescriptor_t *made) {
    int padding[3] = {0}, stride[3] = {0}, dilation[3] = {0}, groups = 1;
    PEER_TRY(narrow(shape->rank, shape->pad_begin, padding));
    PEER_TRY(narrow(shape->rank, shape->stride, stride));
    PEER_TRY(narrow(shape->rank, shape->dilation, dilation));
    PEER_TRY(narrow(1, &shape->groups, &groups));
    PEER_TRY(check_padding(shape));
    if (!*made) PEER_TRY(CALL_CUDNN(cudnnCreateConvolutionDescriptor, made));
    PEER_TRY(CALL_CUDNN(cudnnSetConvolutionNdDescriptor, *made, (int)shape->rank, padding, stride, dilation,
                        CUDNN_CROSS_CORRELATION, sum_type(shape)));
    PEER_TRY(CALL_CUDNN(cudnnSetConvolutionGroupCount, *made, groups));
    if (is_reordered(&shape->w)) PEER_TRY(CALL_CUDNN(cudnnSetConvolutionReorderType, *made, CUDNN_NO_REORDER));
    /* Tensor-op math permits tensor cores, and so TF32, but never converts f32 to 16 bits. */
    return CALL_CUDNN(cudnnSetConvolutionMathType, *made,
                      needs_full_f32(shape) ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH);
}

/* Only the combinations that cuDNN documents. */
static cvk_status check_types(const peer_shape *shape) {
    const cudnnDataType_t x = element_type(shape->x.type), y = element_type(shape->y.type);
    if (peer_is_integer(shape->x.type)) {
        if (y == CUDNN_DATA_INT8 || y == CUDNN_DATA_FLOAT) return CVK_OK;
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API gives integer sums only as i8 or f32");
    }
    if (x == y && x == element_type(shape->w.type)) return CVK_OK;
    return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API takes one floating-point type for all three tensors");
}

static cvk_status describe_epilogue(legacy_call *call) {
    const peer_shape *shape = call->shape;
    if (!(shape->features & ~(uint32_t)(CVK_SCALE | CVK_FILTER_PER_SAMPLE)) && shape->activation == CVK_IDENTITY)
        return CVK_OK;
    if (shape->features & CVK_CHANNEL_SCALES)
        return PEER_FAIL(CVK_UNSUPPORTED, "cuDNN's legacy API has no channel scales");
    PEER_TRY(require_classic_activation(shape));
    peer_shape plain = *shape; /* this API has no vectors of floats */
    plain.y.lanes = 1;
    if (shape->y.lanes > 1) plain.y.layout = CVK_NCHW;
    peer_tensor bias = describe_channels(&plain, true);
    bias.type = classic_bias_type(shape);
    PEER_TRY(describe_tensor(&bias, shape->rank, &call->bias));
    if (!call->activation) PEER_TRY(CALL_CUDNN(cudnnCreateActivationDescriptor, &call->activation));
    const cudnnActivationMode_t mode =
        shape->activation == CVK_RELU ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY;
    return CALL_CUDNN(cudnnSetActivationDescriptor, call->activation, mode, CUDNN_NOT_PROPAGATE_NAN, 0);
}

/* After a refusal it starts over, so that each algorithm gets the reason. */
static cvk_status describe_call(legacy_call *call) {
    if (call->is_described) return CVK_OK;
    const peer_shape *shape = call->shape;
    PEER_TRY(check_types(shape));
    PEER_TRY(describe_epilogue(call));
    PEER_TRY(describe_tensor(&shape->x, shape->rank, &call->x));
    PEER_TRY(describe_filter(&shape->w, shape->rank, &call->w));
    PEER_TRY(describe_tensor(&shape->y, shape->rank, &call->y));
    PEER_TRY(describe_geometry(shape, &call->geometry));
    call->is_described = true;
    return CVK_OK;
}

void legacy_destroy(legacy_call *call) {
    if (call->activation) cudnnDestroyActivationDescriptor(call->activation);
    if (call->bias) cudnnDestroyTensorDescriptor(call->bias);
    if (call->geometry) cudnnDestroyConvolutionDescriptor(call->geometry);
    if (call->y) cudnnDestroyTensorDescriptor(call->y);
    if (call->w) cudnnDestroyFilterDescriptor(call->w);
    if (call->x) cudnnDestroyTensorDescriptor(call->x);
}

/* ---- Calls ---- */

static cvk_status blame(const legacy_algorithm *algorithm, cvk_status status) {
    return status == CVK_OK ? CVK_OK : PEER_FAIL(status, "%s: %s", algorithm->name, peer_last_error());
}

static cvk_status query_workspace(const legacy_call *call, int number, size_t *bytes) {
    cudnnHandle_t handle = call->library->handle;
    if (call->shape->operation == CVK_FORWARD)
        return CALL_CUDNN(cudnnGetConvolutionForwardWorkspaceSize, handle, call->x, call->w, call->geometry, call->y,
                          (cudnnConvolutionFwdAlgo_t)number, bytes);
    if (call->shape->operation == CVK_BACKWARD_DATA)
        return CALL_CUDNN(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, call->w, call->y, call->geometry,
                          call->x, (cudnnConvolutionBwdDataAlgo_t)number, bytes);
    return CALL_CUDNN(cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, call->x, call->y, call->geometry, call->w,
                      (cudnnConvolutionBwdFilterAlgo_t)number, bytes);
}

cvk_status legacy_workspace(legacy_call *call, const legacy_algorithm *algorithm, size_t *bytes) {
    *bytes = 0;
    PEER_TRY(use_stream(call->library, call->library->gpu.stream));
    PEER_TRY(describe_call(call));
    const bool is_precomp = algorithm->number == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    if (call->activation && call->shape->activation == CVK_IDENTITY && !is_precomp)
        return PEER_FAIL(CVK_UNSUPPORTED, "%s fuses nothing without a ReLU", algorithm->name);
    if (is_reordered(&call->shape->w) && !is_precomp)
        return PEER_FAIL(CVK_UNSUPPORTED, "%s does not take INT8x32", algorithm->name);
    return blame(algorithm, query_workspace(call, algorithm->number, bytes));
}

static cvk_status convolve(const legacy_call *call, int number, size_t workspace_bytes, const peer_buffers *buffers) {
    const peer_shape *shape = call->shape;
    cudnnHandle_t handle = call->library->handle;
    const bool is_fused = peer_has_epilogue(shape);
    const factor alpha = factor_for(shape, is_fused ? call->constants->alphas[0] : 1);
    const factor beta = factor_for(shape, is_fused ? call->constants->alphas[1] : 0);
    if (call->activation)
        return CALL_CUDNN(cudnnConvolutionBiasActivationForward, handle, &alpha, call->x, buffers->a, call->w,
                          buffers->b, call->geometry, (cudnnConvolutionFwdAlgo_t)number, buffers->workspace,
                          workspace_bytes, &beta, call->y, residual_memory(shape, buffers), call->bias,
                          constant_memory(call->constants, CONSTANT_CLASSIC_BIAS), call->activation, call->y,
                          buffers->out);
    if (shape->operation == CVK_FORWARD)
        return CALL_CUDNN(cudnnConvolutionForward, handle, &alpha, call->x, buffers->a, call->w, buffers->b,
                          call->geometry, (cudnnConvolutionFwdAlgo_t)number, buffers->workspace, workspace_bytes, &beta,
                          call->y, buffers->out);
    if (shape->operation == CVK_BACKWARD_DATA)
        return CALL_CUDNN(cudnnConvolutionBackwardData, handle, &alpha, call->w, buffers->b, call->y, buffers->a,
                          call->geometry, (cudnnConvolutionBwdDataAlgo_t)number, buffers->workspace, workspace_bytes,
                          &beta, call->x, buffers->out);
    return CALL_CUDNN(cudnnConvolutionBackwardFilter, handle, &alpha, call->x, buffers->a, call->y, buffers->b,
                      call->geometry, (cudnnConvolutionBwdFilterAlgo_t)number, buffers->workspace, workspace_bytes,
                      &beta, call->w, buffers->out);
}

cvk_status legacy_run(const legacy_call *call, const legacy_algorithm *algorithm, size_t workspace_bytes,
                      const peer_buffers *buffers, cudaStream_t stream) {
    PEER_TRY(use_stream(call->library, stream));
    return blame(algorithm, convolve(call, algorithm->number, workspace_bytes, buffers));
}

/* On the default stream, where the caller may still be filling them. The bias may be NULL. */
static cvk_status reorder(legacy_call *call, const void *filter, void *new_filter, const void *bias, void *new_bias) {
    PEER_TRY(use_stream(call->library, NULL));
    if (!call->is_described) PEER_TRY(describe_filter(&call->shape->w, call->shape->rank, &call->w));
    PEER_TRY(CALL_CUDNN(cudnnReorderFilterAndBias, call->library->handle, call->w, CUDNN_DEFAULT_REORDER, filter,
                        new_filter, bias != NULL, bias, new_bias));
    return check_cuda(cudaStreamSynchronize(NULL), "reordering a filter");
}

cvk_status legacy_reorder_filter(legacy_call *call, const void *filter, void *reordered) {
    return reorder(call, filter, reordered, NULL, NULL);
}

/* cuDNN reorders a bias only along with a filter, so it is given a spare one. */
cvk_status legacy_reorder_bias(const library *l, const peer_shape *shape, const void *bias, void *reordered) {
    const uint64_t bytes = peer_align(packed_filter_bytes(shape));
    void *spare;
    PEER_TRY(check_cuda(cudaMalloc(&spare, 2 * bytes), "allocating a spare filter"));
    legacy_call call = {.library = l, .shape = shape};
    const cvk_status status = reorder(&call, spare, (char *)spare + bytes, bias, reordered);
    legacy_destroy(&call);
    cudaFree(spare);
    return status;
}
