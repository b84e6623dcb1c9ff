#include "core/views.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/problem.h"
#include "core/types.h"

static cvk_extents extents_of(const cvk_conv *conv, int64_t outer, int64_t channels, const int64_t axis[CVK_AXES]) {
    return (cvk_extents){conv->groups, outer, channels, {axis[CVK_D], axis[CVK_H], axis[CVK_W]}};
}

cvk_extents cvk_in_extents(const cvk_conv *conv) { return extents_of(conv, conv->n, conv->c, conv->input); }

cvk_extents cvk_filter_extents(const cvk_conv *conv) { return extents_of(conv, conv->k, conv->c, conv->taps); }

cvk_extents cvk_out_extents(const cvk_conv *conv) { return extents_of(conv, conv->n, conv->k, conv->output); }

int64_t cvk_element_count(const cvk_extents *extents) {
    return extents->groups * extents->outer * extents->channels * cvk_volume(extents->axis);
}

void cvk_advance(cvk_place *place, int64_t elements) {
    const int64_t bytes = elements * cvk_type_bytes(place->type);
    place->offset += bytes;
    while (bytes % place->alignment) place->alignment /= 2;
}

static void tidy_view(cvk_view *view, const cvk_extents *extents) {
    if (extents->groups == 1) view->group = 0;
    if (extents->outer == 1) view->outer = 0;
    if (extents->channels == 1) view->channel = 1;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (extents->axis[axis] <= 1) view->axis[axis] = 0;
}

void cvk_tidy_views(cvk_conv *conv) {
    const cvk_extents in = cvk_in_extents(conv);
    const cvk_extents filter = cvk_filter_extents(conv), out = cvk_out_extents(conv);
    tidy_view(&conv->in, &in);
    tidy_view(&conv->filter, &filter);
    tidy_view(&conv->out, &out);
}

static const char axis_letters[] = "gncdhwp";
enum { VIEW_AXES = 6 };

/* Axes are counted as in `axis_letters`. */
static int64_t *stride_of(cvk_view *view, int axis) {
    return (int64_t *[]){&view->group, &view->outer, &view->channel, view->axis, view->axis + 1, view->axis + 2}[axis];
}

static int64_t extent_of(const cvk_extents *extents, int axis) {
    return axis < 3 ? (int64_t[]){extents->groups, extents->outer, extents->channels}[axis] : extents->axis[axis - 3];
}

int64_t cvk_lay_out(cvk_array *array, const char *order, int64_t unit) {
    int64_t step = 1;
    for (; *order; order++) {
        if (*order == '|') {
            step = step > unit ? cvk_round_up(step, unit) : step;
            continue;
        }
        const int axis = (int)(strchr(axis_letters, *order) - axis_letters);
        const int64_t extent = cvk_max(1, axis < VIEW_AXES ? extent_of(&array->extents, axis) : array->parts);
        *(axis < VIEW_AXES ? stride_of(&array->view, axis) : &array->part) = step;
        if (__builtin_mul_overflow(step, extent, &step) || step > CVK_LARGEST_SIZE) return 0;
    }
    tidy_view(&array->view, &array->extents);
    return step;
}

static cvk_view dense_view(cvk_place place, const cvk_extents *extents, const char *order) {
    cvk_array array = {*extents, .view.place = place};
    cvk_lay_out(&array, order, 1);
    return array.view;
}

cvk_view cvk_dense_image(cvk_place place, const cvk_extents *extents) { return dense_view(place, extents, "cgwhdn"); }
cvk_view cvk_dense_filter(cvk_place place, const cvk_extents *extents) { return dense_view(place, extents, "cwhdng"); }

