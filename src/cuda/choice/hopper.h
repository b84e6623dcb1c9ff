/* A choice within the Hopper pipeline, as its listings, its launch and its cost model share it. */
#ifndef CVK_CUDA_CHOICE_HOPPER_H
#define CVK_CUDA_CHOICE_HOPPER_H

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/matrix.h"

enum { CVK_HOPPER_WIDEST = 256 };

enum { CVK_LOADS_BY_TMA, CVK_GATHERS, CVK_LOADS_PLANES };

typedef struct {
    cvk_tile tile;
    int32_t warpgroups, teams; /* of a team, and of a block */
    int32_t a_box, b_box;      /* 0 unless the operand lies across */
    int32_t loader;
    int32_t paired;         /* two blocks share their pixels by multicast */
    int32_t staged_columns; /* of a box that TMA stores; 0 if the sums leave from registers */
    int32_t stored_run;     /* elements that a thread stores at once, if they pass through shared memory without TMA */
    int32_t splits;         /* blocks that share a tile's reduction */
    int32_t cluster;        /* of them, those that add up their sums before they store */
    int32_t spreads_phases; /* over blocks; else a block takes all phases of its tiles */
    int32_t blocks_per_sm, blocks;
    int32_t steps; /* that a block takes for a tile */
    cvk_ring_layout ring;
} cvk_hopper_choice;

/* A cluster lies within one group of SMs, and the groups' sizes vary from card to card, so larger clusters can count on
 * only part of the SMs. */
static inline int64_t cvk_sms_for_clusters(const cvk_gpu *gpu, int64_t size) {
    enum { USUAL_GROUP = 16, SURE_PERCENT = 85 };
    const int64_t clusters =
        cvk_min((int64_t)gpu->sms * SURE_PERCENT / 100 / size, gpu->sms / USUAL_GROUP * (USUAL_GROUP / size));
    return size <= 2 ? gpu->sms : size * cvk_max(1, clusters);
}

/* Whether the loading threads copy for themselves. */
static inline bool cvk_threads_load(const cvk_hopper_choice *choice) { return choice->loader != CVK_LOADS_BY_TMA; }

/* Of one phase. A pair counts as one. */
int64_t cvk_hopper_tiles(const cvk_product *product, const cvk_hopper_choice *choice);

/* The axis along which tiles leave out the taps that meet only padding, or -1. `kept` gets the share that is left. */
int cvk_cropped_axis(const cvk_product *product, const cvk_hopper_choice *choice, double *kept);

void cvk_hopper_list_contract(const cvk_listing *listing, const cvk_product *product);
void cvk_hopper_list_correlate(const cvk_listing *listing, const cvk_product *product);

/* Completes a choice with its ring and offers it, unless registers or shared memory fall short. */
void cvk_hopper_offer(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice);

/* Sets the choice's height to the index-th one on offer; false past the last. */
bool cvk_hopper_height(int index, cvk_hopper_choice *choice);

/* Whether a tile of this width is worth trying on `columns`, where widths go by `unit`. */
bool cvk_is_useful_width(int64_t columns, int64_t width, int64_t unit);

/* The widest box of 64, 32 or 16 for tiles of `width`. It may overhang the tile only where the tensor ends. */
int32_t cvk_box_width(int64_t columns, int32_t width);

double cvk_hopper_seconds(const cvk_gpu *gpu, const cvk_product *product, const cvk_hopper_choice *choice);

#endif
