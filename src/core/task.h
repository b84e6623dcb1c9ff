/* A problem in the one form that solvers take: at rank 3, with views for its tensors. */
#ifndef CVK_CORE_TASK_H
#define CVK_CORE_TASK_H

#include "core/problem.h"
#include "core/views.h"

typedef enum { CVK_IN, CVK_FILTER, CVK_OUT, CVK_OPERANDS } cvk_operand;

/* Channel j lies at j / lanes * stride + j % lanes, whatever the view's own stride says. An image counts j through all
 * groups, unless those are samples. In backward-data the filter's blocks are those of its `outer` axis. */
typedef struct {
    int64_t lanes; /* 0 if there are no blocks */
    int64_t stride;
} cvk_blocking;

/* The convolution, or if it `correlates` the gradient of its filter. For im2col and col2im, its matrix of windows. */
typedef struct {
    int32_t operation;
    cvk_conv conv;
    bool correlates;
    bool accumulates;  /* into the old gradient */
    int32_t bias_type; /* 0 without a bias gradient */
    cvk_blocking blocks[CVK_OPERANDS];
    /* With a filter per sample, the samples become groups. If the strides rule that out, each is a problem of its own.
     */
    bool groups_are_samples;
    int64_t filter_per_sample; /* the stride from one to the next, if they are not groups; else 0 */
} cvk_task;

/* `alignment` is what the caller promises of the tensors, in bytes. */
cvk_task cvk_problem_task(const cvk_checked_problem *problem, int32_t alignment);

/* The bytes that each of the caller's buffers has to be aligned to and has to hold; 0 for those that are not used. */
void cvk_buffer_alignments(const cvk_checked_problem *problem, int32_t alignment, int32_t bytes[CVK_BUFFERS]);
int64_t cvk_buffer_bytes(const cvk_checked_problem *problem, cvk_buffer buffer);

/* Turns a forward convolution into its backward-data pass, and back. */
cvk_conv cvk_transposed(const cvk_conv *conv);

/* What has to be read and written. */
double cvk_task_bytes(const cvk_task *task);

static inline cvk_view *cvk_view_of(cvk_conv *conv, cvk_operand operand) {
    return operand == CVK_IN ? &conv->in : operand == CVK_FILTER ? &conv->filter : &conv->out;
}

static inline cvk_extents cvk_extents_of(const cvk_conv *conv, cvk_operand operand) {
    return (operand == CVK_IN ? cvk_in_extents : operand == CVK_FILTER ? cvk_filter_extents : cvk_out_extents)(conv);
}

static inline cvk_operand cvk_result_of(const cvk_task *task) {
    return task->correlates ? CVK_FILTER : task->operation == CVK_COL2IM ? CVK_IN : CVK_OUT;
}

/* What a matrix kernel would multiply: the type that both operands have, CVK_TF32, CVK_I8 for any two of 8 bits, or
 * else their sum type. */
int32_t cvk_product_type(const cvk_conv *conv, bool correlates);

#endif
