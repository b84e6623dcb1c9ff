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
void cvk_tidy_views(cvk_conv *conv);

/* Dense and channels last: [n][d][h][w][group][channel] for images, [group][k][d][h][w][channel] for filters. */
cvk_view cvk_dense_image(cvk_place place, const cvk_extents *extents);
cvk_view cvk_dense_filter(cvk_place place, const cvk_extents *extents);

/* A tensor with one more axis: the parts of a complex number, or the taps in a matrix of windows. */
typedef struct {
    cvk_extents extents;
    int64_t parts; /* 0 is 1 */
    cvk_view view;
    int64_t part; /* the stride */
} cvk_array;

/* Fills in the strides. `order` names all axes, innermost first: g, n, c, d, h, w and p for the parts. At a | the
 * stride so far, if it is over `unit`, is rounded up to a multiple of it. Returns the elements to reserve, or 0 for
 * over 2^56. */
int64_t cvk_lay_out(cvk_array *array, const char *order, int64_t unit);

/* Dense, with its axes in the order that they have in `model`. */
cvk_view cvk_dense_like(cvk_place place, const cvk_extents *extents, const cvk_view *model);

/* The one stride that leads through a filter's whole window, with the channels or else the taps fastest; 0 if none. */
int64_t cvk_window_pitch(const cvk_conv *conv, bool taps_fastest);

/* Makes a convolution describe CVK_UNFOLD or CVK_FOLD. The matrix has the taps for its parts. */
cvk_array cvk_window_array(const cvk_conv *conv);
void cvk_use_window_matrix(cvk_conv *conv, const cvk_array *matrix);

/* Copies a tensor. `extents` are those of `to`, whose channels past `channels_read` become zeros. */
cvk_move cvk_copy_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents, int64_t channels_read);

/* Copies sums through an epilogue, in which a group has `group_channels`. */
cvk_move cvk_finishing_move(const cvk_view *from, const cvk_view *to, const cvk_extents *extents,
                            const cvk_epilogue *epilogue, int64_t group_channels);

/* A plain copy whose innermost axis is one aligned word, such as a block of four bytes, as a copy of i32. Else the
 * same. */
cvk_move cvk_in_words(const cvk_move *move);

/* Sorts and merges a move's axes, as back ends expect them. */
void cvk_simplify_move(cvk_move *move);

#endif
