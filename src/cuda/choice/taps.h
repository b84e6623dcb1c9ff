/* For kernels that load a pixel once for all of its taps. */
#ifndef CVK_CUDA_CHOICE_TAPS_H
#define CVK_CUDA_CHOICE_TAPS_H

#include "core/primitives.h"

/* cvk_fold turns unpadded taps along W into more channels, of pixels that overlap. This is the same convolution with
 * those taps back. */
static inline cvk_conv cvk_with_taps_restored(const cvk_conv *folded) {
    cvk_conv conv = *folded;
    const int64_t pitch = conv.in.axis[CVK_W];
    if (conv.taps[CVK_W] != 1 || conv.stride[CVK_W] != 1 || conv.upsample[CVK_W] != 1 || conv.in.channel != 1 ||
        pitch <= 0 || pitch >= conv.c || conv.c % pitch || conv.pad[CVK_W] || cvk_axis_is_padded(&conv, CVK_W))
        return conv;
    conv.taps[CVK_W] = conv.c / pitch;
    conv.dilation[CVK_W] = 1;
    conv.input[CVK_W] = conv.output[CVK_W] + conv.taps[CVK_W] - 1;
    conv.c = pitch;
    conv.filter.axis[CVK_W] = pitch * conv.filter.channel;
    return conv;
}

/* The padding in whole inputs, and what the upsampling leaves of it. */
static inline int64_t cvk_spare_pad(const cvk_conv *conv, int axis) {
    return (conv->pad[axis] % conv->upsample[axis] + conv->upsample[axis]) % conv->upsample[axis];
}

static inline int64_t cvk_whole_pad(const cvk_conv *conv, int axis) {
    return (conv->pad[axis] - cvk_spare_pad(conv, axis)) / conv->upsample[axis];
}

/* The inputs that one period of the upsampling reads, without dilation. */
static inline int64_t cvk_period_reach(const cvk_conv *conv, int axis) {
    return (conv->taps[axis] + conv->upsample[axis] - 2 - cvk_spare_pad(conv, axis)) / conv->upsample[axis] + 1;
}

#endif
