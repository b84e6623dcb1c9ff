/* One cost model for the kernels of thin groups, and the shortlist that it ranks. */
#ifndef CVK_CUDA_CHOICE_GROUPS_COST_H
#define CVK_CUDA_CHOICE_GROUPS_COST_H

#include "cuda/choice/groups.h"

/* What a choice asks of the card. A step is one turn of a block's ring. */
typedef struct {
    int64_t blocks, steps;
    int64_t registers, shared_bytes;
    double products;             /* in a step: a warp's mma.sync, in whole ones */
    double overhead;             /* clocks that a warp spends in a step beside them */
    double wavefronts;           /* a warp's accesses to shared memory in a step */
    double loaded, stored, once; /* a block's bytes: in a step, and outside the steps */
    double waste;                /* the factor by which memory is slower than at its best */
    double later_seconds;        /* of a step that the planner adds and counts, and that matters to the ranking */
} cvk_groups_work;

enum { CVK_GROUPS_OFFERS = 6 };

typedef struct {
    cvk_groups_choice choice;
    double seconds, total_seconds;
} cvk_groups_offer;

typedef struct {
    const cvk_gpu *gpu;
    const cvk_grouped *layer;
    int count;
    cvk_groups_offer offers[CVK_GROUPS_OFFERS]; /* the fastest first */
} cvk_groups_shortlist;

/* The depth of ring that keeps memory busy, as far as it fits. `work` is that of the shallowest ring. */
int32_t cvk_groups_stages(const cvk_groups_shortlist *list, const cvk_groups_choice *choice,
                          const cvk_groups_work *work);

/* Sets blocks_per_sm, and keeps the choice if it fits and is among the fastest. */
void cvk_groups_consider(cvk_groups_shortlist *list, cvk_groups_choice choice, const cvk_groups_work *work);

/* In one row of 16 positions, for each output octet of a warp. */
double cvk_groups_row_products(const cvk_grouped *layer);

/* The `waste` of a kernel that walks. */
double cvk_groups_line_waste(const cvk_grouped *layer, const cvk_groups_choice *choice);

/* Called with each sensible division of a block's channels and columns among its warps. */
typedef void cvk_groups_visitor(cvk_groups_shortlist *list, cvk_groups_choice choice);

/* Offers the fastest of the choices that `visit` considers, for a kernel that walks. */
void cvk_list_groups_walks(const cvk_listing *listing, const cvk_primitive *primitive, int32_t most_tiles,
                           cvk_groups_visitor *visit);

/* The rows of a band that make about `walks` walks, and no more unless whole images do. */
int32_t cvk_groups_band_rows(const cvk_grouped *layer, const cvk_groups_choice *choice, int64_t walks);

#endif
