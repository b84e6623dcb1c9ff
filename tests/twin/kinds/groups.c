/* The kernels for thin groups. */
#include "kinds.h"

#define WALKS "implicit_gemm/groups_[1-9]"
#define PLANAR "implicit_gemm/groups_planar_*"

#define HALVES .x.type = CVK_F16
#define PLANES .x = {CVK_F16, .layout = CVK_NCHW}
#define ACTIVATED .features = CVK_BIAS, .activation = CVK_RELU

static const test_case cases[] = {
    {"groups of 4, with half a pair left", SAME_2D(3, 72, 72, 9, 3, .groups = 18, HALVES), {WALKS "*"}},
    {"groups of 24, fused", SAME_2D(2, 72, 72, 7, 3, .groups = 3, ACTIVATED, .x.type = CVK_BF16), {WALKS "*"}},
    {"groups across octets, strided", SAME_2D(3, 24, 48, 13, 3, .groups = 2, .stride = {2, 2}, HALVES), {WALKS "*"}},
    {"phases", SAME_2D(2, 32, 32, 13, 3, DATA, .groups = 2, .stride = {2, 2}, HALVES), {WALKS "*"}},
    {"dilation", SAME_2D(2, 16, 16, 11, 3, DATA, .groups = 8, .dilation = {2, 3}, HALVES), {WALKS "*"}},
    {"one axis",
     {sizeof(cvk_problem), .rank = 1, .n = 5, .c = 16, .k = 16, .groups = 16, .input = {37}, .filter = {4},
      .pad_begin = {3}, .operation = CVK_BACKWARD_DATA, HALVES},
     {WALKS "*"}},
    {"gradient of groups of 4", SAME_2D(9, 24, 24, 9, 3, FILTER, .groups = 6, HALVES), {WALKS "*_split*"}},
    {"gradient in parts",
     SAME_2D(9, 48, 48, 11, 3, FILTER, .groups = 8, .stride = {2, 2}, .x.type = CVK_BF16),
     {WALKS "*"}},
    {"planes", SAME_2D(5, 24, 24, 7, 3, .groups = 6, PLANES), {PLANAR}},
    {"planes in bands, fused", SAME_2D(1, 48, 48, 18, 3, .groups = 2, ACTIVATED, PLANES), {PLANAR}},
    {"phases of planes", SAME_2D(3, 16, 16, 11, 3, DATA, .groups = 4, .stride = {2, 2}, PLANES), {PLANAR}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
