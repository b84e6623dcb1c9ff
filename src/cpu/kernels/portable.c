/* This pass of gcc moves each product next to its last use, which across unrolled terms spills a tile's sums. */
#ifndef __clang__
#pragma GCC optimize("no-tree-ter")
#endif

#define CVK_LANES 4
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"

const cvk_cpu_kernels cvk_kernels_portable = {
    .name = "portable", .products_per_cycle = 1, .convert_cycles = 4, CVK_KERNEL_INSTANCES};
