#define CVK_SUMS_I32
#include "cpu/kernels/amx_instructions.h"

#include "cpu/kernels/amx_tile.h"

const cvk_amx_kernels cvk_amx_bytes = {CVK_AMX_INSTANCES};
