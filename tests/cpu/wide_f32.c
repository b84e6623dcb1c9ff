/* AVX-512's tile shapes over plain C, so that any processor can test them. */
#define CVK_VECTOR_BYTES 64
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/instances.h"
#include "cpu/kernels/staging_instances.h"

extern const struct cvk_slide_kernels wide_slides;

static const cvk_staging_kernels staging = {CVK_STAGING_INSTANCES};
const cvk_cpu_kernels wide_kernels_f32 = {
    .name = "wide", .products_per_cycle = 2, .staging = &staging, .slides = &wide_slides, CVK_KERNEL_INSTANCES};
