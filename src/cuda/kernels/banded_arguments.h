/* The parameters of banded.cu and banded_correlate.cu. */
#ifndef CVK_CUDA_KERNELS_BANDED_ARGUMENTS_H
#define CVK_CUDA_KERNELS_BANDED_ARGUMENTS_H

#include "arguments.h"

/* A block has warps that multiply and warps that move data. The first bytes of its shared memory are zeros. */
enum { CVK_BAND_WARPS = 8, CVK_BAND_MOVER_WARPS = 4 };

typedef struct {
    cvk_addresses at;
    int groups, n;
    int tiles; /* of one set of channels */
    cvk_divisor splits, tiles_across, tiles_down;
    long long partial_stride;
    cvk_definition conv;
} cvk_banded_arguments;

#endif
