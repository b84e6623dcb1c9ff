/* The rewrites that speed depends on happen. That they keep the result is for the tests on random shapes. */
#include "core/normalise.h"

#include "core/arithmetic.h"
#include "expect.h"

static cvk_conv normalised(cvk_problem problem) {
    cvk_checked_problem checked;
    problem.size = sizeof problem;
    problem.rank = 2;
    REQUIRE_OK(cvk_check_problem(&problem, &checked));
    cvk_task task = cvk_problem_task(&checked, 16);
    cvk_crop(&task);
    cvk_fold(&task.conv);
    return task.conv;
}

int main(void) {
    cvk_conv conv = normalised((cvk_problem){.n = 4, .c = 8, .k = 8, .input = {5, 7}, .filter = {1, 1}});
    EXPECT(conv.n == 1 && conv.input[CVK_H] == 1 && conv.input[CVK_W] == 140, "a 1x1 layer is a matrix");

    conv = normalised((cvk_problem){.n = 4, .c = 8, .k = 8, .input = {6, 6}, .filter = {1, 1}, .stride = {2, 2}});
    EXPECT(conv.n == 12 && conv.stride[CVK_W] == 1 && conv.in.axis[CVK_W] == 16 && conv.in.outer == 96,
           "a strided 1x1 layer is a strided view");

    conv = normalised((cvk_problem){.n = 1, .c = 3, .k = 8, .input = {32, 32}, .filter = {16, 16}, .stride = {16, 16}});
    EXPECT(conv.c == 48 && cvk_volume(conv.taps) == 16, "a patch's row is one run of channels");

    conv = normalised((cvk_problem){.n = 3, .c = 8, .k = 8, .input = {7, 7}, .filter = {7, 7}});
    EXPECT(conv.c == 392 && cvk_volume(conv.taps) == 1 && conv.input[CVK_W] == 3, "a full window is a matrix");

    conv = normalised((cvk_problem){
        .n = 1, .c = 1, .k = 8, .input = {1, 1}, .filter = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}});
    EXPECT(cvk_volume(conv.taps) == 1 && conv.filter.place.offset == 16, "only the middle tap meets the input");

    conv = normalised((cvk_problem){.n = 1,
                                    .c = 8,
                                    .k = 8,
                                    .input = {1, 1},
                                    .filter = {2, 2},
                                    .dilation = {2, 2},
                                    .pad_begin = {1, 1},
                                    .pad_end = {1, 1}});
    EXPECT(cvk_volume(conv.taps) == 0, "no tap meets the input");
    return test_result();
}
