/* A block of output pixels, sorted by which taps of their windows lie inside the input. A tile whose pixels agree on
 * that skips the padding outright, with no test, mask or buffer of zeros. */
#ifndef CVK_CPU_PIXELS_H
#define CVK_CPU_PIXELS_H

#include "cpu/window.h"

enum { CVK_MAX_BLOCK_PIXELS = 256 };

typedef struct {
    cvk_range taps[CVK_AXES]; /* all {0, 0} for windows that hold no input */
    int32_t first, count;
} cvk_pixel_class;

typedef struct {
    int32_t pixels, class_count;
    cvk_pixel_class classes[CVK_MAX_BLOCK_PIXELS];
    int64_t in[CVK_MAX_BLOCK_PIXELS]; /* the offset of the first tap inside the input */
    int64_t out[CVK_MAX_BLOCK_PIXELS];
} cvk_pixel_block;

/* `conv` is one phase. `pixels` counts along (n, d, h, w) of the output, and holds at most CVK_MAX_BLOCK_PIXELS. */
void cvk_sort_pixels(const cvk_conv *conv, cvk_range pixels, cvk_pixel_block *block);

/* From the `in` of a class's pixels to one of their taps. Returns false if that lies in the padding. */
static inline bool cvk_tap_offset(const cvk_conv *conv, const cvk_pixel_class *pixels, const int64_t tap[CVK_AXES],
                                  int64_t *offset) {
    *offset = 0;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (tap[axis] < pixels->taps[axis].begin || tap[axis] >= pixels->taps[axis].end) return false;
        *offset += (tap[axis] - pixels->taps[axis].begin) * conv->dilation[axis] * conv->in.axis[axis];
    }
    return true;
}

#endif
