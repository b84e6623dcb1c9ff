#define CVK_VECTOR_BYTES 64
#include "cpu/kernels/vector_portable.h"

#include "cpu/kernels/slide_instances.h"

const cvk_slide_kernels wide_slides = {CVK_SLIDE_INSTANCES};
