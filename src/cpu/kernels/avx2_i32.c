#define CVK_SUMS_I32
#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_avx2_i32 = {
    .name = "avx2", .products_per_cycle = 1, .convert_cycles = 1, CVK_KERNEL_INSTANCES};
