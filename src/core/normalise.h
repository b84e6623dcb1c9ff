/* Rewrites that leave a convolution's result alone and make it simpler. They cost index arithmetic only. */
#ifndef CVK_CORE_NORMALISE_H
#define CVK_CORE_NORMALISE_H

#include "core/primitives.h"
#include "core/problem.h"

/* What a solver is asked for: the convolution, or if it `correlates` the gradient of its filter. */
typedef struct {
    cvk_conv conv;
    bool correlates;
    bool accumulates; /* into the old gradient */
} cvk_task;

/* The problem's forward pass, and the pass that it names, at rank 3. `alignment` is what the caller promises of the
 * tensors, in bytes. */
cvk_conv cvk_forward_conv(const cvk_checked_problem *problem, int32_t alignment);
cvk_task cvk_problem_task(const cvk_checked_problem *problem, int32_t alignment);

/* The type that both operands have, or else f32. */
static inline int32_t cvk_operand_type(const cvk_task *task) {
    const cvk_view *second = task->correlates ? &task->conv.out : &task->conv.filter;
    return task->conv.in.place.type == second->place.type ? second->place.type : CVK_F32;
}

/* Drops the input that no tap sees, and the taps that see only padding unless their gradient has to be written. An
 * axis left with one tap and no padding takes its stride into the view. */
void cvk_crop(cvk_task *task);

/* Brings a cropped convolution as near to a matrix product as its strides allow: contiguous taps become channels,
 * as in a patch embedding, and neighbouring axes without taps become one, as in a 1x1 layer. */
void cvk_fold(cvk_conv *conv);

#endif
