#include "amx_model.h"

#include "cpu/kernels/amx_tile.h"

const cvk_amx_kernels modelled_amx_bf16 = {CVK_AMX_INSTANCES};
