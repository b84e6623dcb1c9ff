#define CVK_SUMS_I32
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_portable_i32 = {
    .name = "portable", .products_per_cycle = 0.3, .convert_cycles = 2, CVK_KERNEL_INSTANCES};
