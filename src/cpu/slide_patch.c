/* The blocks and patches of slide.h, and their copies to and from scratch. */
#include "core/parallel.h"
#include "cpu/slide.h"
#include "cpu/staging.h"

static bool is_one_axis(const cvk_conv *conv, int64_t group, int64_t channel) {
    return conv->groups == 1 || group == conv->k * channel;
}

cvk_conv cvk_without_multiplier(const cvk_conv *conv) {
    cvk_conv flat = *conv;
    if (conv->c == 1 && conv->k > 1 && is_one_axis(conv, conv->out.group, conv->out.channel) &&
        is_one_axis(conv, conv->filter.group, conv->filter.outer)) {
        flat.groups *= flat.k;
        flat.k = 1;
        flat.out.group = flat.out.channel;
        flat.filter.group = flat.filter.outer;
    }
    return flat;
}

static bool has_pitch(const cvk_conv *conv, int64_t term, int64_t step) {
    if (conv->c > 1 && term != step) return false;
    step *= conv->c;
    for (int axis = CVK_W; axis >= CVK_D; step *= conv->taps[axis--])
        if (conv->taps[axis] > 1 && conv->filter.axis[axis] != step) return false;
    return true;
}

cvk_slide_filter cvk_describe_filter(const cvk_conv *conv, int64_t lane, int64_t term) {
    return (cvk_slide_filter){.type = conv->filter.place.type,
                              .group = conv->filter.group,
                              .lane = lane,
                              .term = term,
                              .taps = conv->taps,
                              .axis = conv->filter.axis,
                              .pitch = has_pitch(conv, term, 1) ? 1 : -has_pitch(conv, term, -1)};
}

cvk_slide_patch cvk_start_patches(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_slide_cut *cut,
                                  const cvk_operands *operands, int64_t thread) {
    cvk_slide_patch patch = {.kernels = cpu->set.f32, .conv = conv, .cut = cut};
    if (cut->staged)
        patch.scratch =
            (float *)cvk_seat_scratch(operands, thread, (cut->in_floats + cut->out_floats) * (int64_t)sizeof(float));
    return patch;
}

void cvk_choose_block(cvk_slide_patch *patch, int64_t block) {
    const cvk_range panels = cvk_piece(patch->cut->panels, patch->cut->blocks, block);
    const int64_t lanes = patch->kernels->lanes, width = patch->conv->c;
    patch->panels =
        (cvk_panels){.first = panels.begin * lanes,
                     .count = cvk_min(panels.end * lanes, patch->conv->groups * width) - panels.begin * lanes,
                     .width = (int32_t)width,
                     .shifts = !patch->cut->staged};
}

bool cvk_next_patch(cvk_slide_patch *patch, cvk_range *lines) {
    if (lines->begin == lines->end) return false;
    const cvk_slide_cut *cut = patch->cut;
    const int64_t *output = patch->conv->output;
    int64_t rest = lines->begin;
    const int64_t h = cvk_take_digit(&rest, output[CVK_H]);
    const int64_t w = cvk_take_digit(&rest, cut->segments) * cut->segment_pixels;
    const int64_t d = cvk_take_digit(&rest, output[CVK_D]);
    const int64_t rows = cvk_min(cvk_min(cut->patch_rows, output[CVK_H] - h), lines->end - lines->begin);
    patch->n = rest;
    patch->box[CVK_D] = (cvk_range){d, d + 1};
    patch->box[CVK_H] = (cvk_range){h, h + rows};
    patch->box[CVK_W] = (cvk_range){w, cvk_min(w + cut->segment_pixels, output[CVK_W])};
    lines->begin += rows;
    return true;
}

cvk_surface cvk_surface_in_place(const cvk_slide_patch *patch, const cvk_view *view, const void *tensor) {
    return (cvk_surface){.base = (void *)tensor,
                         .origin = patch->n * view->outer + patch->panels.first * cvk_channel_step(patch->conv, view),
                         .step = {view->axis[CVK_D], view->axis[CVK_H], view->axis[CVK_W]}};
}

static int64_t length_of(cvk_range range) { return range.end - range.begin; }

static cvk_surface dense_surface(const cvk_slide_patch *patch, float *base, const cvk_range box[CVK_AXES]) {
    cvk_surface surface = {.base = base};
    int64_t step = cvk_round_up(patch->panels.count, patch->kernels->lanes);
    for (int axis = CVK_W; axis >= CVK_D; step *= length_of(box[axis--])) {
        surface.step[axis] = step;
        surface.origin -= box[axis].begin * step;
    }
    return surface;
}

cvk_surface cvk_output_scratch(const cvk_slide_patch *patch) {
    return dense_surface(patch, patch->scratch + patch->cut->in_floats, patch->box);
}

