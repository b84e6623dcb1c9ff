/* `contract` on floats that the matrix tiles cannot use in place, such as NCHW or 16-bit ones:
 *
 *     for each work item: a group, a range of panels and a slab
 *         stage the slab's input                       in the thread's scratch, which stays in L2
 *         for each bundle of panels
 *             sweep it                                 and fetch its output, and a share of the next input
 *             write its results */
#ifndef CVK_CPU_CONTRACT_STAGED_H
#define CVK_CPU_CONTRACT_STAGED_H

#include "cpu/slabs.h"
#include "cpu/sweep.h"

typedef struct {
    cvk_sweep sweep; /* of a slab, on one thread */
    cvk_slicing slicing;
    int64_t panels, panel_ranges, bundle_panels, seats;
    int64_t in_pitch, out_pitch;
    int64_t in_bytes, seat_bytes;
} cvk_staged_sweep;

#endif
