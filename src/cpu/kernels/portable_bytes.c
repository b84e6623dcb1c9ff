#include "cpu/kernels/byte_portable.h"
#include "cpu/kernels/bytes.h"

static const cvk_cpu_kernels *const writer = &cvk_kernels_portable_i32;

#include "cpu/kernels/byte_tile.h"

const cvk_byte_kernels cvk_bytes_portable = {
    .name = "bytes", .products_per_cycle = 0.2, .stage_cycles = 0.3, CVK_BYTE_INSTANCES};
