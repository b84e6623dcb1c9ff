#define CVK_SUMS_I32
#include "amx_model.h"

#include "cpu/kernels/amx_tile.h"

const cvk_amx_kernels modelled_amx_bytes = {CVK_AMX_INSTANCES};
