/* A plan: a flat list of primitive steps, run in order. */
#ifndef CVK_CORE_PLAN_H
#define CVK_CORE_PLAN_H

#include "core/backend.h"

enum { CVK_RECIPE_BYTES = 192 };

/* The steps run `count` times, on one part of the batch or of the groups each. */
typedef struct {
    int64_t count;
    int64_t a_bytes, out_bytes;    /* from part to part */
    int64_t b_bytes, packed_bytes; /* likewise, if each has a filter or dy of its own */
} cvk_rounds;

typedef struct {
    uint32_t trait; /* CVK_USES_WINOGRAD, CVK_USES_FFT or 0 */
    int64_t length[CVK_AXES];
} cvk_transform_kind;

struct cvk_plan {
    cvk_backend *backend;
    int64_t workspace_bytes, packed_bytes;
    bool takes_packed_filter;
    int32_t alignments[CVK_BUFFERS]; /* bytes asked of each buffer; 0 if it is not used */
    double seconds;                  /* estimated */
    double measured_seconds;
    int32_t origin, store_error;
    cvk_rounds rounds;
    const char *family;
    cvk_transform_kind transform;
    char recipe[CVK_RECIPE_BYTES];
    uint32_t features;
    int32_t x_type, y_type;
    int32_t rank, main_step, step_count;
    cvk_step steps[];
};

/* Ends the recipe of a plan whose kernels are compiled for its sizes alone. */
#define CVK_FIXED_SUFFIX "/fixed"

/* A new plan in that form, not prepared yet; NULL if memory runs out. */
cvk_plan *cvk_fixed_copy(const cvk_plan *plan);

/* Readies plans for running, compiling in parallel. A plan is prepared once. */
cvk_status cvk_prepare_plans(int64_t count, cvk_plan *const *plans);

/* The compiling alone. The plans share a back end. */
cvk_status cvk_compile_plans(int64_t count, cvk_plan *const *plans);

#endif
