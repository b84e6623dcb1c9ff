/* Every kind of GPU kernel, on cases that overhang their tiles. A card with few SMs gives a block several tiles.
 * Usage: test_twin_kinds hopper|portable [PLANS_OF_A_KIND]. A kind that no plan offers any more fails, so that none
 * drops out unseen. */
#include "core/arithmetic.h"
#include "expect.h"
#include "recipes.h"

enum { MOST_KINDS = 10, PLANS_OF_A_KIND = 5 };

enum { QUANTISING = CVK_SCALE | CVK_CHANNEL_SCALES | CVK_BIAS | CVK_RESIDUAL | CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT };

typedef struct {
    const char *name;
    cvk_problem problem;
    const char *kinds[MOST_KINDS];
} test_case;

/* With no adapter before them, so that the kernel sees the case's own channels and layout. */
#define TMA "implicit_gemm/hopper_tma_"
#define GATHER "implicit_gemm/hopper_gather_"
#define MMA "implicit_gemm/general_mma_"
#define FMA "implicit_gemm/general_fma_"
#define NARROW "implicit_gemm/narrow_"
#define STENCIL "direct/stencil_"

#define DATA .operation = CVK_BACKWARD_DATA
#define FILTER .operation = CVK_BACKWARD_FILTER

#define FUSED .features = CVK_BIAS | CVK_RESIDUAL, .activation = CVK_RELU
#define SCALED .features = CVK_SCALE

#define STAGED "!(*_direct|*_split*)"
#define WHOLE "!(*_split*|*_parts*)"

