/* The filter's gradient from patches with a halo, and layers with few output channels. */
#include "kinds.h"

#define HALO "implicit_gemm/halo_correlate_"

static const test_case cases[] = {
    {"a gradient from patches", SAME_2D(1, 40, 72, 11, 3, FILTER, .x.type = CVK_F16), {HALO "*"}},
    {"pairs of taps",
     SAME_2D(2, 48, 48, 13, 3, FILTER, .groups = 2, .dilation = {2, 3}, .x.type = CVK_BF16),
     {HALO "*"}},
    {"four taps in a slab",
     SAME_2D(3, 16, 8, 17, 5, FILTER, .features = CVK_ACCUMULATE, .x.type = CVK_F16),
     {HALO "*_split*", HALO "*_parts*"}},
    {"planes of padding",
     {sizeof(cvk_problem), FILTER, .rank = 3, .n = 1, .c = 16, .k = 24, .input = {2, 6, 22}, .filter = {3, 3, 3},
      .pad_begin = {2, 1, 0}, .pad_end = {0, 1, 0}, .x.type = CVK_F16},
     {HALO "*_3x3x3*", HALO "*_1x3x3*"}},
    {"a long filter",
     {sizeof(cvk_problem), FILTER, .rank = 1, .n = 2, .c = 40, .k = 40, .input = {300}, .filter = {11}, .dilation = {5},
      .pad_begin = {25}, .pad_end = {25}, .x.type = CVK_F16},
     {HALO "*"}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
