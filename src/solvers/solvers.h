/* The solvers, from the outermost in: adapter, then a family, then a primitive. None of them names a back end. */
#ifndef CVK_SOLVERS_SOLVERS_H
#define CVK_SOLVERS_SOLVERS_H

#include "core/search.h"

/* Offers every plan that the solver can make for `conv`, after the steps that `draft` has already. */
typedef void cvk_solver(cvk_draft draft, const cvk_conv *conv);

/* Tries each family that the search's options allow. */
cvk_solver cvk_solve;

cvk_solver cvk_solve_implicit_gemm, cvk_solve_direct;

/* Hands `conv` to `family` as it is, and in each form that copies to the back end's favourite layout can give it. */
void cvk_adapt(cvk_draft draft, const cvk_conv *conv, cvk_solver *family);

/* Offers one plan for each kernel of the primitive, with the steps that the kernel asks for. */
void cvk_solve_primitive(cvk_draft draft, const cvk_primitive *primitive);

#endif
