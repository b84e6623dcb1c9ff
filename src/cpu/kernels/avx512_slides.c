#include "cpu/kernels/vector_avx512.h"

#include "cpu/kernels/slide_instances.h"

const cvk_slide_kernels cvk_slides_avx512 = {.permute_cycles = 0.5, CVK_SLIDE_INSTANCES};
