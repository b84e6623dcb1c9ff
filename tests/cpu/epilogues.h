/* Epilogues drawn at random, and their results by the words of convkit.h. */
#ifndef CVK_TESTS_CPU_EPILOGUES_H
#define CVK_TESTS_CPU_EPILOGUES_H

#include "support.h"

/* All zeros is no epilogue. */
typedef struct {
    cvk_epilogue epilogue;
    cvk_epilogue_args args;
    int32_t sum_type;
    tensor bias, scales, filter_sums, residual;
    bool in_place; /* the residual is copied to the result before a run */
} test_epilogue;

/* Its results are the same bits on every instruction set: it has no SiLU or GELU, and scales floats by powers of 2. */
test_epilogue draw_epilogue(int32_t sum_type, const tensor *result, int64_t channels, uint64_t *state);
test_epilogue scaling_epilogue(int32_t sum_type, double scale);
void free_epilogue(const test_epilogue *self);

typedef struct {
    int64_t offset, channel;
} result_place;

/* Also chooses that element's residual, so that the gaps between the elements stay untouched. */
void set_result(const test_epilogue *self, const tensor *expected, result_place place, double sum);

/* Clears the result, or fills it with the residual, and returns the arguments of a run. */
cvk_epilogue_args start_run(const test_epilogue *self, const tensor *result);

#endif
