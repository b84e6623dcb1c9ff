#define CVK_SUMS_F64
#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_avx2_f64 = {
    .name = "avx2", .products_per_cycle = 2, .staging = &cvk_staging_avx2_f64, CVK_KERNEL_INSTANCES};
