#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"
#include "cpu/kernels/slides.h"

const cvk_cpu_kernels cvk_kernels_portable_f32 = {.name = "portable",
                                                  .products_per_cycle = 1,
                                                  .convert_cycles = 4,
                                                  .staging = &cvk_staging_portable_f32,
                                                  .slides = &cvk_slides_portable,
                                                  CVK_KERNEL_INSTANCES};
