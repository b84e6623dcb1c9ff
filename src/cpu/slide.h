/* `stencil` and `stencil_correlate` for depthwise layers, and for groups whose channels, in and out, divide a vector:
 *
 *     for each block of channels             its filter, or its gradient, stays on the stack
 *         for each patch of a few rows       threads; copied to scratch unless it is channels-last f32
 *             for each tile along W
 *                 for each row, and each panel: a vector of the block's channels
 *
 * The pixels of a tile lie `spacing` apart, which makes a dilated or upsampling layer a plain one. */
#ifndef CVK_CPU_SLIDE_H
#define CVK_CPU_SLIDE_H

#include "core/phases.h"
#include "cpu/kernels/slides.h"
#include "cpu/machine.h"

enum { CVK_SLIDE_PHASES = 4 };

typedef struct {
    int64_t dilation, tap_step; /* of every phase */
    cvk_axis_phase phases[CVK_SLIDE_PHASES];
} cvk_slide_axis;

typedef struct {
    cvk_slide_axis axes[CVK_AXES];
    int64_t spacing, stride; /* the second counts the columns that a tile reads, from one pixel to the next */
    int64_t terms;           /* of one channel's filter */
    int64_t copies;          /* of each input channel: a depthwise layer's multiplier */
    cvk_lane_source source;
    bool staged;
    bool streams; /* the tensors lie beyond L2, so tiles prefetch */

    int64_t panels, blocks, cached_panels;
    int64_t segments, segment_pixels, patch_rows;
    int64_t lines;  /* rows of segments, in all the images */
    int64_t splits; /* of the lines, ahead of the blocks: for partial gradients, or one for each thread */
    int32_t threads;
    int64_t in_floats, out_floats; /* of a thread's scratch */
} cvk_slide_cut;

/* From one channel to the next, through all the groups. */
static inline int64_t cvk_channel_step(const cvk_conv *conv, const cvk_view *view) {
    return conv->c == 1 && conv->groups > 1 ? view->group : view->channel;
}

/* A depthwise layer with a multiplier as one without, whose input holds each channel several times. Its `in` still
 * describes the single ones. Other layers stay as they are. */
cvk_conv cvk_without_multiplier(const cvk_conv *conv);

/* The taps of a row are cut into this many chunks. */
static inline int64_t cvk_slide_chunks(const cvk_conv *conv, int64_t taps) {
    return conv->c > 1 ? cvk_ceil_div(taps, CVK_MIXING_TAPS) : cvk_ceil_div(taps, CVK_SLIDE_TAPS);
}

/* ---- What the two primitives share when they run ---- */

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_slide_cut *cut;
    cvk_panels panels;
    float *scratch;
    int64_t n;
    cvk_range box[CVK_AXES]; /* of outputs; one slice along D */
} cvk_slide_patch;

/* A patch's channels in a tensor or in scratch. Coordinates are the tensor's, and (0, 0, 0) is `origin` past `base`. */
typedef struct {
    void *base;
    int64_t origin, step[CVK_AXES];
} cvk_surface;

/* `lane` and `term` are the steps of the filter's two channel axes. */
cvk_slide_filter cvk_describe_filter(const cvk_conv *conv, int64_t lane, int64_t term);

cvk_slide_patch cvk_start_patches(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_slide_cut *cut,
                                  const cvk_operands *operands, int64_t thread);
void cvk_choose_block(cvk_slide_patch *patch, int64_t block);

/* Takes the next patch off some lines. Returns false if there are none. */
bool cvk_next_patch(cvk_slide_patch *patch, cvk_range *lines);

cvk_surface cvk_surface_in_place(const cvk_slide_patch *patch, const cvk_view *view, const void *tensor);
cvk_surface cvk_output_scratch(const cvk_slide_patch *patch);

/* These two copy to scratch if the plan says so. */
cvk_surface cvk_read_input(const cvk_slide_patch *patch, const void *tensor);
cvk_surface cvk_read_output(const cvk_slide_patch *patch, const void *tensor);

/* Copies cvk_output_scratch to the tensor. */
void cvk_write_output(const cvk_slide_patch *patch, void *tensor);

#endif