/* One end of a copy. */
typedef struct {
    cvk_surface surface;
    int32_t type;
    int64_t channel_step, channels;
} copy_end;

static copy_end tensor_end(const cvk_slide_patch *patch, const cvk_view *view, const void *tensor) {
    return (copy_end){cvk_surface_in_place(patch, view, tensor), view->place.type, cvk_channel_step(patch->conv, view),
                      patch->panels.count};
}

static int64_t row_offset(const cvk_surface *surface, int64_t d, int64_t h, int64_t w) {
    return surface->origin + d * surface->step[CVK_D] + h * surface->step[CVK_H] + w * surface->step[CVK_W];
}

/* Writes zeros past the channels that `from` has. */
static void copy_box(const cvk_slide_patch *patch, const cvk_range box[CVK_AXES], copy_end from, copy_end to) {
    const int64_t *from_step = from.surface.step, *to_step = to.surface.step, width = length_of(box[CVK_W]);
    if (width == 0) return;
    const bool joined = from_step[CVK_H] == width * from_step[CVK_W] && to_step[CVK_H] == width * to_step[CVK_W];
    const int64_t rows = joined ? length_of(box[CVK_H]) : 1;
    const cvk_move_axis pixels = {.extent = rows * width, .from = from_step[CVK_W], .to = to_step[CVK_W]};
    const cvk_move_axis across = {.extent = to.channels, .from = from.channel_step, .to = to.channel_step, .weight = 1};
    const cvk_move move = {.from.type = from.type, .to.type = to.type, .terms = 1};
    cvk_patch copy = {.move = &move,
                      .from = from.surface.base,
                      .outer = across.to == 1 ? pixels : across,
                      .inner = across.to == 1 ? across : pixels,
                      .limit = from.channels};
    for (int64_t d = box[CVK_D].begin; d < box[CVK_D].end; d++) {
        for (int64_t h = box[CVK_H].begin; h < box[CVK_H].end; h += rows) {
            copy.from_offset = row_offset(&from.surface, d, h, box[CVK_W].begin);
            copy.to =
                (char *)to.surface.base + row_offset(&to.surface, d, h, box[CVK_W].begin) * cvk_type_bytes(to.type);
            (copy.inner.from == 1 ? patch->kernels->move_lines : patch->kernels->move_transposed)(&copy);
        }
    }
}

static cvk_surface stage(const cvk_slide_patch *patch, const cvk_range box[CVK_AXES], copy_end from, cvk_surface to) {
    copy_box(patch, box, from, (copy_end){to, CVK_F32, 1, cvk_round_up(from.channels, patch->kernels->lanes)});
    return to;
}

/* The input that some outputs read. */
static cvk_range input_range(const cvk_conv *conv, int axis, cvk_range outputs) {
    const int64_t first = outputs.begin * conv->stride[axis] - conv->pad[axis];
    const int64_t last =
        first + (length_of(outputs) - 1) * conv->stride[axis] + (conv->taps[axis] - 1) * conv->dilation[axis];
    const cvk_range range = {cvk_ceil_div(cvk_max(first, 0), conv->upsample[axis]),
                             last < 0 ? 0 : cvk_min(last / conv->upsample[axis] + 1, conv->input[axis])};
    return range.begin < range.end ? range : (cvk_range){0, 0};
}

cvk_surface cvk_read_input(const cvk_slide_patch *patch, const void *tensor) {
    copy_end from = tensor_end(patch, &patch->conv->in, tensor);
    if (!patch->cut->staged) return from.surface;
    cvk_range box[CVK_AXES];
    for (int axis = 0; axis < CVK_AXES; axis++) box[axis] = input_range(patch->conv, axis, patch->box[axis]);
    const int64_t first = patch->panels.first, copies = patch->cut->copies;
    from.surface.origin -= (first - first / copies) * from.channel_step;
    from.channels = (first + from.channels - 1) / copies - first / copies + 1;
    const cvk_surface staged = stage(patch, box, from, dense_surface(patch, patch->scratch, box));
    if (copies > 1)
        patch->kernels->slides->repeat_channels(&patch->panels, copies, patch->scratch,
                                                length_of(box[CVK_D]) * length_of(box[CVK_H]) * length_of(box[CVK_W]));
    return staged;
}

cvk_surface cvk_read_output(const cvk_slide_patch *patch, const void *tensor) {
    const copy_end from = tensor_end(patch, &patch->conv->out, tensor);
    return patch->cut->staged ? stage(patch, patch->box, from, cvk_output_scratch(patch)) : from.surface;
}

void cvk_write_output(const cvk_slide_patch *patch, void *tensor) {
    copy_box(patch, patch->box, (copy_end){cvk_output_scratch(patch), CVK_F32, 1, patch->panels.count},
             tensor_end(patch, &patch->conv->out, tensor));
}
