/* Making views, and the moves between them. */
#ifndef CVK_CORE_VIEWS_H
#define CVK_CORE_VIEWS_H

#include "core/primitives.h"

/* The sizes that go with a cvk_view's strides. */
typedef struct {
    int64_t groups, outer, channels, axis[CVK_AXES];
} cvk_extents;

cvk_extents cvk_in_extents(const cvk_conv *conv);
cvk_extents cvk_filter_extents(const cvk_conv *conv);
cvk_extents cvk_out_extents(const cvk_conv *conv);
int64_t cvk_element_count(const cvk_extents *extents);

void cvk_advance(cvk_place *place, int64_t elements);

/* Gives the axes of one element their conventional strides. */
void cvk_tidy_view(cvk_view *view, const cvk_extents *extents);

/* Dense and channels last: [n][d][h][w][group][channel] for images, [group][k][d][h][w][channel] for filters. */
cvk_view cvk_dense_image(cvk_place place, const cvk_extents *extents);
cvk_view cvk_dense_filter(cvk_place place, const cvk_extents *extents);

/* Copies a tensor. `extents` are those of `to`, whose channels past `channels_read` become zeros. */
cvk_move cvk_copy_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents, int64_t channels_read);

/* Sorts and merges a move's axes, as back ends expect them. */
void cvk_simplify_move(cvk_move *move);

#endif
