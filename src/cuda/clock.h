/* Timing on a GPU. */
#ifndef CVK_CUDA_CLOCK_H
#define CVK_CUDA_CLOCK_H

#include "core/backend.h"
#include "cuda/driver.h"

/* The back end's `time`, with the context current. */
cvk_status cvk_cuda_time(const cvk_driver *driver, int32_t count, const cvk_batch *batches, int32_t repeats,
                         double *seconds);

/* Whether the stream is that of this thread's timing, whose work and graphs are gone when it returns. */
bool cvk_is_timing_stream(const void *stream);

#endif
