#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/staging_instances.h"

const cvk_staging_kernels cvk_staging_avx2_f32 = {CVK_STAGING_INSTANCES};
