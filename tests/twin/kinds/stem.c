/* The kernels for few input channels. */
#include "kinds.h"

/* With no adapter before them, so that the kernel sees the case's own channels and layout. */
#define STEM "implicit_gemm/stem_mma_*"
#define BAND "implicit_gemm/stem_band_*"
#define CORRELATE "implicit_gemm/stem_correlate_*"

#define HALVING .stride = {2, 2}
#define PLANES(type) .x = {type, .layout = CVK_NCHW}
#define BIASED .features = CVK_BIAS, .activation = CVK_SILU

static const test_case cases[] = {
    {"pairs of entries", SAME_2D(3, 3, 40, 40, 7, HALVING, BIASED, .x.type = CVK_F16), {STEM}},
    {"planes", SAME_2D(2, 3, 20, 48, 3, HALVING, BIASED, PLANES(CVK_BF16)), {STEM}},
    {"nothing aligned", SAME_2D(2, 5, 3, 21, 3, .x.type = CVK_BF16), {STEM, BAND}},
    {"few channels on both sides", SAME_2D(2, 3, 2, 40, 3, BIASED, PLANES(CVK_F16)), {BAND}},
    {"ragged planes", SAME_2D(2, 2, 9, 22, 3, .dilation = {2, 2}, PLANES(CVK_F16)), {STEM}},
    {"a head's backward-data in 3D",
     {sizeof(cvk_problem), DATA, .rank = 3, .n = 1, .c = 24, .k = 3, .input = {4, 7, 18}, .filter = {3, 3, 3},
      .x.type = CVK_F16},
     {STEM}},
    {"folded taps, and a row that ends within a piece",
     {sizeof(cvk_problem), .rank = 1, .n = 1, .c = 1, .k = 520, .input = {333}, .filter = {10}, .stride = {5},
      .x.type = CVK_F16},
     {STEM}},
    {"a gradient by pairs", SAME_2D(3, 3, 40, 40, 7, FILTER, HALVING, .x.type = CVK_F16), {CORRELATE}},
    {"a gradient of planes", SAME_2D(2, 3, 20, 21, 3, FILTER, PLANES(CVK_BF16)), {CORRELATE}},
    {"a head's gradient, with folded taps",
     {sizeof(cvk_problem), FILTER, .rank = 2, .n = 2, .c = 136, .k = 3, .input = {9, 18}, .filter = {2, 3},
      .pad_begin = {1, 0}, .x.type = CVK_F16},
     {CORRELATE}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
