#define CVK_SUMS_I32
#include "cpu/kernels/vector_avx512.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_avx512_i32 = {
    .name = "avx512", .products_per_cycle = 1, .convert_cycles = 1, CVK_KERNEL_INSTANCES};
