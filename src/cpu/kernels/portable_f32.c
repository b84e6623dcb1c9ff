#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_portable_f32 = {.name = "portable",
                                                  .products_per_cycle = 1,
                                                  .convert_cycles = 4,
                                                  .staging = &cvk_staging_portable_f32,
                                                  CVK_KERNEL_INSTANCES};
