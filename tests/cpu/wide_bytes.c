/* The tiles of AVX-512 VNNI over plain C, so that any processor can test them. */
#define CVK_VECTOR_BYTES 64
#include "cpu/kernels/byte_portable.h"
#include "cpu/kernels/bytes.h"

extern const cvk_cpu_kernels wide_kernels_i32;
static const cvk_cpu_kernels *const writer = &wide_kernels_i32;

#include "cpu/kernels/byte_tile.h"

const cvk_byte_kernels wide_bytes = {.name = "bytes", .products_per_cycle = 2, CVK_BYTE_INSTANCES};
