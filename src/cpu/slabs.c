#include "cpu/slabs.h"

#include "core/parallel.h"

static const double most_staged_bytes = 0x1p26;

static int64_t extent_of(const cvk_conv *conv, int axis) { return axis ? conv->output[axis - 1] : conv->n; }

static cvk_slicing slice(const cvk_conv *conv, int axis, int64_t pieces) {
    cvk_slicing slicing = {axis, pieces, pieces};
    for (int outer = 0; outer < axis; outer++) slicing.count *= extent_of(conv, outer);
    return slicing;
}

cvk_slicing cvk_slice_by_size(const cvk_conv *conv, int64_t pixels) {
    int axis = CVK_SLAB_AXES - 1;
    for (; axis > 0 && pixels >= extent_of(conv, axis); axis--) pixels /= extent_of(conv, axis);
    return slice(conv, axis, cvk_ceil_div(extent_of(conv, axis), pixels));
}

cvk_slicing cvk_slice_by_count(const cvk_conv *conv, int64_t count) {
    int axis = 0;
    for (; axis < CVK_SLAB_AXES - 1 && count > extent_of(conv, axis); axis++)
        count = cvk_ceil_div(count, extent_of(conv, axis));
    return slice(conv, axis, cvk_min(count, extent_of(conv, axis)));
}

/* From the first term of `outputs` neighbours to their last, before upsampling is undone. */
static int64_t reach(const cvk_conv *conv, int axis, int64_t outputs) {
    return (outputs - 1) * conv->stride[axis] + cvk_max(conv->taps[axis] - 1, 0) * conv->dilation[axis];
}

cvk_slab cvk_slab_at(const cvk_conv *conv, cvk_slicing slicing, int64_t index) {
    cvk_box out;
    for (int axis = CVK_SLAB_AXES - 1; axis >= 0; axis--) {
        const int64_t extent = extent_of(conv, axis);
        const int64_t pieces = axis > slicing.axis ? 1 : axis == slicing.axis ? slicing.pieces : extent;
        const cvk_range piece = cvk_piece(extent, pieces, cvk_take_digit(&index, pieces));
        out.begin[axis] = piece.begin;
        out.size[axis] = piece.end - piece.begin;
    }
    cvk_box in = out;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t low = out.begin[1 + axis] * conv->stride[axis] - conv->pad[axis], last = conv->input[axis] - 1;
        const int64_t high = low + reach(conv, axis, out.size[1 + axis]);
        /* Windows that hold only padding still get one position, which they do not read. */
        const int64_t begin = cvk_min(cvk_ceil_div(cvk_max(low, 0), conv->upsample[axis]), last);
        in.begin[1 + axis] = begin;
        in.size[1 + axis] = cvk_max(cvk_min(high / conv->upsample[axis], last) - begin, 0) + 1;
    }
    return (cvk_slab){in, out};
}

cvk_slab cvk_largest_slab(const cvk_conv *conv, cvk_slicing slicing) {
    cvk_slab slab = cvk_slab_at(conv, slicing, 0);
    for (int axis = 0; axis < CVK_AXES; axis++)
        slab.in.size[1 + axis] =
            cvk_min(reach(conv, axis, slab.out.size[1 + axis]) / conv->upsample[axis] + 1, conv->input[axis]);
    return slab;
}

static cvk_view staged_view(int32_t type, const cvk_box *box, int64_t pitch) {
    cvk_view view = {.place.type = type, .outer = pitch, .channel = 1};
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        view.axis[axis] = view.outer;
        view.outer *= box->size[1 + axis];
    }
    return view;
}

cvk_conv cvk_staged_conv(const cvk_conv *conv, const cvk_slab *slab, int64_t in_pitch, int64_t out_pitch) {
    cvk_conv staged = *conv;
    staged.groups = 1;
    staged.n = slab->out.size[0];
    for (int axis = 0; axis < CVK_AXES; axis++) {
        staged.input[axis] = slab->in.size[1 + axis];
        staged.output[axis] = slab->out.size[1 + axis];
        staged.pad[axis] +=
            slab->in.begin[1 + axis] * conv->upsample[axis] - slab->out.begin[1 + axis] * conv->stride[axis];
    }
    staged.in = staged_view(cvk_sum_type(conv->in.place.type), &slab->in, in_pitch);
    staged.out = staged_view(staged.in.place.type, &slab->out, out_pitch);
    staged.epilogue = (cvk_epilogue){0};
    return staged;
}

static int64_t count_parts(const cvk_region *region) { return region->box->size[0] * region->box->size[1 + CVK_D]; }

static cvk_image_part part_at(const cvk_region *region, int64_t index) {
    const cvk_view *view = region->view;
    const int64_t *begin = region->box->begin, *size = region->box->size;
    int64_t offset = region->group * view->group + region->channels.begin * view->channel;
    offset += cvk_take_digit(&index, size[1 + CVK_D]) * view->axis[CVK_D];
    offset += (begin[0] + index) * view->outer;
    for (int axis = 0; axis < CVK_AXES; axis++) offset += begin[1 + axis] * view->axis[axis];
    return cvk_part_of(view, region->tensor, offset, size[1 + CVK_H], size[1 + CVK_W],
                       region->channels.end - region->channels.begin);
}

static cvk_staged_part after(const cvk_cpu_kernels *kernels, cvk_staged_part staged, const cvk_image_part *part) {
    staged.sums = (char *)staged.sums + part->rows * part->columns * staged.pitch * kernels->sum_bytes;
    return staged;
}

void cvk_stage_region(const cvk_cpu_kernels *kernels, const cvk_region *region, cvk_staged_part to) {
    for (int64_t i = 0; i < count_parts(region); i++) {
        const cvk_image_part part = part_at(region, i);
        kernels->staging->read_part(&part, to);
        to = after(kernels, to, &part);
    }
}

void cvk_write_region(const cvk_cpu_kernels *kernels, const cvk_region *region, cvk_staged_part from,
                      const cvk_finisher *finisher, int64_t channel) {
    for (int64_t i = 0; i < count_parts(region); i++) {
        const cvk_image_part part = part_at(region, i);
        cvk_write_results(kernels, &part, from, finisher, channel);
        from = after(kernels, from, &part);
    }
}

void cvk_fetch_region(cvk_fetch_list *list, const cvk_region *region, const cvk_finisher *finisher) {
    for (int64_t i = 0; region->channels.begin < region->channels.end && i < count_parts(region); i++) {
        const cvk_image_part part = part_at(region, i);
        cvk_fetch_part(list, &part, finisher);
    }
}

double cvk_box_cycles(const cvk_cpu *cpu, const cvk_view *view, const cvk_box *box, int64_t channels, bool reads) {
    const double part_start_cycles = 100, parts = (double)(box->size[0] * box->size[1 + CVK_D]);
    const double pixel = cvk_staging_cycles(cpu, view, box->size[1 + CVK_H], box->size[1 + CVK_W], channels, reads);
    return parts * part_start_cycles + (double)cvk_box_pixels(box) * pixel;
}

int64_t cvk_staged_bytes(const cvk_cpu_kernels *kernels, const cvk_box *box, int64_t pitch) {
    double bytes = (double)pitch * kernels->sum_bytes;
    for (int axis = 0; axis < CVK_SLAB_AXES; axis++) bytes *= (double)box->size[axis];
    return bytes > most_staged_bytes ? 0 : cvk_round_up((int64_t)bytes, CVK_CACHE_LINE) + CVK_CACHE_LINE;
}
