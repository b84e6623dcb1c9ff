/* The convolution calls of cuDNN's legacy API, each of which prints its descriptors in full. */
#include "readers/cudnn_record.h"

#include <string.h>

static const struct {
    const char *function;
    int32_t pass;
    bool is_fused;
} calls[] = {
    {"cudnnConvolutionForward", CVK_FORWARD, false},
    {"cudnnConvolutionBiasActivationForward", CVK_FORWARD, true},
    {"cudnnConvolutionBackwardData", CVK_BACKWARD_DATA, false},
    {"cudnnConvolutionBackwardFilter", CVK_BACKWARD_FILTER, false},
};

static int find_call(const char *function) {
    int call = 0;
    while (call < COUNT_OF(calls) && strcmp(function, calls[call].function) != 0) call++;
    return call;
}

bool is_legacy_convolution(const char *function) { return find_call(function) < COUNT_OF(calls); }

static const char *activation_word(const cudnn_field *descriptor) {
    if (child_is(descriptor, "mode", "CUDNN_ACTIVATION_RELU")) return "relu";
    if (child_is(descriptor, "mode", "CUDNN_ACTIVATION_SWISH")) return "silu";
    const bool is_clipped = child_is(descriptor, "mode", "CUDNN_ACTIVATION_CLIPPED_RELU");
    return is_clipped && child_number(descriptor, "coef", 0) == 6 ? "relu6" : NULL;
}

static bool parse_fusion(const cudnn_field *call, conv_case *item, message *why) {
    cudnn_tensor bias;
    if (!parse_cudnn_tensor(call, "biasDesc", &bias, why)) return false;
    fuse_step(&item->fused, bias_word(bias.type, item->aspects[ASPECT_TYPE].values[TENSOR_W]));
    fuse_step(&item->fused, residual_word(child_number(call, "alpha2", 0)));
    fuse_step(&item->fused, activation_word(find_child(call, "activationDesc")));
    return true;
}

bool read_legacy_call(reader *in, const cudnn_record *record, message *why) {
    const cudnn_field *call = record->fields;
    const int which = find_call(call->name);
    conv_case item;
    if (find_child(call, "status")) return true; /* a record of the call's return */
    if (!parse_cudnn_convolution(call, calls[which].pass, &item, why)) return false;
    if (calls[which].is_fused && !parse_fusion(call, &item, why)) return false;
    import_case(in, &item);
    return true;
}
