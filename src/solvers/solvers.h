/* The solvers, from the outermost in: families, rounds, blocks, zero points, adapters, one family, and a primitive.
 * None of them names a back end. */
#ifndef CVK_SOLVERS_SOLVERS_H
#define CVK_SOLVERS_SOLVERS_H

#include "core/normalise.h"
#include "core/search.h"
#include "core/text.h"

/* Offers every plan that the solver can make for the task, after the steps that `draft` has already. */
typedef void cvk_solver(cvk_draft draft, const cvk_task *task);

typedef enum {
    CVK_AS_GIVEN,   /* takes any tensors as they are */
    CVK_MULTIPLIES, /* hands them to matrix kernels */
    CVK_UNFOLDS,    /* hands them to matrix kernels, and one through a matrix of windows */
    CVK_TRANSFORMS  /* takes any, and is faster on channels-last images */
} cvk_handling;

typedef struct cvk_family {
    const char *name;
    cvk_solver *solve;
    uint32_t operations; /* a bit for each */
    cvk_handling handling;
    bool uses_atomics;
    bool is_fused; /* its last step is CVK_WINOGRAD, and no transform of its own */
    /* Optional: whether a plan that is neither measured nor named tries the family. Estimating slows every plan. */
    bool (*is_promising)(const cvk_backend *backend, const cvk_task *task);
    /* Optional: why it does not apply, in words that follow its name, or NULL. */
    const char *(*refusal)(const cvk_conv *conv);
} cvk_family;

/* A bit for each family that the operation has. */
uint32_t cvk_families_of(int32_t operation);

/* Reads a list as cvk_plan_options.algorithm has it. */
cvk_status cvk_read_families(const char *list, cvk_family_choice *choice);

/* Each that is named or excluded, after a space. */
void cvk_append_families(cvk_text *to, const cvk_family_choice *choice);

/* Tries each family that the search's options allow. */
cvk_solver cvk_solve;

/* Each hands on to the next, and the last to the draft's family. */
cvk_solver cvk_solve_in_rounds, cvk_solve_blocks, cvk_solve_zero_point, cvk_adapt;

cvk_solver cvk_solve_implicit_gemm, cvk_solve_precomp_gemm, cvk_solve_implicit_gemm_atomic,
    cvk_solve_precomp_gemm_atomic, cvk_solve_direct, cvk_solve_gemm, cvk_solve_fft, cvk_solve_fft_tiling,
    cvk_solve_winograd, cvk_solve_winograd_nonfused;

bool cvk_gemm_is_promising(const cvk_backend *backend, const cvk_task *task);

const char *cvk_fft_refusal(const cvk_conv *conv);
const char *cvk_winograd_refusal(const cvk_conv *conv);
const char *cvk_winograd_nonfused_refusal(const cvk_conv *conv);

/* ---- Steps that several solvers add ---- */

/* When an operand is copied or transformed. */
cvk_moment cvk_moment_of(const cvk_task *task, cvk_operand operand);

/* The channels that a copy of the output has room for. Zeros lengthen those of dy to whole vectors, where that helps.
 */
int64_t cvk_staged_pitch(const cvk_draft *draft, const cvk_task *task, int32_t type);

/* Replaces an operand by a dense channels-last copy. Of the task's `c` channels, those past `given_c` become zeros. */
void cvk_stage(cvk_draft *draft, cvk_task *task, cvk_operand operand, int32_t type, int64_t given_c);

/* Offers one plan for each kernel of the primitive, with the steps that the kernel asks for. If the result
 * `accumulates` and the primitive does not see to that, only kernels with partial sums qualify. */
void cvk_solve_primitive(cvk_draft draft, const cvk_primitive *primitive, bool accumulates);

/* The products of a transform family, by matrix kernels and by direct sums. */
void cvk_solve_points(cvk_draft draft, cvk_conv conv, bool correlates);

/* Points a step whose kernel writes partial sums at room for them, and returns the move that adds them up. */
cvk_move cvk_redirect_to_partials(cvk_draft *draft, cvk_step *step, bool accumulates);

/* Points the filter at room for its packed form, with `taps` for its own, and returns the move's axes but for the taps.
 */
cvk_move cvk_reserve_packed_filter(cvk_draft *draft, cvk_conv *conv, int32_t type, int64_t block,
                                   const int64_t taps[CVK_AXES]);

/* Adds the transform of a filter for a CVK_WINOGRAD step. */
void cvk_pack_winograd_filter(cvk_draft *draft, cvk_step *step);

/* Adds the steps that sum a correlating task's dy. */
void cvk_add_bias_gradient(cvk_draft *draft, const cvk_task *task, bool accumulates);

#endif
