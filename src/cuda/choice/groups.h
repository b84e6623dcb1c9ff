/* What the kernels for thin groups share on the host. kernels/groups_shape.cuh and groups_walk.cuh explain the terms.
 */
#ifndef CVK_CUDA_CHOICE_GROUPS_H
#define CVK_CUDA_CHOICE_GROUPS_H

#include "cuda/choice/choice.h"

/* A filter that is one run of memory, as rows of either of its channel axes. */
typedef struct {
    int64_t rows, row, pitch; /* to a group; elements in each; and from one to the next in shared memory */
    int64_t origin;           /* of the view, from the lowest address */
    bool rows_are_inputs;
} cvk_filter_run;

typedef struct {
    cvk_conv conv; /* in 1D, with the images as its rows */
    int32_t in_octets, out_octets;
    bool diagonal;
    int64_t bundles;
    int64_t row_step, rows, period; /* the last two count positions */
    int32_t reach[CVK_AXES], lag;
    cvk_filter_run filter; /* not in `correlate` */
} cvk_grouped;

typedef struct {
    int32_t bundles, share, column_warps, tiles, movers, stages, band_rows, blocks_per_sm;
    int32_t images;  /* in a tile of planes */
    int32_t splits;  /* blocks that share a chunk, in `correlate` and on planes */
    int32_t cluster; /* 1, or in `correlate` all of them */
} cvk_groups_choice;

/* False unless it is a 1D or 2D layer of 16-bit operands, with several groups that make small bundles. */
bool cvk_describe_groups(const cvk_primitive *primitive, cvk_grouped *layer);

/* Whether a kernel that walks can read and write the images. */
bool cvk_groups_lie_last(const cvk_grouped *layer);

int32_t cvk_groups_warps(const cvk_grouped *layer, const cvk_groups_choice *choice);
int64_t cvk_groups_chunks(const cvk_grouped *layer, const cvk_groups_choice *choice);
int64_t cvk_groups_strips(const cvk_grouped *layer, const cvk_groups_choice *choice);
int64_t cvk_groups_walks(const cvk_grouped *layer, const cvk_groups_choice *choice);

/* In shared memory: the input rows of a step, its output rows, and a chunk's filter. */
int64_t cvk_groups_in_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice);
int64_t cvk_groups_out_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice);
int64_t cvk_groups_filter_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice);

/* The input octets that an output octet meets. */
static inline int32_t cvk_met_octets(const cvk_grouped *layer) { return layer->diagonal ? 1 : layer->in_octets; }

static inline bool cvk_groups_can_share(const cvk_grouped *layer, int32_t share) {
    return layer->diagonal ? share == 2 : layer->out_octets % share == 0;
}

/* That a warp's weights, its sums and the epilogue take in `contract`. */
int64_t cvk_groups_product_registers(const cvk_grouped *layer, const cvk_groups_choice *choice);

/* groups_CxWxH for a block's channels, columns and rows, _wOxT for a warp's output octets and tiles, and _sS for the
 * stages of the ring. Returns the name's length. */
int cvk_name_groups_walk(cvk_kernel *kernel, const cvk_grouped *layer, const cvk_groups_choice *choice);

/* The macros, the arguments and the threads. */
void cvk_configure_groups(const cvk_grouped *layer, const cvk_groups_choice *choice, cvk_program *program,
                          cvk_launch *launch);
void cvk_define_groups_filter(const cvk_grouped *layer, cvk_program *program);

#endif
