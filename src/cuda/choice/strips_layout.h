/* How strips.cu cuts up a problem. */
#ifndef CVK_CUDA_CHOICE_STRIPS_LAYOUT_H
#define CVK_CUDA_CHOICE_STRIPS_LAYOUT_H

#include "core/arithmetic.h"
#include "cuda/choice/tiled_map.h"

enum { CVK_STRIP_PIXELS = 64 };

/* A position is an input coordinate, with the outputs that it finishes. */
typedef struct {
    cvk_conv conv;
    bool planar, along_w;
    int64_t planes, per_sm;     /* the choice */
    int64_t box, boxes, chunks; /* a step takes `boxes` boxes of channels, and a pixel `chunks` steps */
    int64_t row_columns, columns, halo;
    int64_t shift[CVK_AXES];
    int64_t first_pixel, strip_step, width, strips; /* `width` pixels are loaded */
    cvk_range rows;
    int64_t box_bytes, stage_bytes, filter_bytes, exchange_bytes;
} cvk_strip_layout;

/* Fills all but the choice. False if the kernel cannot take the problem. */
bool cvk_lay_out_strips(const cvk_conv *folded, cvk_strip_layout *layout);

static inline cvk_image cvk_strip_image(const cvk_conv *conv) {
    return (cvk_image){&conv->in, conv->n, conv->c, conv->input};
}

/* The most input coordinates that one output meets. */
static inline int64_t cvk_strip_reach(const cvk_conv *conv, int axis) {
    return cvk_ceil_div(conv->taps[axis], conv->upsample[axis]);
}

#endif
