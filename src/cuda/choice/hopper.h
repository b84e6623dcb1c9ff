/* A choice within the Hopper pipeline, as its listing and its cost model share it. */
#ifndef CVK_CUDA_CHOICE_HOPPER_H
#define CVK_CUDA_CHOICE_HOPPER_H

#include "core/arithmetic.h"
#include "cuda/choice/matrix.h"

typedef struct {
    cvk_tile tile;
    int32_t warpgroups;
    int32_t gathers;        /* else TMA loads */
    int32_t staged_columns; /* of a box that TMA stores; 0 if the sums leave from registers */
    int32_t splits;         /* blocks of a cluster that share a tile's reduction */
    int32_t blocks_per_sm, blocks;
    int32_t steps; /* that a block takes for a tile */
    cvk_ring_layout ring;
} cvk_hopper_choice;

/* A cluster lies within one group of SMs, and the groups' sizes vary from card to card, so larger clusters can count on
 * only part of the SMs. */
static inline int64_t cvk_sms_for_clusters(const cvk_gpu *gpu, int64_t size) {
    return size <= 2 ? gpu->sms : size * cvk_max(1, gpu->sms * 85 / 100 / size);
}

double cvk_hopper_seconds(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_hopper_choice *choice);

#endif
