/* The ways to carry out each primitive. A kernel is a method and a variant of it. */
#ifndef CVK_CPU_METHODS_H
#define CVK_CPU_METHODS_H

#include "cpu/correlate.h"
#include "cpu/dots.h"
#include "cpu/sweep.h"

/* What a step keeps from planning to its runs. */
typedef struct {
    int32_t threads;
    int64_t partial_stride; /* the step's */
    union {
        cvk_sweep sweep;
        cvk_correlation correlation;
        cvk_dots dots;
    };
} cvk_cpu_plan;

/* What the matrix tiles need of an operand. */
static inline bool cvk_holds_vectors(const cvk_view *view) {
    return view->place.type == cvk_sum_type(view->place.type) && view->channel == 1;
}

typedef void cvk_cpu_runner(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                            const cvk_operands *operands);

typedef struct {
    cvk_primitive_kind kind;
    int32_t variants;
    /* Fills in the kernel's name, estimate and requests, and the plan. Returns false if the variant does not apply.
     * The answer may not depend on what a request changes. */
    bool (*plan)(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                 cvk_cpu_plan *plan);
    cvk_cpu_runner *run;
} cvk_cpu_method;

cvk_cpu_runner cvk_cpu_run_sweep, cvk_cpu_run_correlate, cvk_cpu_run_dots;

extern const cvk_cpu_method cvk_cpu_contract, cvk_cpu_contract_thin, cvk_cpu_correlate, cvk_cpu_stencil_panels,
    cvk_cpu_stencil_bands, cvk_cpu_dots, cvk_cpu_rearrange;

#endif
