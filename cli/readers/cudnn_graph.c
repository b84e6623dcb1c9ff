/* cuDNN's graph API. cudnnBackendExecute prints its plan's whole graph, so the calls that built it are not needed. */
#include "readers/cudnn_record.h"

#include <float.h>
#include <string.h>

bool is_graph_execution(const char *function) { return strcmp(function, "cudnnBackendExecute") == 0; }

/* False if the operation is no convolution. */
static bool find_pass(const cudnn_field *operation, int32_t *pass) {
    static const char *const types[] = {
        [CVK_FORWARD] = "CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR",
        [CVK_BACKWARD_DATA] = "CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR",
        [CVK_BACKWARD_FILTER] = "CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR"};
    for (*pass = 0; *pass < COUNT_OF(types); ++*pass)
        if (strcmp(operation->type, types[*pass]) == 0) return true;
    return false;
}

static bool is_same_tensor(const cudnn_field *a, const cudnn_field *b) {
    const cudnn_field *first = find_child(a, "uid"), *second = find_child(b, "uid");
    return first && second && strcmp(first->value, second->value) == 0;
}

/* One operation after a convolution, and its operand that is not the running result. */
typedef struct {
    const cudnn_field *operation;
    const char *operand, *factor;
} step;

/* The operation that reads the tensor, if that never reaches memory. */
static step find_step(const cudnn_field *graph, const cudnn_field *tensor) {
    if (!child_is(tensor, "isVirtual", "true")) return (step){0};
    for (const cudnn_field *operation = NULL; (operation = next_child(graph, operation));) {
        if (is_same_tensor(find_child(operation, "xDesc"), tensor)) return (step){operation, "bDesc", "alpha2"};
        if (is_same_tensor(find_child(operation, "bDesc"), tensor)) return (step){operation, "xDesc", "alpha1"};
    }
    return (step){0};
}

static const char *activation_word(const cudnn_field *pointwise) {
    if (child_is(pointwise, "mode", "CUDNN_POINTWISE_GELU_FWD")) return "gelu";
    if (child_is(pointwise, "mode", "CUDNN_POINTWISE_SWISH_FWD")) return "silu";
    if (!child_is(pointwise, "mode", "CUDNN_POINTWISE_RELU_FWD") || child_number(pointwise, "ReluLowerClip", 0) != 0 ||
        child_number(pointwise, "ReluLowerClipSlope", 0) != 0)
        return NULL;
    const double ceiling = child_number(pointwise, "ReluUpperClip", FLT_MAX);
    return ceiling == 6 ? "relu6" : ceiling > FLT_MAX / 2 ? "relu" : NULL;
}

/* False if the step is no addition that convkit can fuse. The word is NULL if nothing is added. */
static bool find_addition(step next, const conv_case *item, const char **word) {
    cudnn_tensor operand;
    message why;
    if (!child_is(find_child(next.operation, "pwDesc"), "mode", "CUDNN_POINTWISE_ADD") ||
        !parse_cudnn_tensor(next.operation, next.operand, &operand, &why) || operand.dims[1] != item->shape.k)
        return false;
    bool is_per_channel = true;
    for (int i = 0; i < operand.count; i++) is_per_channel &= i == 1 || operand.dims[i] == 1;
    *word = is_per_channel ? bias_word(operand.type, item->aspects[ASPECT_TYPE].values[TENSOR_W])
                           : residual_word(child_number(next.operation, next.factor, 1));
    return true;
}

static bool fuse(step next, conv_case *item) {
    const char *word;
    if (find_addition(next, item, &word)) return !word || fuse_step(&item->fused, word);
    return fuse_step(&item->fused, activation_word(find_child(next.operation, "pwDesc")));
}

/* The output has the type of the tensor at the chain's end, since those between are sums in registers. */
static void follow_epilogue(const cudnn_field *graph, const cudnn_field *convolution, conv_case *item) {
    enum { MAX_STEPS = 16 };
    step next = find_step(graph, find_child(convolution, "yDesc"));
    bool is_fusing = true;
    for (int i = 0; i < MAX_STEPS && next.operation && find_child(next.operation, "pwDesc"); i++) {
        cudnn_tensor output;
        message why;
        is_fusing = is_fusing && fuse(next, item);
        if (parse_cudnn_tensor(next.operation, "yDesc", &output, &why))
            item->aspects[ASPECT_TYPE].values[TENSOR_Y] = output.type;
        next = find_step(graph, find_child(next.operation, "yDesc"));
    }
}

bool read_graph_execution(reader *in, const cudnn_record *record, message *why) {
    const cudnn_field *call = record->fields;
    if (find_child(call, "status")) return true; /* a record of the call's return */
    const cudnn_field *engine = find_child(find_child(find_child(call, "executionPlan"), "engcfg"), "engine");
    const cudnn_field *graph = find_child(engine, "opGraph");
    if (!graph) return refuse(why, "the plan has no opGraph");
    if (!record->is_whole && !find_child(engine, "engine_id")) return refuse(why, "its graph may be incomplete");
    for (const cudnn_field *operation = NULL; (operation = next_child(graph, operation));) {
        int32_t pass;
        conv_case item;
        if (!find_pass(operation, &pass)) continue;
        if (!parse_cudnn_convolution(operation, pass, &item, why)) return false;
        if (pass == CVK_FORWARD) follow_epilogue(graph, operation, &item);
        import_case(in, &item);
    }
    return true;
}
