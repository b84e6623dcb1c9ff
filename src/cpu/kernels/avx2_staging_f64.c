#define CVK_SUMS_F64
#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/staging_instances.h"

const cvk_staging_kernels cvk_staging_avx2_f64 = {CVK_STAGING_INSTANCES};
