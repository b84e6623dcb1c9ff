/* The filter's gradient from patches with a halo, and layers with few output channels. */
#include "kinds.h"

#define HALO "implicit_gemm/halo_correlate_"
#define STRIPS "implicit_gemm/strips_"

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

    {"a head",
     {sizeof(cvk_problem), .rank = 2, .n = 1, .c = 136, .k = 3, .input = {9, 67}, .filter = {3, 3}, .pad_begin = {1, 1},
      .pad_end = {1, 1}, .x.type = CVK_F16},
     {STRIPS "*"}},
    {"a planar head",
     {sizeof(cvk_problem), .rank = 2, .n = 2, .c = 40, .k = 5, .input = {5, 72}, .filter = {3, 3}, .pad_begin = {1, 1},
      .pad_end = {1, 1}, FUSED, .x = {CVK_BF16, .layout = CVK_NCHW}},
     {STRIPS "*"}},
    {"a stem's phases",
     {sizeof(cvk_problem), DATA, .rank = 2, .n = 1, .c = 3, .k = 16, .input = {13, 131}, .filter = {7, 7},
      .stride = {2, 2}, .pad_begin = {3, 3}, .pad_end = {3, 3}, .x.type = CVK_BF16},
     {STRIPS "*"}},
    {"a head with depth",
     {sizeof(cvk_problem), .rank = 3, .n = 1, .c = 96, .k = 3, .input = {5, 6, 12}, .filter = {3, 3, 3},
      .pad_begin = {2, 0, 0}, .x.type = CVK_F16},
     {STRIPS "1_*", STRIPS "3_*"}},
    {"a head of one row",
     {sizeof(cvk_problem), .rank = 1, .n = 2, .c = 32, .k = 1, .input = {500}, .filter = {7}, .dilation = {2},
      .pad_begin = {6}, .pad_end = {6}, .x.type = CVK_F16},
     {STRIPS "*"}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
