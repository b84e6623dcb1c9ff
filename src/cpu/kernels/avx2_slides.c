#include "cpu/kernels/vector_avx2.h"

#include "cpu/kernels/slide_instances.h"

const cvk_slide_kernels cvk_slides_avx2 = {.permute_cycles = 0.5, CVK_SLIDE_INSTANCES};
