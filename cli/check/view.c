#include "check/view.h"

#include "check/numbers.h"

enum { ALIGNMENT = 256 };

static int64_t sort_key(const check_view *view, int32_t axis) {
    return view->size[axis] > 1 ? view->stride[axis] : INT64_MAX;
}

void check_view_finish(check_view *view) {
    view->element_bytes = check_format_of(view->type)->bytes;
    view->origin = 0;
    view->count = view->length = 1;
    for (int32_t sorted = 0; sorted < AXES; sorted++) {
        int32_t axis = AXES - 1 - sorted, place = sorted;
        view->index_step[axis] = view->count;
        view->count *= view->size[axis];
        view->length += (view->size[axis] - 1) * view->stride[axis];
        for (; place > 0 && sort_key(view, view->order[place - 1]) > sort_key(view, axis); place--)
            view->order[place] = view->order[place - 1];
        view->order[place] = axis;
    }
}

bool check_view_nests(const check_view *view) {
    int64_t span = 1;
    for (int32_t i = 0; i < AXES; i++) {
        int32_t axis = view->order[i];
        if (sort_key(view, axis) < span) return false;
        span += (view->size[axis] - 1) * view->stride[axis];
    }
    return true;
}

void check_view_guard(check_view *view, int64_t rounds) {
    int64_t pitch_bytes = check_divide_up(check_view_bytes(view), ALIGNMENT) * ALIGNMENT + CHECK_GUARD_BYTES;
    view->size[AXIS_ROUND] = rounds;
    view->stride[AXIS_ROUND] = pitch_bytes / view->element_bytes;
    check_view_finish(view);
    view->origin = CHECK_GUARD_BYTES / view->element_bytes;
    view->length = view->origin + rounds * view->stride[AXIS_ROUND];
}

int64_t check_view_offset(const check_view *view, const check_point *point) {
    int64_t offset = view->origin;
    for (int32_t axis = 0; axis < AXES; axis++) offset += point->at[axis] * view->stride[axis];
    return offset;
}

int64_t check_view_index(const check_view *view, const check_point *point) {
    int64_t index = 0;
    for (int32_t axis = 0; axis < AXES; axis++) index += point->at[axis] * view->index_step[axis];
    return index;
}

check_point check_view_locate(const check_view *view, int64_t offset) {
    check_point point = {{0}};
    int64_t rest = check_max(offset - view->origin, 0);
    for (int32_t i = AXES - 1; i >= 0; i--) {
        int32_t axis = view->order[i];
        if (view->size[axis] == 1) continue;
        point.at[axis] = check_min(rest / view->stride[axis], view->size[axis] - 1);
        rest -= point.at[axis] * view->stride[axis];
    }
    return point;
}

/* Moves along the fastest axis, at most to its end, and carries into the slower ones. */
static void advance(check_walk *walk, int64_t elements) {
    const check_view *view = walk->view;
    for (int32_t i = 0; i < AXES; i++, elements = 1) {
        int32_t axis = view->order[i];
        bool carries = walk->point.at[axis] + elements == view->size[axis];
        int64_t move = carries ? -walk->point.at[axis] : elements;
        walk->point.at[axis] += move;
        walk->point_offset += move * view->stride[axis];
        walk->index += move * view->index_step[axis];
        if (!carries) return;
    }
    walk->point_offset = INT64_MAX;
}

check_walk check_walk_start(const check_view *view, int64_t begin, int64_t end) {
    check_walk walk = {.offset = begin, .point = check_view_locate(view, begin), .view = view, .end = end};
    walk.point_offset = check_view_offset(view, &walk.point);
    walk.index = check_view_index(view, &walk.point);
    if (walk.point_offset < begin) advance(&walk, 1);
    return walk;
}

bool check_walk_next(check_walk *walk) {
    walk->gap = walk->offset + walk->count;
    if (walk->gap >= walk->end) return false;
    if (walk->count) advance(walk, walk->count);
    int32_t axis = walk->view->order[0];
    int64_t adjacent = walk->view->stride[axis] == 1 ? walk->view->size[axis] - walk->point.at[axis] : 1;
    walk->offset = check_min(walk->point_offset, walk->end);
    walk->count = check_min(check_min(adjacent, CHECK_LONGEST_RUN), walk->end - walk->offset);
    return true;
}
