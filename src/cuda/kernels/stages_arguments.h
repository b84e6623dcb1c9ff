/* The host's side of stages.cuh. */
#ifndef CVK_CUDA_KERNELS_STAGES_ARGUMENTS_H
#define CVK_CUDA_KERNELS_STAGES_ARGUMENTS_H

/* Equal stages from the start of shared memory. Each has two barriers, and TMA brings it `loaded_bytes`. */
typedef struct {
    int count, bytes, loaded_bytes, barriers_at;
} cvk_stages;

#endif