static const test_case hopper_cases[] = {
    {"each height and way to share an SM",
     SAME_2D(5, 64, 40, 17, 3, .x.type = CVK_F16),
     {TMA "64x*", TMA "128x*", TMA "192x*", TMA "256x*", TMA STAGED, TMA "*_direct", TMA "*_resident*", TMA "*_x2*"}},
    {"matrix", SAME_2D(3, 120, 264, 13, 1, .x.type = CVK_BF16), {TMA "*x64", TMA "*_direct", TMA "*_resident*"}},
    {"widest tile", SAME_2D(1, 64, 256, 15, 1, .x.type = CVK_F16), {TMA "*x256x*"}},
    {"depth 32", SAME_2D(2, 32, 24, 19, 3, .stride = {2, 1}, .x.type = CVK_BF16), {TMA "*x32?(_*)"}},
    {"depth 16", SAME_2D(2, 16, 16, 19, 3, .dilation = {1, 2}, .x.type = CVK_F16), {TMA "*x16?(_*)"}},
    {"1D",
     {sizeof(cvk_problem), .rank = 1, .n = 3, .c = 56, .k = 48, .input = {301}, .filter = {4}, .stride = {3},
      .dilation = {5}, .pad_begin = {9}, .pad_end = {2}, .x.type = CVK_F16},
     {TMA "*", GATHER "*"}},
    {"3D",
     {sizeof(cvk_problem), .rank = 3, .n = 2, .c = 24, .k = 16, .input = {5, 10, 13}, .filter = {2, 3, 2},
      .stride = {1, 2, 3}, .dilation = {3, 2, 1}, .pad_begin = {2, 1, 0}, .pad_end = {1, 0, 3}, .x.type = CVK_BF16},
     {TMA "*", GATHER "*"}},
    {"groups",
     SAME_2D(4, 96, 72, 12, 3, .groups = 3, .x.type = CVK_F16),
     {TMA STAGED, TMA "*_direct", TMA "*_resident*", GATHER "*"}},
    {"clusters",
     SAME_2D(1, 128, 48, 7, 3, .x.type = CVK_F16),
     {TMA "*_split2*", TMA "*_split3*", TMA "*_split4*", TMA "*_split6*", GATHER "*_split*"}},
    {"largest cluster", SAME_2D(1, 1024, 13, 7, 1, .x.type = CVK_BF16), {TMA "*_split8*"}},
    {"floats out", SAME_2D(2, 64, 34, 9, 3, .x.type = CVK_F16, .y.type = CVK_F32), {TMA "*_direct", TMA "*_split*"}},
    {"copies of 16 bytes",
     SAME_2D(4, 24, 40, 15, 3, .x.type = CVK_F16),
     {GATHER "64x*", GATHER "128x*", GATHER STAGED, GATHER "*_direct", GATHER "*_resident*"}},
    {"copies of 8 bytes", SAME_2D(3, 12, 20, 15, 3, .x.type = CVK_BF16), {GATHER "*"}},
    {"copies of 4 bytes", SAME_2D(3, 10, 16, 15, 3, .x.type = CVK_F16), {GATHER "*"}},
    {"copies of 2 bytes", SAME_2D(2, 3, 17, 31, 7, .stride = {2, 2}, .x.type = CVK_F16), {GATHER "*"}},
    {"channels first",
     SAME_2D(2, 40, 72, 13, 3, .x = {CVK_BF16, .layout = CVK_NCHW}),
     {GATHER "*", "copy_xwy/" TMA "*"}},
    {"filter in place",
     SAME_2D(3, 136, 64, 11, 3, DATA, .x.type = CVK_F16),
     {TMA STAGED, TMA "*_direct", TMA "*_resident*", TMA "*x48x*"}},
    {"narrow filter in place",
     SAME_2D(1, 24, 200, 7, 3, DATA, .x.type = CVK_BF16),
     {TMA "*x16x*", TMA "*x32x*", TMA "*_split*"}},
    {"phases",
     SAME_2D(5, 40, 32, 19, 3, DATA, .stride = {2, 2}, .x.type = CVK_F16),
     {TMA "*", TMA "*_resident*", GATHER "*", "copy_w/" GATHER "*_resident*"}},
    {"a block to each phase",
     SAME_2D(1, 16, 32, 11, 3, DATA, .stride = {2, 2}, .x.type = CVK_F16),
     {TMA "*_spread*", GATHER "*_spread*"}},
    {"phases without taps",
     SAME_2D(2, 16, 48, 14, 3, DATA, .stride = {4, 6}, .dilation = {2, 1}, .x.type = CVK_BF16),
     {TMA "*", "copy_w/" GATHER "*"}},
    {"phases in 3D",
     {sizeof(cvk_problem), DATA, .rank = 3, .n = 2, .c = 32, .k = 64, .groups = 2, .input = {5, 10, 13},
      .filter = {2, 3, 2}, .stride = {2, 1, 3}, .dilation = {3, 2, 1}, .pad_begin = {2, 1, 0}, .pad_end = {1, 0, 3},
      .x.type = CVK_F16},
     {TMA "*"}},
    {"correlate", SAME_2D(3, 64, 136, 9, 3, FILTER, .x.type = CVK_F16), {TMA "64x*", TMA "128x*", TMA "192x*"}},
    {"correlate in parts", SAME_2D(5, 128, 72, 9, 1, FILTER, .x.type = CVK_F16), {TMA "*_parts*", TMA "*_split*"}},
    {"correlate in narrow boxes",
     SAME_2D(9, 48, 16, 15, 3, FILTER, .stride = {2, 1}, .x.type = CVK_BF16),
     {TMA "*", TMA "*_parts*", GATHER "*"}},
    {"correlate a matrix", SAME_2D(9, 56, 24, 13, 1, FILTER, .x.type = CVK_F16), {TMA "*_split*_parts*", TMA WHOLE}},
    {"correlate a stem",
     SAME_2D(2, 3, 40, 31, 7, FILTER, .stride = {2, 2}, .x.type = CVK_F16),
     {GATHER "*", "pad_xw/" GATHER "*"}},
    {"atomics",
     SAME_2D(5, 64, 72, 9, 1, FILTER, .x.type = CVK_BF16),
     {"implicit_gemm_atomic/hopper*_parts*", "precomp_gemm_atomic/hopper*"}},
    {"a table of phases",
     SAME_2D(2, 16, 32, 11, 3, DATA, .stride = {2, 3}, .x.type = CVK_F16),
     {"precomp_gemm/hopper*"}},
    {"tf32", SAME_2D(3, 32, 136, 11, 3, .x.type = CVK_TF32), {TMA "128x1*" STAGED, TMA "*_direct", GATHER "64x*"}},
    {"bytes", SAME_2D(2, 64, 96, 11, 3, SCALED, .x.type = CVK_U8), {TMA "64x*" STAGED, GATHER "*_direct"}},
    {"a residual", SAME_2D(3, 64, 72, 12, 1, FUSED, .x.type = CVK_F16), {TMA "128x*" STAGED, TMA "128x*_direct"}},
    {"a residual after the ring", SAME_2D(1, 128, 256, 11, 3, FUSED, .x.type = CVK_BF16), {TMA "128x256x64"}},
    {"a residual in a cluster", SAME_2D(1, 128, 48, 7, 3, FUSED, .x.type = CVK_F16), {TMA "*_split2"}},
    {"a residual under columns that move back",
     SAME_2D(1, 64, 208, 12, 1, FUSED, .x.type = CVK_F16),
     {TMA "64x112*" STAGED, TMA "64x112*_direct"}},
    {"a residual of bytes", SAME_2D(3, 64, 96, 12, 3, .features = QUANTISING, .x.type = CVK_U8), {TMA "64x96x64"}},
    {"bytes in a cluster", SAME_2D(1, 256, 16, 5, 3, .x.type = CVK_I8, .y.type = CVK_BF16), {TMA "*_split*"}},
};

