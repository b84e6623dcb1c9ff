#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/staging_instances.h"

const cvk_staging_kernels cvk_staging_portable_f32 = {CVK_STAGING_INSTANCES};
