/* Hopper's kernel for narrow layers, which loads a patch once for all taps. */
#include "kinds.h"

/* With no adapter before it, so that the kernel sees the case's own layouts. */
#define HALO "implicit_gemm/halo_"

#define PLANAR(type) .x = {type, .layout = CVK_NCHW}

#define LAYER_1D(batch, in, out, length, taps, ...)                                                                    \
    {                                                                                                                  \
        sizeof(cvk_problem), .rank = 1, .n = (batch), .c = (in), .k = (out), .input = {length}, .filter = {taps},      \
                             __VA_ARGS__                                                                               \
    }

#define CAUSAL_3D(in, out, depth, height, width, ...)                                                                  \
    {                                                                                                                  \
        sizeof(cvk_problem), .rank = 3, .n = 1, .c = (in), .k = (out), .input = {depth, height, width},                \
                             .filter = {3, 3, 3}, .pad_begin = {2, 1, 1}, .pad_end = {0, 1, 1}, __VA_ARGS__            \
    }

static const test_case cases[] = {
    {"the filter first", SAME_2D(2, 64, 56, 23, 3, .x.type = CVK_F16), {HALO "n*_teams_resident"}},
    {"a filter that streams, across", SAME_2D(1, 128, 192, 23, 3, DATA, .x.type = CVK_BF16), {HALO "n*_k2"}},
    {"more sums than an even share of registers",
     SAME_2D(1, 128, 96, 31, 3, FUSED, .x.type = CVK_F16),
     {HALO "ms_16x8x96x*_teams"}},
    {"rolling through planes", CAUSAL_3D(24, 32, 5, 11, 24, DATA, .x.type = CVK_F16), {HALO "m*_planes*"}},
    {"planes that are padding", CAUSAL_3D(16, 64, 5, 11, 24, FUSED, .x.type = CVK_BF16), {HALO "n*"}},
    {"rolling through rows, in groups",
     SAME_2D(1, 64, 32, 63, 5, .groups = 2, FUSED, .x.type = CVK_F16),
     {HALO "*_rows*"}},
    {"a row of several boxes", LAYER_1D(1, 16, 64, 2070, 5, .dilation = {60}, .x.type = CVK_F16), {HALO "*"}},
    {"short rows, whose taps were folded", LAYER_1D(19, 16, 24, 30, 4, .x.type = CVK_F16), {HALO "*"}},
    {"planes in rows", CAUSAL_3D(24, 24, 3, 7, 120, PLANAR(CVK_F16)), {HALO "ml_*x32x??_p2_planes_resident"}},
    {"flat planes", SAME_2D(3, 32, 64, 20, 3, .features = CVK_BIAS, PLANAR(CVK_BF16)), {HALO "n*"}},
    {"planes of one row",
     LAYER_1D(1, 40, 16, 520, 9, DATA, .pad_begin = {3}, .pad_end = {5}, PLANAR(CVK_F16)),
     {HALO "*"}},
    {"pairs of pixels out", SAME_2D(2, 16, 32, 18, 3, PLANAR(CVK_F16)), {"copy_xw/" HALO "*"}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
