/* The two ways to find a projection from the operands. Each folds the weights into them, one axis at a time. */
#ifndef CVK_CHECK_FOLD_H
#define CVK_CHECK_FOLD_H

#include "check/projection.h"

enum { CHECK_PATCH_VALUES = CHECK_LONGEST_RUN * 4 };

/* Values with consecutive logical indices in an image of x or y: part of a row, or of a pixel. */
typedef struct {
    int64_t image, plane, row, column, channel; /* of the first */
    int64_t columns, channels;
} check_patch;

/* The most that a patch can have, where a pixel has this many channels. */
static inline int64_t check_patch_columns(int64_t channels) { return check_max(1, CHECK_PATCH_VALUES / channels); }

typedef struct {
    const check_shape *shape;
    const check_data *data;
    const check_projection *projection;
    const uint64_t *table; /* whatever the way of folding works out beforehand */
} check_folding;

typedef struct {
    int64_t images;   /* that one call covers, from the patch's own on */
    int64_t channels; /* of a pixel */
    uint64_t (*project)(const check_folding *fold, const check_patch *part);
} check_patch_job;

/* Cuts `a` into patches of at most CHECK_PATCH_VALUES, and sums their shares in parallel. */
uint64_t check_project_patches(const check_folding *fold, check_patch_job job);

/* What a channel's sums are multiplied by, in units. */
uint64_t check_channel_scale(const check_folding *fold, int64_t channel);

/* Of the patch's first pixel. */
int64_t check_patch_index(const check_view *view, const check_patch *part);

/* Forward, <r, conv(x, w)>, and backward-data, <dy, conv(r, w)>. */
bool check_fold_taps(check_folding fold, uint64_t *sum, check_result *result);

/* Backward-filter, <dy, conv(x, r)>. */
bool check_fold_pixels(check_folding fold, uint64_t *sum, check_result *result);

#endif
