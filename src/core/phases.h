/* The phases of an upsampling convolution, which is how strided backward-data runs without inserting zeros.
 *
 * On an axis with upsampling u and dilation d, the outputs p = i * u + residue all use the same taps: every
 * (u / gcd(u, d))th one, from the first that makes the input coordinate whole. For them the convolution is a plain one
 * of stride 1 and dilation d / gcd(u, d). A phase is one residue on each axis. Without upsampling there is one. */
#ifndef CVK_CORE_PHASES_H
#define CVK_CORE_PHASES_H

#include "core/primitives.h"

typedef struct {
    int64_t outputs;
    int64_t first_tap, taps; /* both 0 if no tap serves this residue */
    int64_t pad;             /* in the input's own coordinates; 0 if there are no taps */
} cvk_axis_phase;

static inline bool cvk_is_upsampled(const cvk_conv *conv) {
    return conv->upsample[CVK_D] > 1 || conv->upsample[CVK_H] > 1 || conv->upsample[CVK_W] > 1;
}

/* The residues that have outputs. */
int64_t cvk_axis_phase_count(const cvk_conv *conv, int axis);
cvk_axis_phase cvk_phase_on_axis(const cvk_conv *conv, int axis, int64_t residue);

/* From one tap of a phase to its next: in the filter's taps, and in the input's coordinates. */
int64_t cvk_phase_tap_step(const cvk_conv *conv, int axis);
int64_t cvk_phase_dilation(const cvk_conv *conv, int axis);

/* A convolution without upsampling, whose filter and output start these many elements into the whole one's. */
typedef struct {
    cvk_conv conv;
    int64_t filter_offset, out_offset;
} cvk_phase;

/* It can be as large as the output's pixel count. W's residue runs fastest in a phase's index. */
int64_t cvk_phase_count(const cvk_conv *conv);
cvk_phase cvk_phase_at(const cvk_conv *conv, int64_t index);

#endif
