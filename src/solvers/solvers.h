/* The solvers, from the outermost in: adapter, then a family, then a primitive. None of them names a back end. */
#ifndef CVK_SOLVERS_SOLVERS_H
#define CVK_SOLVERS_SOLVERS_H

#include "core/normalise.h"
#include "core/search.h"

/* Offers every plan that the solver can make for the task, after the steps that `draft` has already. */
typedef void cvk_solver(cvk_draft draft, const cvk_task *task);

/* Tries each family that the search's options allow. */
cvk_solver cvk_solve;

cvk_solver cvk_solve_implicit_gemm, cvk_solve_implicit_gemm_atomic, cvk_solve_direct;

/* Hands the task to `family` as it is, and in each form that copies to the back end's favourite layout can give it. */
void cvk_adapt(cvk_draft draft, const cvk_task *task, cvk_solver *family);

/* Offers one plan for each kernel of the primitive, with the steps that the kernel asks for. If the result
 * `accumulates` and the primitive does not see to that, only kernels with partial sums qualify. */
void cvk_solve_primitive(cvk_draft draft, const cvk_primitive *primitive, bool accumulates);

/* Points a step whose kernel writes partial sums at room for them, and returns the move that adds them up. */
cvk_move cvk_redirect_to_partials(cvk_draft *draft, cvk_step *step, bool accumulates);

/* Adds the steps that sum a correlating task's dy. */
void cvk_add_bias_gradient(cvk_draft *draft, const cvk_task *task, int32_t type);

#endif
