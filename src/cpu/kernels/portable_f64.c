#define CVK_SUMS_F64
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_portable_f64 = {
    .name = "portable", .products_per_cycle = 1, .staging = &cvk_staging_portable_f64, CVK_KERNEL_INSTANCES};
