#include "cpu/kernels/vector_avx512.h"

#include "cpu/kernels/instances.h"
#include "cpu/kernels/slides.h"

const cvk_cpu_kernels cvk_kernels_avx512_f32 = {.name = "avx512",
                                                .products_per_cycle = 2,
                                                .convert_cycles = 1,
                                                .staging = &cvk_staging_avx512_f32,
                                                .slides = &cvk_slides_avx512,
                                                CVK_KERNEL_INSTANCES};
