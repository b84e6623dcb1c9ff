#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/slide_instances.h"

const cvk_slide_kernels cvk_slides_portable = {.permute_cycles = 6, CVK_SLIDE_INSTANCES};
