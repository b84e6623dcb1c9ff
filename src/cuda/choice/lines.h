/* The host's side of kernels/lines.cuh. */
#ifndef CVK_CUDA_CHOICE_LINES_H
#define CVK_CUDA_CHOICE_LINES_H

#include "cuda/choice/choice.h"

typedef struct {
    int64_t extent, from, to;
    int64_t weights[CVK_LINE_LEVELS];
} cvk_line_axis;

typedef struct {
    bool follows_from; /* neighbouring threads are neighbours in `from`, or else in `to` */
    bool is_wide;      /* the kernel has counts of its own that pass 30 bits */
    int rank;
    cvk_line_axis axes[CVK_MOST_LINE_AXES];
} cvk_line_list;

/* Keeps the axes sorted, fastest first, and drops those of one element. */
void cvk_add_line_axis(cvk_line_list *list, cvk_line_axis axis);

/* A move's axes, with their weights on the level given. */
void cvk_add_move_axes(cvk_line_list *list, const cvk_move *move, int level);

int64_t cvk_line_count(const cvk_line_list *list);
cvk_wide_divisor cvk_make_line_divisor(const cvk_line_list *list, int64_t value);

/* For a thread that reads or writes `elements` of each side on every line. Neighbours that are far apart there cost
 * more. */
typedef struct {
    double elements;
    int64_t bytes; /* of one */
} cvk_line_traffic;
double cvk_lines_seconds(const cvk_gpu *gpu, const cvk_line_list *list, cvk_line_traffic from, cvk_line_traffic to);

void cvk_launch_lines(const cvk_line_list *list, cvk_lines *lines, cvk_program *program, cvk_launch *launch);

static inline cvk_tile_side cvk_tile_side_of(const cvk_tiling *tiling) {
    return (cvk_tile_side){tiling->step, tiling->pad, tiling->extent, tiling->stride};
}

#endif
