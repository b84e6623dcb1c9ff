#define CVK_SUMS_F64
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/staging_instances.h"

const cvk_staging_kernels cvk_staging_portable_f64 = {CVK_STAGING_INSTANCES};
