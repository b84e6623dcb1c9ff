/* The bias gradient, after a kernel that takes any layer. */
#include "kinds.h"

#define SUMMED FILTER, .features = CVK_BIAS_GRADIENT
#define ANY "direct/stencil_correlate"

static const test_case cases[] = {
    {"vectors of channels, split", SAME_2D(3, 1, 24, 23, 1, SUMMED, .x.type = CVK_BF16), {ANY}},
    {"columns in two blocks", SAME_2D(2, 2, 136, 5, 1, SUMMED, .groups = 2, .x.type = CVK_BF16), {ANY}},
    {"odd channels", SAME_2D(2, 1, 3, 9, 1, SUMMED, .x.type = CVK_BF16), {ANY}},
    {"vectors of pixels, split", SAME_2D(7, 1, 2, 72, 1, SUMMED, .x = {CVK_BF16, .layout = CVK_NCHW}), {ANY}},
    {"odd planes, added to the old",
     SAME_2D(3, 1, 5, 7, 1, SUMMED | CVK_ACCUMULATE, .x = {CVK_F32, .layout = CVK_NCHW}),
     {ANY}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
