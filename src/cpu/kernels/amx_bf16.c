#include "cpu/kernels/amx_instructions.h"

#include "cpu/kernels/amx_tile.h"

const cvk_amx_kernels cvk_amx_bf16 = {CVK_AMX_INSTANCES};
