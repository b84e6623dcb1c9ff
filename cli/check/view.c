#include "check/view.h"

#include "check/numbers.h"

enum { ALIGNMENT = 256 };

static int64_t sort_key(const check_level *level) { return level->size > 1 ? level->stride : INT64_MAX; }

static int64_t block_of(const check_view *view) { return view->block ? view->block : view->size[AXIS_C]; }

static void insert_level(check_view *view, int32_t sorted, check_level level) {
    int32_t place = sorted;
    for (; place > 0 && sort_key(&view->levels[place - 1]) > sort_key(&level); place--)
        view->levels[place] = view->levels[place - 1];
    view->levels[place] = level;
    view->length += (level.size - 1) * level.stride;
}

void check_view_finish(check_view *view) {
    view->element_bytes = check_format_of(view->type)->bytes;
    view->origin = 0;
    view->count = view->length = 1;
    int64_t block = block_of(view);
    for (int32_t sorted = 0; sorted < AXES; sorted++) {
        int32_t axis = AXES - 1 - sorted;
        view->index_step[axis] = view->count;
        view->count *= view->size[axis];
        insert_level(view, sorted,
                     (check_level){axis, 1, axis == AXIS_C ? block : view->size[axis], view->stride[axis]});
    }
    insert_level(view, AXES,
                 (check_level){AXIS_C, block, check_divide_up(view->size[AXIS_C], block), view->block_stride});
}

bool check_view_nests(const check_view *view) {
    int64_t span = 1;
    for (const check_level *level = view->levels; level < view->levels + CHECK_LEVELS; level++) {
        if (sort_key(level) < span) return false;
        span += (level->size - 1) * level->stride;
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
    return view->block ? offset + point->at[AXIS_C] / view->block * (view->block_stride - view->block) : offset;
}

int64_t check_view_index(const check_view *view, const check_point *point) {
    int64_t index = 0;
    for (int32_t axis = 0; axis < AXES; axis++) index += point->at[axis] * view->index_step[axis];
    return index;
}

/* How many elements are left on the fastest level, whose last block of channels may be short. */
static int64_t left_in_run(const check_walk *walk) {
    const check_level *level = walk->view->levels;
    return check_min(level->size - walk->steps[0], walk->view->size[level->axis] - walk->point.at[level->axis]);
}

static void move(check_walk *walk, int32_t level_index, int64_t steps) {
    const check_level *level = &walk->view->levels[level_index];
    walk->steps[level_index] += steps;
    walk->point.at[level->axis] += steps * level->unit;
    walk->point_offset += steps * level->stride;
    walk->index += steps * level->unit * walk->view->index_step[level->axis];
}

static check_walk walk_to(const check_view *view, int64_t offset) {
    check_walk walk = {.view = view, .point_offset = view->origin};
    for (int32_t i = CHECK_LEVELS - 1; i >= 0; i--) {
        const check_level *level = &view->levels[i];
        int64_t last = (i ? level->size : left_in_run(&walk)) - 1;
        if (last) move(&walk, i, check_min(check_max(offset - walk.point_offset, 0) / level->stride, last));
    }
    return walk;
}

check_point check_view_locate(const check_view *view, int64_t offset) { return walk_to(view, offset).point; }

/* Moves along the fastest level, at most to its end, and carries into the slower ones. */
static void advance(check_walk *walk, int64_t elements) {
    for (int32_t i = 0; i < CHECK_LEVELS; i++, elements = 1) {
        bool carries = elements == (i ? walk->view->levels[i].size - walk->steps[i] : left_in_run(walk));
        move(walk, i, carries ? -walk->steps[i] : elements);
        if (!carries) return;
    }
    walk->point_offset = INT64_MAX;
}

check_walk check_walk_start(const check_view *view, int64_t begin, int64_t end) {
    check_walk walk = walk_to(view, begin);
    walk.offset = begin;
    walk.end = end;
    if (walk.point_offset < begin) advance(&walk, 1);
    return walk;
}

bool check_walk_next(check_walk *walk) {
    walk->gap = walk->offset + walk->count;
    if (walk->gap >= walk->end) return false;
    if (walk->count) advance(walk, walk->count);
    int64_t adjacent = walk->view->levels[0].stride == 1 ? left_in_run(walk) : 1;
    walk->offset = check_min(walk->point_offset, walk->end);
    walk->count = check_min(check_min(adjacent, CHECK_LONGEST_RUN), walk->end - walk->offset);
    return true;
}
