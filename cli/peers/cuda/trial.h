/* Proves that a plan runs and that a CUDA graph can capture it, and times it roughly. */
#ifndef CVK_CLI_PEERS_CUDA_TRIAL_H
#define CVK_CLI_PEERS_CUDA_TRIAL_H

#include "gpu.h"

typedef struct {
    const gpu *gpu;
    cvk_status (*launch)(void *offer, const peer_buffers *buffers, void *stream);
    void *offer;
    const peer_buffers *buffers;
} trial;

/* As the module's try_out. */
cvk_status run_trial(const trial *t, peer_rough_time *rough);

#endif
