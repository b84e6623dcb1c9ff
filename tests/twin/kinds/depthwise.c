/* The depthwise kernels for channels-last memory. */
#include "kinds.h"

#define TILE "direct/depthwise_tile_*"
#define WALK "direct/depthwise_[24]x*"
#define SKIPPING WALK "_skip_*"
#define PLAIN "direct/depthwise_!(tile*|*_skip_*)"
#define WHOLE_PIXELS WALK "_whole_*"
#define SHARES "direct/depthwise_!(*_whole_*)"

#define LAYER(batch, channels, ...)                                                                                    \
    { sizeof(cvk_problem), .n = (batch), .c = (channels), .k = (channels), .groups = (channels), __VA_ARGS__ }
#define SQUARE(batch, channels, side, taps, ...)                                                                       \
    SAME_2D(batch, channels, channels, side, taps, .groups = (channels), __VA_ARGS__)
#define CAUSAL(length) .rank = 1, .input = {length}, .filter = {4}, .pad_begin = {3}, .x.type = CVK_BF16
#define VIDEO .rank = 3, .input = {5, 6, 9}, .filter = {3, 3, 3}, .pad_begin = {1, 1, 1}, .x.type = CVK_F16

static const test_case cases[] = {
    {"a large filter", SQUARE(3, 40, 13, 7, .x.type = CVK_F16), {SKIPPING}},
    {"an epilogue", SQUARE(2, 36, 11, 3, FUSED, .stride = {2, 2}, .x.type = CVK_BF16), {TILE, PLAIN}},
    {"upsampling", SQUARE(2, 24, 15, 5, DATA, .stride = {2, 2}, .x.type = CVK_F16), {TILE, WALK}},
    {"dilation, and a filter that is not dense",
     SQUARE(2, 6, 13, 3, DATA, .dilation = {2, 3}, .w = {.layout = CVK_STRIDED, .strides = {1, 1, 18, 6}}),
     {TILE, WALK}},
    {"a short 1D filter", LAYER(3, 72, CAUSAL(75), DATA), {TILE, WALK}},
    {"3D", LAYER(1, 10, VIDEO, DATA, .stride = {2, 1, 2}), {WALK}},
    {"a filter's gradient", SQUARE(5, 40, 13, 5, FILTER, .stride = {2, 2}, .x.type = CVK_F16), {WHOLE_PIXELS, SHARES}},
    {"a dilated gradient", SQUARE(3, 16, 19, 3, FILTER, .dilation = {2, 2}, .x.type = CVK_BF16), {WALK}},
    {"a gradient in one part",
     LAYER(1, 200, CAUSAL(21), FILTER, .features = CVK_ACCUMULATE),
     {"direct/depthwise_" WHOLE}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
