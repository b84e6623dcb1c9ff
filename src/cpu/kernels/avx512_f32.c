#include "cpu/kernels/vector_avx512.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_avx512_f32 = {.name = "avx512",
                                                .products_per_cycle = 2,
                                                .convert_cycles = 1,
                                                .staging = &cvk_staging_avx512_f32,
                                                CVK_KERNEL_INSTANCES};
