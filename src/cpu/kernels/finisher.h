/* One run's epilogue, as the kernels take it. */
#ifndef CVK_CPU_KERNELS_FINISHER_H
#define CVK_CPU_KERNELS_FINISHER_H

#include <math.h>

#include "core/backend.h"
#include "core/types.h"

typedef struct {
    cvk_epilogue epilogue;
    cvk_epilogue_args args;
    const char *result; /* the address that args.residual goes with */
    int32_t type;       /* of the result */
    bool stays_whole;
    double low, high; /* the identity and ReLU are clamps too */
} cvk_finisher;

static inline cvk_finisher cvk_make_finisher(const cvk_epilogue *epilogue, int32_t type, const cvk_operands *operands) {
    cvk_finisher finisher = {.epilogue = *epilogue,
                             .args = operands->epilogue,
                             .result = operands->result,
                             .type = type,
                             .stays_whole = cvk_stays_whole(epilogue, cvk_is_integer(type)),
                             .low = epilogue->activation == CVK_RELU ? 0 : -INFINITY,
                             .high = INFINITY};
    if (epilogue->activation == CVK_CLAMP) {
        finisher.low = epilogue->clamp[0];
        finisher.high = epilogue->clamp[1];
    }
    return finisher;
}

static inline bool cvk_uses(const cvk_finisher *finisher, uint32_t feature) {
    return finisher->epilogue.features & feature;
}

/* The residual of the element that is written at `out`. */
static inline const void *cvk_residual_of(const cvk_finisher *finisher, const void *out) {
    return (const char *)finisher->args.residual + ((const char *)out - finisher->result);
}

#endif
