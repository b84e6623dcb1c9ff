/* A slab is a box of output pixels that is cut along one axis: it has one position on those outside, and all of those
 * inside. With its input it is a small convolution of its own, which one thread can stage. */
#ifndef CVK_CPU_SLABS_H
#define CVK_CPU_SLABS_H

#include "cpu/staging.h"

/* The batch, and then the spatial axes. */
enum { CVK_SLAB_AXES = 1 + CVK_AXES };

typedef struct {
    int32_t axis;
    int64_t pieces, count; /* along that axis, and in all */
} cvk_slicing;

typedef struct {
    int64_t begin[CVK_SLAB_AXES], size[CVK_SLAB_AXES];
} cvk_box;

typedef struct {
    cvk_box in, out;
} cvk_slab;

static inline int64_t cvk_box_pixels(const cvk_box *box) { return box->size[0] * cvk_volume(box->size + 1); }

/* The fewest slabs of at most that many pixels, and the fewest that are at least that many. */
cvk_slicing cvk_slice_by_size(const cvk_conv *conv, int64_t pixels);
cvk_slicing cvk_slice_by_count(const cvk_conv *conv, int64_t count);

cvk_slab cvk_slab_at(const cvk_conv *conv, cvk_slicing slicing, int64_t index);

/* No slab is larger than this one along any axis. */
cvk_slab cvk_largest_slab(const cvk_conv *conv, cvk_slicing slicing);

/* The convolution of one group from a staged input to a staged output. It has no epilogue. */
cvk_conv cvk_staged_conv(const cvk_conv *conv, const cvk_slab *slab, int64_t in_pitch, int64_t out_pitch);

/* Some channels of a box in a tensor. */
typedef struct {
    const cvk_view *view;
    const void *tensor;
    const cvk_box *box;
    int64_t group;
    cvk_range channels;
} cvk_region;

void cvk_stage_region(const cvk_cpu_kernels *kernels, const cvk_region *region, cvk_staged_part to);
/* These two take their last arguments as cvk_write_results and cvk_fetch_part do. */
void cvk_write_region(const cvk_cpu_kernels *kernels, const cvk_region *region, cvk_staged_part from,
                      const cvk_finisher *finisher, int64_t channel);
void cvk_fetch_region(cvk_fetch_list *list, const cvk_region *region, const cvk_finisher *finisher);

/* Of staging or writing that many channels of a box. */
double cvk_box_cycles(const cvk_cpu *cpu, const cvk_view *view, const cvk_box *box, int64_t channels, bool reads);

/* Few channels lie together, so that a row of taps is one run. */
static inline int64_t cvk_input_pitch(const cvk_cpu_kernels *kernels, int64_t channels) {
    return channels < kernels->lanes ? channels : cvk_staggered(kernels, channels);
}

/* Whole cache lines for a staged box, or 0 if it is too large to be worth staging. */
int64_t cvk_staged_bytes(const cvk_cpu_kernels *kernels, const cvk_box *box, int64_t pitch);

#endif
