/* How `correlate` reads images that it cannot pack in place. Each block of pixels is a slab. Its dy is staged a few
 * channels at a time on the way to being packed, and its x just before the panels that read it. */
#include "cpu/correlate.h"

enum { STAGED_ROWS = 48 }; /* whole tiles and whole vectors */

bool cvk_plan_gradient_staging(const cvk_cpu_kernels *kernels, const cvk_conv *conv, cvk_correlation *cut) {
    cvk_gradient_staging *staging = &cut->staging;
    const int64_t fewest = cvk_slice_by_size(conv, cut->block_pixels).count;
    staging->slicing = cvk_slice_by_count(conv, cvk_round_up(fewest, cut->splits));
    const bool panel_has_one_tap = conv->c % cut->width == 0 || cvk_volume(conv->taps) == 1;
    staging->channels = panel_has_one_tap ? cvk_min(cut->width, conv->c) : conv->c;
    staging->pitch = staging->channels == cut->width ? cut->width : cvk_input_pitch(kernels, staging->channels);
    const cvk_slab slab = cvk_largest_slab(conv, staging->slicing);
    const int64_t x_bytes = cvk_staged_bytes(kernels, &slab.in, staging->pitch);
    staging->bytes = CVK_FETCH_LIST_BYTES + cvk_max(x_bytes, cvk_staged_bytes(kernels, &slab.out, STAGED_ROWS));
    return x_bytes > 0;
}

void cvk_find_gradient_slab(const cvk_gradient_stager *self, int64_t index, cvk_gradient_slab *found) {
    const cvk_gradient_staging *staging = &self->cut->staging;
    found->slab = cvk_slab_at(self->conv, staging->slicing, index);
    found->conv = cvk_staged_conv(self->conv, &found->slab, staging->pitch, STAGED_ROWS);
}

static cvk_region x_of(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group, int64_t first) {
    const cvk_range channels = {first, cvk_min(first + self->cut->staging.channels, self->conv->c)};
    return (cvk_region){&self->conv->in, self->operands->a, &slab->slab.in, group, channels};
}

static cvk_region dy_of(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group, cvk_range k) {
    return (cvk_region){&self->conv->out, self->operands->b, &slab->slab.out, group, k};
}

void cvk_stage_rows(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group, int64_t first,
                    cvk_row_packing packing) {
    const cvk_correlation *cut = self->cut;
    packing.from = self->room + CVK_FETCH_LIST_BYTES;
    for (const int64_t end = first + packing.k; first < end; first += STAGED_ROWS) {
        packing.k = cvk_min(end - first, STAGED_ROWS);
        const cvk_region dy = dy_of(self, slab, group, (cvk_range){first, first + packing.k});
        cvk_stage_region(self->kernels, &dy, (cvk_staged_part){self->room + CVK_FETCH_LIST_BYTES, STAGED_ROWS});
        cut->tile->pack_rows(&packing);
        packing.to = (char *)packing.to + STAGED_ROWS / cut->tile->rows * cut->tile_step * cut->element_bytes;
    }
}

const char *cvk_stage_columns(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group,
                              int64_t first) {
    const cvk_region x = x_of(self, slab, group, first);
    const cvk_staged_part staged = {self->room + CVK_FETCH_LIST_BYTES, self->cut->staging.pitch};
    cvk_stage_region(self->kernels, &x, staged);
    return staged.sums;
}

void cvk_fetch_columns(const cvk_gradient_stager *self, cvk_fetch_list *list, const cvk_gradient_slab *slab,
                       int64_t group, int64_t first) {
    const cvk_region x = x_of(self, slab, group, first);
    cvk_fetch_region(list, &x, NULL);
}

void cvk_fetch_rows(const cvk_gradient_stager *self, cvk_fetch_list *list, const cvk_gradient_slab *slab, int64_t group,
                    cvk_range k) {
    const cvk_region dy = dy_of(self, slab, group, k);
    cvk_fetch_region(list, &dy, NULL);
}
