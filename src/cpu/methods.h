/* The ways to carry out each primitive. A kernel is a method and a variant of it. */
#ifndef CVK_CPU_METHODS_H
#define CVK_CPU_METHODS_H

#include <stddef.h>

#include "cpu/amx.h"
#include "cpu/contract_planes.h"
#include "cpu/contract_staged.h"
#include "cpu/correlate.h"
#include "cpu/dots.h"
#include "cpu/fold.h"
#include "cpu/lines.h"
#include "cpu/slide.h"
#include "cpu/sweep.h"
#include "cpu/winograd.h"

/* What a step keeps from planning to its runs. */
typedef struct cvk_cpu_plan {
    int32_t threads;
    int64_t partial_stride; /* the step's */
    union {
        cvk_amx amx;
        cvk_sweep sweep;
        cvk_staged_sweep staged;
        cvk_plane_sweep plane_sweep;
        cvk_run_transform run_transform;
        cvk_correlation correlation;
        cvk_dots dots;
        cvk_slide_cut slide;
        cvk_lines lines;
        cvk_unfolding unfolding;
        cvk_plane_unfolding planes;
        cvk_folding folding;
        cvk_winograd winograd;
    };
    /* Optional: what is too slow for listing kernels, and is filled in when the step is prepared. */
    void (*tabulate)(const cvk_primitive *primitive, struct cvk_cpu_plan *plan);
    int64_t table_bytes;
    max_align_t table[];
} cvk_cpu_plan;

/* A run's arguments, as its threads get them. */
typedef struct {
    const cvk_cpu *cpu;
    const cvk_primitive *primitive;
    const cvk_cpu_plan *plan;
    const cvk_operands *operands;
} cvk_cpu_job;

/* What is taken off the input, or stands for its padding. */
static inline int32_t cvk_input_zero_point(const cvk_conv *conv, const cvk_operands *operands) {
    return conv->has_zero_point ? operands->epilogue.x_zero_point : 0;
}

cvk_unfold_data cvk_unfold_data_of(const cvk_cpu_job *job);

/* What unfolding or folding reads and writes. */
double cvk_window_bytes(const cvk_conv *conv);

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

cvk_cpu_runner cvk_cpu_run_amx, cvk_cpu_run_sweep, cvk_cpu_run_correlate, cvk_cpu_run_dots, cvk_cpu_run_winograd,
    cvk_cpu_run_slide, cvk_cpu_run_slide_gradient;

extern const cvk_cpu_method cvk_cpu_amx, cvk_cpu_contract, cvk_cpu_contract_thin, cvk_cpu_contract_bytes,
    cvk_cpu_contract_staged, cvk_cpu_contract_planes, cvk_cpu_correlate, cvk_cpu_stencil_panels, cvk_cpu_stencil_bands,
    cvk_cpu_slide, cvk_cpu_slide_gradient, cvk_cpu_dots, cvk_cpu_rearrange, cvk_cpu_transform, cvk_cpu_transform_runs,
    cvk_cpu_fourier, cvk_cpu_unfold, cvk_cpu_unfold_pixels, cvk_cpu_unfold_planes, cvk_cpu_fold, cvk_cpu_winograd;

#endif