static const test_case portable_cases[] = {
    {"mma", SAME_2D(1, 40, 136, 17, 3, .x.type = CVK_F16), {MMA "64x*", MMA "128x128*", MMA "128x64*", MMA "128x32*"}},
    {"mma in parts", SAME_2D(1, 136, 24, 7, 3, .x.type = CVK_BF16), {MMA "*_parts*", MMA WHOLE}},
    {"mma on odd channels", SAME_2D(2, 6, 10, 11, 3, .groups = 2, .x.type = CVK_F16), {MMA "*", "pad_*/" MMA "*"}},
    {"mma on tf32", SAME_2D(3, 12, 20, 9, 3, FILTER, .x.type = CVK_TF32), {MMA WHOLE}},
    {"mma on single bytes", SAME_2D(1, 2, 9, 9, 3, SCALED, .x.type = CVK_I8, .w.type = CVK_U8), {MMA "64x*"}},
    {"mma on blocks in place",
     SAME_2D(1, 264, 8, 5, 3, SCALED, .x = {CVK_U8, .layout = CVK_NCHW_VECT_C4}),
     {MMA "64x*_parts*"}},
    {"an epilogue",
     SAME_2D(2, 70, 21, 5, 3, FUSED, .x = {CVK_F16, .layout = CVK_NCHW}),
     {MMA "64x32_w4", "copy_y/" MMA "64x32_w4", STENCIL "4"}},
    {"an epilogue on floats",
     SAME_2D(2, 24, 40, 6, 3, .features = CVK_CHANNEL_SCALES | CVK_RESIDUAL, .activation = CVK_GELU),
     {FMA "64x64*"}},
    {"zero points", SAME_2D(2, 6, 10, 7, 3, .features = QUANTISING, .x.type = CVK_I8), {MMA "64x16_w4", STENCIL "4"}},
    {"blocks of bytes",
     SAME_2D(2, 144, 72, 10, 1, .features = CVK_SCALE | CVK_BIAS | CVK_FILTER_PER_SAMPLE,
             .x = {CVK_I8, .layout = CVK_NCHW_VECT_C4}),
     {"implicit_gemm/blocks_*"}},
    {"blocks of bytes with taps",
     SAME_2D(2, 20, 44, 7, 3, .stride = {2, 1}, .features = CVK_SCALE | CVK_RESIDUAL,
             .x = {CVK_U8, .layout = CVK_NCHW_VECT_C4}),
     {"implicit_gemm/blocks_*"}},
    {"a table", SAME_2D(1, 24, 24, 9, 3, .x.type = CVK_BF16), {"precomp_gemm/general*_w4"}},
    {"fma", SAME_2D(1, 20, 70, 13, 3, .x.type = CVK_F32), {FMA "32x*", FMA "64x*", FMA "128x*"}},
    {"fma in vectors", SAME_2D(2, 40, 36, 6, 1, .x = {CVK_F32, .layout = CVK_NCHW}), {FMA "64x64*"}},
    {"fma on doubles",
     SAME_2D(2, 6, 34, 7, 3, FILTER, .x.type = CVK_F64),
     {FMA "64x64*", "precomp_gemm_atomic/general*64x64*"}},
    {"fma on integers", SAME_2D(1, 9, 5, 7, 3, .x.type = CVK_I32), {FMA "64x*"}},
    {"more phases than are listed", SAME_2D(1, 4, 4, 70, 3, DATA, .stride = {33, 31}, .x.type = CVK_F32), {FMA "*"}},
    {"explicit GEMM", SAME_2D(2, 8, 6, 10, 3, .x = {CVK_F16, .layout = CVK_NCHW}), {"gemm/general*64x16_w4"}},
    {"col2im",
     SAME_2D(2, 8, 6, 10, 3, DATA, .stride = {2, 1}, .x = {CVK_F32, .layout = CVK_NCHW}),
     {"gemm/general*32x32_w2"}},
    {"Winograd",
     SAME_2D(2, 43, 70, 9, 3, .x = {CVK_F32, .layout = CVK_NCHW}),
     {"winograd/*" WHOLE, "winograd_nonfused/f4_planar/*32x32_w2"}},
    {"Winograd in parts", SAME_2D(1, 9, 43, 5, 3, DATA, .x.type = CVK_F64), {"winograd/*_parts*"}},
    {"Winograd's adjoint",
     SAME_2D(2, 5, 6, 9, 3, FILTER, .stride = {2, 1}, .x.type = CVK_F32),
     {"winograd_nonfused/f?/general*_w2"}},
    {"FFT in several passes",
     {sizeof(cvk_problem), .rank = 1, .n = 2, .c = 3, .k = 9, .input = {170}, .filter = {9}, .dilation = {2},
      .pad_begin = {5}},
     {"fft/*32x32_w2"}},
    {"FFT of tiles", SAME_2D(1, 3, 9, 12, 3, FILTER, .x.type = CVK_F32), {"fft_tiling/1x8x8/*32x32_w2"}},
    {"fma in parts", SAME_2D(1, 67, 9, 7, 3, .x = {CVK_F32, .layout = CVK_NCHW}), {FMA "*_parts*"}},
    {"transposes", SAME_2D(2, 72, 70, 9, 1, .x = {CVK_F16, .layout = CVK_NCHW}), {MMA "*", "copy_xy/" MMA "*"}},
    {"depthwise", SAME_2D(2, 19, 19, 15, 3, .groups = 19, .x.type = CVK_F16), {STENCIL "*"}},
    {"thin groups",
     SAME_2D(1, 6, 9, 21, 5, .groups = 3, .stride = {2, 2}, .x = {CVK_BF16, .layout = CVK_NCHW}),
     {STENCIL "*"}},
    {"dilated stencil", SAME_2D(1, 4, 8, 15, 3, .groups = 4, .dilation = {2, 3}, .x.type = CVK_F32), {STENCIL "*"}},
    {"phases",
     SAME_2D(2, 24, 40, 13, 3, DATA, .stride = {2, 3}, .x.type = CVK_F16),
     {MMA "*", "copy_w/" MMA "*", STENCIL "*"}},
    {"few output channels", SAME_2D(2, 72, 5, 19, 3, .x.type = CVK_F16), {NARROW "*"}},
    {"a stem's phases", SAME_2D(2, 3, 40, 45, 7, DATA, .stride = {2, 2}, .x.type = CVK_BF16), {NARROW "*"}},
    {"uneven phases",
     SAME_2D(1, 8, 16, 20, 4, DATA, .stride = {1, 3}, .x = {CVK_F16, .layout = CVK_NCHW}),
     {"copy_x/" NARROW "*"}},
    {"phases of floats", SAME_2D(1, 20, 12, 11, 1, DATA, .stride = {2, 2}, .x.type = CVK_F32), {FMA "*"}},
    {"correlate",
     SAME_2D(5, 24, 72, 11, 3, FILTER, .features = CVK_BIAS_GRADIENT, .x.type = CVK_BF16),
     {MMA WHOLE, MMA "*_parts*"}},
    {"correlate floats",
     SAME_2D(5, 6, 10, 11, 3, FILTER, .features = CVK_ACCUMULATE, .x.type = CVK_F32),
     {FMA "*_parts*", "copy_w/" FMA WHOLE, "implicit_gemm_atomic/general*_parts*"}},
    {"depthwise gradient",
     SAME_2D(4, 5, 5, 15, 3, FILTER, .groups = 5, .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE, .x.type = CVK_F16),
     {STENCIL WHOLE, STENCIL "*_parts*"}},
    {"gradient by rows",
     SAME_2D(9, 2, 2, 21, 3, FILTER, .groups = 2, .stride = {2, 2}, .x = {CVK_F32, .layout = CVK_NCHW}),
     {STENCIL "*"}},
};

int main(int argc, char **argv) {
    const bool hopper = argc > 1 && !strcmp(argv[1], "hopper");
    const test_case *cases = hopper ? hopper_cases : portable_cases;
    const int plans = argc > 2 ? (int)strtol(argv[2], NULL, 10) : PLANS_OF_A_KIND;
    if (!EXPECT(plans > 0, "%d plans of a kind", plans)) return test_result();
    cvk_context *context = open_twin();
    for (int i = 0; i < (hopper ? CVK_COUNT(hopper_cases) : CVK_COUNT(portable_cases)); i++) {
        puts(cases[i].name);
        for (const char *const *kind = cases[i].kinds; kind < cases[i].kinds + MOST_KINDS && *kind; kind++) {
            const check_result result = check_recipes(context, &cases[i].problem, *kind, plans);
            EXPECT(result.status == CHECK_OK, "%s, %s: %s", cases[i].name, *kind, result.note);
        }
    }
    cvk_context_destroy(context);
    return test_result();
}
