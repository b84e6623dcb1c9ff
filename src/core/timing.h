/* The timing method, above the back ends' clocks. */
#ifndef CVK_CORE_TIMING_H
#define CVK_CORE_TIMING_H

#include "core/backend.h"

/* cvk_time on checked arguments: fills each job's `seconds` and `spread`. */
cvk_status cvk_time_jobs(cvk_backend *backend, int32_t count, cvk_timing *jobs, int32_t repeats);

/* How many sets of buffers a timing rotates through when one call moves `bytes`. */
int32_t cvk_buffer_sets(const cvk_backend *backend, double bytes);

#endif
