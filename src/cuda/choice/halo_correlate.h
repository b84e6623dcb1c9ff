/* What the listing, the cost model and the launch of halo_correlate.cu share. */
#ifndef CVK_CUDA_CHOICE_HALO_CORRELATE_H
#define CVK_CUDA_CHOICE_HALO_CORRELATE_H

#include "core/arithmetic.h"
#include "cuda/choice/choice.h"

typedef struct {
    int32_t k_box, k_boxes, c_box;
    int32_t planes, rows; /* the taps that a block holds along D and H */
    int32_t span, spans;  /* and along W: those of a warpgroup, and how many such */
    int32_t tile_h, tile_w, stages;
    int32_t cluster;
    int32_t clusters[CVK_MOST_DEPTH_PARTS]; /* that share the tiles of each part along D */
} cvk_halo_part;

/* What follows from a problem and the part of its filter that a block holds. */
typedef struct {
    int64_t slots, slabs, warpgroups;
    int64_t parts[CVK_AXES], k_parts, c_parts;
    int64_t columns;                        /* of the grid: all parts but those along D */
    cvk_range rows;                         /* of x that meet dy */
    cvk_range planes[CVK_MOST_DEPTH_PARTS]; /* likewise */
    int64_t all_planes;
} cvk_halo_counts;

/* One stage of the ring. */
typedef struct {
    int64_t dy_rows, x_width, patches;
    int64_t dy_patch_bytes, x_at, loaded_bytes, bytes;
} cvk_halo_stage;

enum { CVK_HALO_PERIOD = 1024, CVK_HALO_MOST_STAGES = 12, CVK_HALO_BARRIER_BYTES = 16 * CVK_HALO_MOST_STAGES + 8 };

cvk_halo_counts cvk_count_halo_parts(const cvk_conv *conv, const cvk_halo_part *part);
cvk_halo_stage cvk_lay_out_halo_stage(const cvk_conv *conv, const cvk_halo_part *part);

/* Of one plane of x, through the batch. */
int64_t cvk_halo_tiles(const cvk_conv *conv, const cvk_halo_part *part, const cvk_halo_counts *counts);

/* The partial sums that it writes. */
int32_t cvk_halo_partials(const cvk_halo_part *part);

/* Deals out the card's SMs, and chooses the tile. Returns the estimate, or INFINITY if the part does not fit. */
double cvk_complete_halo_part(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_halo_counts *counts,
                              cvk_halo_part *part);

#endif
