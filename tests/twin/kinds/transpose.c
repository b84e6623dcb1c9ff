/* The copies to and from channels last, each around a kernel that takes any layer. */
#include "kinds.h"

#define AROUND(copies) copies "/implicit_gemm/general_mma_64x@(16|32)_w4"
#define PLANAR .x = {CVK_F16, .layout = CVK_NCHW}

static const test_case cases[] = {
    {"aligned planes", SAME_2D(2, 136, 72, 12, 1, PLANAR), {AROUND("copy_xy")}},
    {"whole odd planes, and taps", SAME_2D(3, 72, 24, 5, 3, PLANAR), {AROUND("copy_xwy")}},
    {"parts of odd planes", SAME_2D(1, 64, 64, 19, 1, PLANAR), {AROUND("copy_xy")}},
    {"every other pixel", SAME_2D(2, 64, 8, 36, 1, .stride = {2, 2}, PLANAR), {AROUND("copy_x")}},
    {"taps backwards", SAME_2D(1, 40, 72, 4, 3, DATA, PLANAR), {AROUND("copy_w")}},
    {"few channels", SAME_2D(2, 3, 5, 37, 3, PLANAR), {AROUND("pad_xwy")}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
