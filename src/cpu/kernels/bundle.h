/* An element of a bundle is a run of whole vectors in the sum type. Where a tensor holds something else, it passes
 * through the stack. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_BUNDLE_H
#define CVK_CPU_KERNELS_BUNDLE_H

#include <stdalign.h>

#include "cpu/kernels/elements.h"
#include "cpu/kernels/kernels.h"

enum { BUNDLE = CVK_BUNDLE_BYTES / sizeof(scalar) };

static alignas(CVK_CACHE_LINE) const scalar zero_run[BUNDLE];

CVK_INLINE int run_length(const cvk_bundle *bundle) {
    return (bundle->target.lanes + CVK_LANES - 1) / CVK_LANES * CVK_LANES;
}

CVK_INLINE bool holds_runs(const cvk_bundle_side *side, int length) {
    return side->type == SUM_TYPE && side->lane_step == 1 && side->lanes == length;
}

CVK_INLINE void fetch_run(const scalar *run, int length) {
    for (int lane = 0; lane < length; lane += CVK_CACHE_LINE / sizeof(scalar)) __builtin_prefetch(run + lane, 0, 2);
}

static void stage_in(const cvk_bundle *bundle, int64_t offset, scalar *run) {
    const cvk_bundle_side side = bundle->source;
    int lane = 0;
    for (; lane < side.lanes; lane += CVK_LANES) {
        const void *from = element_at(bundle->from, side.type, side.offset + offset + lane * side.lane_step);
        __builtin_prefetch(element_at(from, side.type, side.ahead), 0, 2);
        vec_store(run + lane, load_lanes(from, side.type, side.lane_step, 0, lanes_of(side.lanes - lane)));
    }
    for (; lane < bundle->target.lanes; lane += CVK_LANES) vec_store(run + lane, vec_zero());
}

static void stage_out(const cvk_bundle *bundle, int64_t offset, const scalar *run) {
    const cvk_bundle_side side = bundle->target;
    for (int lane = 0; lane < side.lanes; lane += CVK_LANES) {
        void *to = output_at(bundle->to, side.type, side.offset + offset + lane * side.lane_step);
        __builtin_prefetch(element_at(to, side.type, side.ahead), 0, 2);
        store_lanes(to, side.type, side.lane_step, vec_load(run + lane), lanes_of(side.lanes - lane));
    }
}

#endif