cvk_view cvk_dense_like(cvk_place place, const cvk_extents *extents, const cvk_view *model) {
    cvk_view strides = *model;
    int sorted[VIEW_AXES];
    char order[VIEW_AXES + 1] = "";
    for (int axis = 0; axis < VIEW_AXES; axis++) {
        int at = axis;
        for (; at && llabs(*stride_of(&strides, sorted[at - 1])) > llabs(*stride_of(&strides, axis)); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = axis;
    }
    for (int i = 0; i < VIEW_AXES; i++) order[i] = axis_letters[sorted[i]];
    return dense_view(place, extents, order);
}

int64_t cvk_window_pitch(const cvk_conv *conv, bool taps_fastest) {
    const cvk_view *filter = &conv->filter;
    int64_t pitch = 1, count = 1;
    for (int i = 0; i <= CVK_AXES; i++) {
        const int axis = CVK_W - i + !taps_fastest;
        const bool is_channel = axis < CVK_D || axis > CVK_W;
        const int64_t extent = is_channel ? conv->c : conv->taps[axis];
        const int64_t stride = is_channel ? filter->channel : filter->axis[axis];
        if (extent <= 1) continue;
        if (count == 1) pitch = stride;
        if (stride != pitch * count) return 0;
        count *= extent;
    }
    return pitch;
}

cvk_array cvk_window_array(const cvk_conv *conv) {
    return (cvk_array){extents_of(conv, conv->n, conv->c, conv->output), .parts = cvk_volume(conv->taps)};
}

void cvk_use_window_matrix(cvk_conv *conv, const cvk_array *matrix) {
    int64_t step = matrix->part;
    conv->k = conv->c;
    conv->out = matrix->view;
    conv->filter = (cvk_view){.place = matrix->view.place, .channel = 1};
    for (int axis = CVK_W; axis >= CVK_D; step *= conv->taps[axis--])
        conv->filter.axis[axis] = conv->taps[axis] > 1 ? step : 0;
}

enum { GROUP_AXIS = 0, CHANNEL_AXIS = 2 };

static cvk_move plain_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents) {
    cvk_view source = *from, target = *to;
    cvk_move move = {.from = from->place, .to = to->place, .rank = VIEW_AXES, .limit = 1, .terms = 1};
    for (int axis = 0; axis < VIEW_AXES; axis++)
        move.axes[axis] =
            (cvk_move_axis){extent_of(extents, axis), *stride_of(&source, axis), *stride_of(&target, axis), 0, 0};
    return move;
}

cvk_move cvk_copy_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents, int64_t channels_read) {
    cvk_move move = plain_move(from, to, extents);
    if (channels_read < extents->channels) {
        move.axes[CHANNEL_AXIS].weight = 1;
        move.limit = channels_read;
    }
    cvk_simplify_move(&move);
    return move;
}

cvk_move cvk_finishing_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents,
                            const cvk_epilogue *epilogue, int64_t group_channels) {
    cvk_move move = plain_move(from, to, extents);
    move.epilogue = *epilogue;
    if (cvk_reads_channel(epilogue)) {
        move.axes[GROUP_AXIS].channel = group_channels;
        move.axes[CHANNEL_AXIS].channel = 1;
    }
    cvk_simplify_move(&move);
    return move;
}

static int by_falling_stride(const void *a, const void *b) {
    const int64_t first = llabs(((const cvk_move_axis *)a)->to), second = llabs(((const cvk_move_axis *)b)->to);
    return (first < second) - (first > second);
}

static bool continues(const cvk_move_axis *outer, const cvk_move_axis *inner) {
    return outer->from == inner->from * inner->extent && outer->to == inner->to * inner->extent &&
           outer->weight == inner->weight * inner->extent && outer->channel == inner->channel * inner->extent;
}

void cvk_simplify_move(cvk_move *move) {
    qsort(move->axes, move->rank, sizeof *move->axes, by_falling_stride);
    int kept = 0;
    for (int i = 0; i < move->rank; i++) {
        cvk_move_axis axis = move->axes[i];
        if (axis.extent == 1) continue;
        if (kept && continues(&move->axes[kept - 1], &axis)) axis.extent *= move->axes[--kept].extent;
        move->axes[kept++] = axis;
    }
    if (!kept) move->axes[kept++] = (cvk_move_axis){.extent = 1, .from = 1, .to = 1};
    move->rank = kept;
}

cvk_move cvk_in_words(const cvk_move *move) {
    const cvk_move_axis *inner = &move->axes[move->rank - 1];
    const int64_t word = cvk_type_bytes(CVK_I32), elements = inner->extent;
    if (move->from.type != move->to.type || move->terms != 1 || move->accumulates ||
        cvk_has_epilogue(&move->epilogue) || elements * cvk_type_bytes(move->to.type) != word || inner->from != 1 ||
        inner->to != 1 || inner->weight || (move->from.alignment | move->to.alignment) % word)
        return *move;
    cvk_move words = *move;
    words.from.type = words.to.type = CVK_I32;
    words.rank--;
    for (cvk_move_axis *axis = words.axes; axis < words.axes + words.rank; axis++) {
        if ((axis->from | axis->to) % elements) return *move;
        axis->from /= elements;
        axis->to /= elements;
    }
    cvk_simplify_move(&words);
    return words;
}
