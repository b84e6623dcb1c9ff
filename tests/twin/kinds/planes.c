/* Depthwise layers on planar tensors. */
#include "kinds.h"

#define PLANAR(type) .x = {type, .layout = CVK_NCHW}
#define DEPTHWISE(n, channels, side, taps, ...)                                                                        \
    SAME_2D(n, channels, channels, side, taps, .groups = channels, __VA_ARGS__)
#define ONCE "direct/planes_!(*_loop)"
#define LOOP "direct/planes_*_loop"

static const test_case cases[] = {
    {"many odd planes to a block", DEPTHWISE(21, 150, 7, 3, PLANAR(CVK_F16)), {LOOP}},
    {"bands of aligned rows",
     DEPTHWISE(2, 3, 72, 3, .features = CVK_BIAS, .activation = CVK_RELU, PLANAR(CVK_BF16)),
     {ONCE}},
    {"wide rows",
     {sizeof(cvk_problem), .rank = 2, .n = 1, .c = 2, .k = 2, .groups = 2, .input = {35, 2403}, .filter = {2, 3},
      .stride = {1, 2}, .pad_begin = {3, 1}, PLANAR(CVK_F16)},
     {ONCE}},
    {"long sequences",
     {sizeof(cvk_problem), .rank = 1, .n = 4, .c = 5, .k = 5, .groups = 5, .input = {4500}, .filter = {4},
      .pad_begin = {3}, PLANAR(CVK_F32)},
     {LOOP}},
    {"phases", DEPTHWISE(2, 5, 29, 5, DATA, .stride = {2, 2}, PLANAR(CVK_F16)), {ONCE}},
    {"gradient in parts",
     DEPTHWISE(13, 2, 30, 3, FILTER, .stride = {2, 1}, PLANAR(CVK_BF16)),
     {"direct/planes_*_parts*"}},
    {"gradient added to the old one",
     DEPTHWISE(1, 37, 9, 3, FILTER, .features = CVK_ACCUMULATE, PLANAR(CVK_F16)),
     {"direct/planes_" WHOLE}},
};

int main(int argc, char **argv) { return check_kinds(cases, CVK_COUNT(cases), argc, argv); }
