#include "core/views.h"

#include <stdbool.h>
#include <stdlib.h>

#include "core/arithmetic.h"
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

void cvk_tidy_view(cvk_view *view, const cvk_extents *extents) {
    if (extents->groups == 1) view->group = 0;
    if (extents->outer == 1) view->outer = 0;
    if (extents->channels == 1) view->channel = 1;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (extents->axis[axis] <= 1) view->axis[axis] = 0;
}

static cvk_view dense_view(cvk_place place, const cvk_extents *extents, bool groups_inside) {
    cvk_view view = {.place = place, .channel = 1};
    view.outer = extents->channels * (groups_inside ? extents->groups : 1);
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        view.axis[axis] = view.outer;
        view.outer *= extents->axis[axis];
    }
    view.group = groups_inside ? extents->channels : view.outer * extents->outer;
    cvk_tidy_view(&view, extents);
    return view;
}

cvk_view cvk_dense_image(cvk_place place, const cvk_extents *extents) { return dense_view(place, extents, true); }
cvk_view cvk_dense_filter(cvk_place place, const cvk_extents *extents) { return dense_view(place, extents, false); }

cvk_move cvk_copy_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents, int64_t channels_read) {
    const bool pads = channels_read < extents->channels;
    cvk_move move = {
        .from = from->place,
        .to = to->place,
        .axes = {{extents->groups, from->group, to->group, 0},
                 {extents->outer, from->outer, to->outer, 0},
                 {extents->channels, from->channel, to->channel, pads}},
        .rank = 3,
        .limit = pads ? channels_read : 1,
        .terms = 1,
    };
    for (int axis = 0; axis < CVK_AXES; axis++)
        move.axes[move.rank++] = (cvk_move_axis){extents->axis[axis], from->axis[axis], to->axis[axis], 0};
    cvk_simplify_move(&move);
    return move;
}

static int by_falling_stride(const void *a, const void *b) {
    const int64_t first = llabs(((const cvk_move_axis *)a)->to), second = llabs(((const cvk_move_axis *)b)->to);
    return (first < second) - (first > second);
}

static bool continues(const cvk_move_axis *outer, const cvk_move_axis *inner) {
    return outer->from == inner->from * inner->extent && outer->to == inner->to * inner->extent &&
           outer->weight == inner->weight * inner->extent;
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
